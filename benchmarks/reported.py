"""The inputs with traits that users of other detectors reported, and the bounds set for each."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from earmark.clock import steps_within
from earmark.results import Segment

_CLAUSE = re.compile(r"(\w+)(<=|>=| starts )([\d.]+)(?:\+-([\d.]+))?")


def expectations(material: Path) -> dict[Path, list[str]]:
    folder = material / "reported"
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        return {folder / row["file"]: row["expected"].split(";") for row in csv.DictReader(file)}


def eventless_files(material: Path) -> list[Path]:
    """Those that hold no label at all, such as rain."""
    bounds = expectations(material).items()
    return [path for path, clauses in bounds if all("<=" in clause for clause in clauses)]


def speech_starts(material: Path) -> list[tuple[str, slice]]:
    """Each input in which speech must start, with the steps of the two seconds around that."""
    return [
        (path.stem, steps_within(float(match[3]) - 1, float(match[3]) + 1))
        for path, clauses in expectations(material).items()
        for match in map(_CLAUSE.fullmatch, clauses)
        if match and match[1] == "speech" and match[4]
    ]


def holds(clause: str, segments: Sequence[Segment]) -> bool:
    """A clause is like `speech>=2.3` or `music<=0.3`, in seconds, or `speech starts 2+-0.4`."""
    match = _CLAUSE.fullmatch(clause)
    if not match:
        raise SystemExit(f"{clause!r} in reported/expected.csv is no bound and no start.")
    label, relation, value, margin = match.groups()
    own = [segment for segment in segments if segment.label == label]
    if margin:
        return any(abs(segment.start - float(value)) <= float(margin) for segment in own)
    seconds = sum(segment.end - segment.start for segment in own)
    return seconds <= float(value) if relation == "<=" else seconds >= float(value)
