"""Tables under a header: any common separator, a title above, empty rows between."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from earmark.labels.columns import Column, columns_of, roles_in
from earmark.labels.documents import mark_regions
from earmark.labels.spans import LabelFileError, Labelling, Span
from earmark.labels.times import is_time, parse_time
from earmark.results import RECORDING_START
from earmark.sources.listing import has_media_suffix

_SEPARATORS = ",\t;| "
_MOST_TITLE_LINES = 50
NOTHING = {"", "-", "na", "n/a", "nan", "null", "none", "<na>"}


@dataclass(frozen=True)
class Row:
    """One line's cells by column name. A missing column reads as empty."""

    origin: str
    cells: Mapping[str, str]
    columns: Mapping[str, Column]

    def __getitem__(self, name: str) -> str:
        # Spreadsheet-safe exports put an apostrophe before a sign that could start a formula.
        return re.sub(r"^'(?=\s*[=+@-])", "", self.cells.get(name, ""))

    def names(self, name: str) -> list[str]:
        return [part.strip() for part in re.split("[;,]", self[name]) if part.strip()]

    def number(self, name: str) -> float:
        column = self.columns[name]
        if column.unit is None:
            raise LabelFileError(
                f"{self.origin}: {column.title!r} counts samples or frames, whose rate is "
                "unknown. Give the times in seconds."
            )
        return parse_time(self[name], column.title, self.origin, unit=column.unit)

    def times(self) -> tuple[float, float] | None:
        """None where the row gives no stretch, so that it speaks of the whole recording."""
        given = {name for name in ("start", "end") if self[name].lower() not in NOTHING}
        if not given:
            return None
        if "start" not in self.columns or not self.columns.keys() & {"end", "duration"}:
            missing = "end or duration" if "start" in self.columns else "start"
            raise LabelFileError(
                f"{self.origin}: {self.columns[min(given)].title!r} holds a time, but no column "
                f"gives the {missing}. Name the time columns start and end."
            )
        start = self.number("start")
        if "end" not in given and re.fullmatch(r"M\d+", self["#"]):  # Reaper's marker has no end
            return start, start
        if "end" in given or "duration" not in self.columns:
            return start, self.number("end")
        return start, round(start + self.number("duration"), 6)


def read_rows(text: str, source: str) -> list[Row] | None:
    """None for a text without a header."""
    if not (headers := [found for s in _SEPARATORS if (found := _header(text, s))]):
        return None
    *_, line, titles, separator = min(headers, key=lambda found: found[:2])
    try:
        body = [(n, cells) for n, cells in _lines(text, separator) if n > line]
    except csv.Error as error:
        raise LabelFileError(f"{source} is malformed ({error}). Check its quotes.") from error
    if len(roles_in(titles)) < 2 and any(len(cells) < 2 for _, cells in body[:1]):
        return None  # a title that happens to hold a separator
    columns = columns_of(titles, f"{source}, line {line}")
    if not any(column.name == "file" for column in columns):
        columns = _with_file_column(columns, [cells for _, cells in body])
    rows, by_name = [], {column.name: column for column in columns}
    for line, cells in body:
        origin = f"{source}, line {line}"
        if _is_named(cells, roles=2):  # tables that were joined, each with its header
            if cells != titles:
                columns = columns_of(titles := cells, origin)
                by_name = {column.name: column for column in columns}
        elif any(cells[len(columns) :]):
            raise LabelFileError(
                f"{origin}: there are {len(cells)} cells under {len(columns)} columns. "
                f"Put quotes around a cell that contains {separator!r}."
            )
        elif not _is_remark(cells):
            named = {column.name: cell for column, cell in zip(columns, cells, strict=False)}
            rows.append(Row(origin, named, by_name))
    return rows


def labellings_of(rows: Sequence[Row]) -> list[Labelling]:
    found: dict[tuple[str, str], Labelling] = {}
    starts = [row for row in rows if row["#"].startswith("M") and row["label"] == RECORDING_START]
    for row in rows:
        key = (row["file"], row["split"])
        labelling = found.setdefault(key, Labelling(row["file"], row.origin, columns=row.cells))
        # Earmark's own CSV may hold several models, best first.
        if not row["model"] or row["model"] == (labelling.columns.get("model") or row["model"]):
            _mark(labelling, row)
    if starts:
        for labelling in found.values():
            _count_from(starts[0], labelling)
    return list(found.values())


def _count_from(marker: Row, labelling: Labelling) -> None:
    """The regions of a broadcast WAV lie at its time of day, and a marker says where it starts."""
    zero = marker.number("start")
    labelling.points = [origin for origin in labelling.points if origin != marker.origin]
    labelling.spans = [
        replace(span, start=round(max(0, span.start - zero), 6), end=round(span.end - zero, 6))
        for span in labelling.spans
        if span.end > zero
    ]


def _mark(labelling: Labelling, row: Row) -> None:
    sure = row["certainty"].lower() != "unsure"
    if row["label"].startswith("[{"):  # Label Studio's CSV holds its regions as JSON
        mark_regions(labelling, row["label"], row.origin)
    elif (times := row.times()) is None:
        labelling.spans += [Span(x, sure=sure, origin=row.origin) for x in row.names("label")]
    # Truth tables give each file's length as a row.
    elif not (row["certainty"] and row["label"] == "duration"):
        labelling.mark(row["label"], *times, row.origin, sure=sure)


def _header(text: str, separator: str) -> tuple[int, bool, int, list[str], str] | None:
    """The first line that names the most roles, led by what ranks it among the separators."""
    best = None
    for line, cells in _lines(text[: csv.field_size_limit()], separator):
        if line > _MOST_TITLE_LINES or any(map(is_time, cells)):
            break
        # Any sentence falls into cells at its spaces, so there every word must be a role.
        roles = max(2, sum(map(bool, cells))) if separator == " " else 1
        if _is_named(cells, roles=roles):
            found = (-len(roles_in(cells)), separator == " ", line, cells, separator)
            best = min(best or found, found)
    return best


def _is_named(cells: Sequence[str], *, roles: int) -> bool:
    if sum(map(bool, cells)) < 2 or any(is_time(c) or has_media_suffix(c) for c in cells):
        return False
    found = roles_in(cells)
    return len(found) >= (roles if found & {"label", "file"} else max(2, roles))


def _is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith("# ") and not any(map(is_time, cells))


def _with_file_column(columns: Sequence[Column], body: Sequence[Sequence[str]]) -> list[Column]:
    """A column of audio files' names gives the recording, whatever it is called."""
    named = list(columns)
    for place, column in enumerate(columns):
        cells = [row[place] for row in body if place < len(row) and row[place]]
        if cells and all(has_media_suffix(cell) for cell in cells):
            named[place] = replace(column, name="file")
            break
    return named


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped
