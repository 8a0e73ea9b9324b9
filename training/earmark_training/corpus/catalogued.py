"""The full layout: `clips.csv` describes clips, and `events.tsv` and `unsure.tsv` give spans."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.labels import Labelling, Span, read_label_file
from earmark.labels.files import read_text
from earmark.labels.table_checks import check_table
from earmark.labels.tables import Row, labellings_of, read_rows
from earmark.sources.files import open_file
from earmark_training.corpus.clips import Clip
from earmark_training.errors import CorpusError

CATALOGUE = "clips.csv"
_SPAN_TABLES = {"events.tsv": True, "unsure.tsv": False}


def read_catalogued(folder: Path, split: str) -> list[Clip]:
    """A clip without a split belongs to every split."""
    catalogue = folder / CATALOGUE
    with open_file(catalogue) as file:
        rows = read_rows(read_text(file, str(catalogue)), str(catalogue))
    if rows is None:
        raise CorpusError(f"{catalogue} has no header. Name the columns path and labels in one.")
    # Beside a table of events, the catalogue's own numbers cannot be meant as times.
    if not (folder / "events.tsv").is_file():
        check_table(rows, str(catalogue))
    row_at = {row.origin: row for row in rows}
    timed = _timed_spans(folder, {row["file"] for row in rows})
    return [
        _clip(folder, labelling, row_at[labelling.origin], timed[labelling.recording])
        for labelling in labellings_of(rows)
        if in_split(labelling, split)
    ]


def in_split(labelling: Labelling, split: str) -> bool:
    return labelling.columns.get("split", "").lower() in ("", split.lower())


def _timed_spans(folder: Path, listed: set[str]) -> Mapping[str, list[Span]]:
    spans: dict[str, list[Span]] = defaultdict(list)
    for name, sure in _SPAN_TABLES.items():
        for found in read_label_file(folder / name) if (folder / name).is_file() else ():
            if found.recording not in listed:
                raise CorpusError(
                    f"{found.origin}: {found.recording!r} is not in {CATALOGUE}. Add it."
                )
            spans[found.recording] += [replace(s, sure=sure and s.sure) for s in found.spans]
    return spans


def _clip(folder: Path, labelling: Labelling, row: Row, spans: Sequence[Span]) -> Clip:
    path = folder / row["file"].replace("\\", "/")
    if not path.is_file():
        raise CorpusError(
            f"{row.origin}: there is no file {row['file']!r}. Paths count from {folder}."
        )
    timed = {span.label.casefold() for span in spans}
    own = [s for s in labelling.spans if s.end < math.inf or s.label.casefold() not in timed]
    unsure = [Span(label, sure=False, origin=row.origin) for label in row.names("unsure")]
    return Clip(
        path=path,
        spans=(*spans, *own, *unsure),
        group=row["group"],
        kind=row["kind"],
        dataset=row["dataset"],
        weight=row.number("weight") if row["weight"] else 1.0,
    )
