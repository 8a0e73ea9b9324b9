"""What the benchmarks of adapting and extending share."""

import argparse
import os
import re
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from benchmarks.material import parser_with_material
from benchmarks.records import machine, publish
from benchmarks.rig import EARMARK, run
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from recipes.debian_packages import unpacked


def arguments(description: str | None) -> argparse.Namespace:
    parser = parser_with_material(description)
    parser.add_argument("downloads", type=Path, help="keeps Debian's 0ad-data, 3.3 GB unpacked")
    parser.add_argument("--quick", action="store_true", help="one case, and no change to the docs")
    return parser.parse_args()


def game_takes(downloads: Path, pattern: str) -> list[Floats]:
    """Effects of the game 0 A.D., each at a peak of 1. No model may be trained on that game."""
    archive = next(unpacked("0ad-data", downloads).rglob("public.zip"))
    with zipfile.ZipFile(archive) as game, tempfile.TemporaryDirectory() as work:
        names = sorted(n for n in game.namelist() if re.fullmatch(rf"audio/{pattern}\.ogg", n))
        takes = [read_samples(game.extract(name, work)) for name in names]
    return [take / np.abs(take).max() for take in takes]


def timed(*command: object) -> tuple[str, float]:
    """What an `earmark` command printed, and its processor seconds."""
    before = _children_s()
    return run(*EARMARK, *command), _children_s() - before


def _children_s() -> float:
    return os.times().children_user + os.times().children_system


def report(args: argparse.Namespace, block: str, figures: str) -> None:
    if "Training" in figures:
        figures += f"\n\nTraining times are processor seconds on {machine()}."
    if args.quick:
        print(figures)
    else:
        publish("accuracy.md", block, figures)
