"""The benchmark recordings, their scorer and the peers, which are kept outside this repository."""

import argparse
import importlib.util
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Literal, get_args

SETS = ("street", "films", "podcasts", "real", "shows")
# Rules and nets are chosen on one part of each set, so that the other can judge them.
Part = Literal["choosing", "reporting", "whole"]
PARTS: tuple[Part, ...] = get_args(Part)


def parser_with_material(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "material", type=Path, help="the folder with benchmark/, corpus/ and peers/"
    )
    return parser


def load_scorer(material: Path) -> ModuleType:
    path = material / "benchmark" / "score.py"
    spec = importlib.util.spec_from_file_location("score", path)
    if not (path.is_file() and spec and spec.loader):
        raise SystemExit(f"There is no {path}. Give the folder that holds benchmark/.")
    scorer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scorer)
    return scorer


def recordings(material: Path, name: str) -> list[Path]:
    return sorted((material / "benchmark" / name).glob("*.opus"))


def in_part(stems: Iterable[str], part: Part) -> list[str]:
    """One set's recordings. Of each kind the first half by name chooses, and of films the first."""
    stems, kinds = sorted(stems), defaultdict(set)
    for kind, source in map(_kind_and_source, stems):
        kinds[kind].add(source)
    choosing = {source for own in kinds.values() for source in sorted(own)[: len(own) // 2]}
    return [
        stem
        for stem in stems
        if part == "whole" or (_kind_and_source(stem)[1] in choosing) == (part == "choosing")
    ]


def _kind_and_source(stem: str) -> tuple[str, str]:
    """A name is like `dog-4911`, or like `speech-movie0_segment5` for a piece of a film."""
    film = re.search(r"movie\d+", stem)
    return ("film", film[0]) if film else (stem.rpartition("-")[0], stem)


def truth_table(material: Path, name: str) -> Path:
    return material / "benchmark" / name / "truth.tsv"
