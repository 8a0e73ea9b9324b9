"""A corpus on disk: `clips.csv`, `events.tsv` and, optionally, `unsure.tsv`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark_training.errors import CorpusError
from earmark_training.tables import Row, read_table

_SPAN_COLUMNS = ("filename", "onset", "offset", "event_label")


@dataclass(frozen=True)
class Span:
    """Where a label is present, or, if not `sure`, where it may be."""

    label: str
    start: float
    end: float
    sure: bool = True


@dataclass(frozen=True)
class Clip:
    """One recording. A label is absent wherever it has no span."""

    path: Path
    spans: tuple[Span, ...]
    group: str
    kind: str
    dataset: str
    weight: float = 1.0

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(span.label for span in self.spans if span.sure)


def read_corpus(folder: Path, *, split: str = "train") -> list[Clip]:
    """The clips of one split. Without a `split` column, every clip belongs to it."""
    if not (folder / "clips.csv").is_file():
        raise CorpusError(
            f"{folder} has no clips.csv. Give a corpus folder, laid out as in docs/training.md."
        )
    rows = read_table(folder / "clips.csv", required=("path", "labels"))
    listed = {row["path"] for row in rows}
    spans: dict[str, list[Span]] = defaultdict(list)
    for name, sure in (("events.tsv", True), ("unsure.tsv", False)):
        if (folder / name).is_file():
            for row in read_table(folder / name, required=_SPAN_COLUMNS):
                if row["filename"] not in listed:
                    raise row.error(f"{row['filename']} is not in clips.csv. Add it there.")
                spans[row["filename"]].append(_span(row, sure=sure))
    clips = [
        _clip(folder, row, spans[row["path"]])
        for row in rows
        if (row["split"].lower() or split) == split
    ]
    if not clips:
        raise CorpusError(f"{folder} has no clips in the split {split!r}. Check its split column.")
    return clips


def labels_of(clips: Sequence[Clip]) -> tuple[str, ...]:
    """The built-in labels first, in their usual order, then the rest by name."""
    found = {label for clip in clips for label in clip.labels}
    usual = [label for label in ("speech", "music", "applause", "laughter") if label in found]
    return (*usual, *sorted(found.difference(usual)))


def _span(row: Row, *, sure: bool) -> Span:
    start, end = row.number("onset"), row.number("offset")
    if end <= start:
        raise row.error(f"the offset {end:g} is not after the onset {start:g}. Correct the span.")
    if not row["event_label"]:
        raise row.error("the event_label is empty. Name the sound, or remove the row.")
    return Span(row["event_label"].lower(), start, end, sure)


def _clip(folder: Path, row: Row, spans: list[Span]) -> Clip:
    path = folder / row["path"].replace("\\", "/")
    if not path.is_file():
        raise row.error(f"{row['path']!r} is not a file. Paths count from the corpus folder.")
    timed = {span.label for span in spans}
    whole = [Span(label, 0, math.inf) for label in row.names("labels") if label not in timed]
    unsure = [Span(label, 0, math.inf, sure=False) for label in row.names("unsure")]
    return Clip(
        path=path,
        spans=(*spans, *whole, *unsure),
        group=row["group"] or str(path),
        kind=row["kind"] or row["labels"].lower(),
        dataset=row["dataset"],
        weight=row.number("weight") if row["weight"] else 1.0,
    )
