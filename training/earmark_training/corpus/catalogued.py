"""The full layout: `clips.csv` describes clips, and `events.tsv` and `unsure.tsv` give spans."""

from collections import defaultdict
from pathlib import Path

from earmark_training.corpus.clips import Clip, Span
from earmark_training.corpus.tables import Row, read_table
from earmark_training.errors import CorpusError

CATALOGUE = "clips.csv"


def read_catalogued(folder: Path, split: str) -> list[Clip]:
    """A clip without a split belongs to every split."""
    rows = required_table(folder / CATALOGUE)
    listed = {row["file"] for row in rows}
    spans: dict[str, list[Span]] = defaultdict(list)
    for name, sure in (("events.tsv", True), ("unsure.tsv", False)):
        for row in required_table(folder / name) if (folder / name).is_file() else ():
            if row["file"] not in listed:
                raise CorpusError(f"{row.origin}: {row['file']!r} is not in {CATALOGUE}. Add it.")
            times = (row.number("start"), row.number("end"))
            spans[row["file"]].append(Span(row["label"], *times, sure, row.origin))
    return [_clip(folder, row, spans[row["file"]]) for row in rows if in_split(row, split)]


def required_table(path: Path) -> list[Row]:
    if (rows := read_table(path)) is None:
        raise CorpusError(
            f"{path} has no header. Add a line that names the columns file and label."
        )
    return rows


def in_split(row: Row, split: str) -> bool:
    return row["split"].lower() in ("", split.lower())


def _clip(folder: Path, row: Row, spans: list[Span]) -> Clip:
    path = folder / row["file"].replace("\\", "/")
    if not path.is_file():
        raise CorpusError(
            f"{row.origin}: there is no file {row['file']!r}. Paths count from {folder}."
        )
    timed = {span.label.casefold() for span in spans}
    whole = [Span(x, origin=row.origin) for x in row.names("label") if x.casefold() not in timed]
    unsure = [Span(label, sure=False, origin=row.origin) for label in row.names("unsure")]
    return Clip(
        path=path,
        spans=(*spans, *whole, *unsure),
        group=row["group"],
        kind=row["kind"],
        dataset=row["dataset"],
        weight=row.number("weight") if row["weight"] else 1.0,
    )
