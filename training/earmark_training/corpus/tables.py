"""Label tables as people save them: any common separator, a title above, empty rows between."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from earmark_training.errors import CorpusError

_SEPARATORS = ",\t;|"
_SPELLINGS = {
    "file": "file filename file_name path audio audio_file audio_filename fname clip",
    "start": "start onset start_time begin start_s start_seconds from",
    "end": "end offset end_time stop end_s end_seconds to",
    "label": "label labels event_label event_labels class category event",
}
_COLUMN_OF = {word: column for column, words in _SPELLINGS.items() for word in words.split()}
# DCASE's older tables have no header.
_DCASE_COLUMNS = ["file", "start", "end", "label"]


@dataclass(frozen=True)
class Row:
    """One line's cells by column. A missing column reads as empty."""

    origin: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        # Spreadsheet-safe exports put an apostrophe before a sign that could start a formula.
        return re.sub(r"^'(?=[=+@-])", "", self.cells.get(column, ""))

    def names(self, column: str) -> list[str]:
        return [name.strip() for name in re.split("[;,]", self[column]) if name.strip()]

    def number(self, column: str) -> float:
        return parse_number(self[column], column, self.origin)


def parse_number(text: str, what: str, origin: str) -> float:
    """From 0 up, with a decimal point or comma. `1:02.5` counts minutes and seconds."""
    try:
        parts = [float(part) for part in text.replace(",", ".").split(":")]
    except ValueError:
        parts = [math.nan]
    if len(parts) > 3 or not all(0 <= part < math.inf for part in parts):
        raise CorpusError(f"{origin}: {what} is {text!r}. Write a number from 0 up, like 12.5.")
    return float(sum(part * 60**place for place, part in enumerate(reversed(parts))))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_table(path: Path) -> list[Row] | None:
    """The rows under a header that names a label, and a file or a start. None without one."""
    text = read_text(path)
    for header_of in (_named_header, _dcase_header):
        for separator in _SEPARATORS:
            try:
                if (rows := _rows(path, text, separator, header_of)) is not None:
                    return rows
            except csv.Error as error:
                raise CorpusError(f"{path} is malformed ({error}). Check its quotes.") from error
    return None


def _rows(
    path: Path, text: str, separator: str, header_of: Callable[[list[str]], list[str] | None]
) -> list[Row] | None:
    header, rows = None, []
    for line, cells in _lines(text, separator):
        origin = f"{path}, line {line}"
        if named := _named_header(cells):
            header = named
            if doubled := {name for name in named if name and named.count(name) > 1}:
                raise CorpusError(f"{origin}: two columns give the {min(doubled)}. Rename one.")
        elif header := header or header_of(cells):
            if any(cells[len(header) :]):
                raise CorpusError(
                    f"{origin}: there are {len(cells)} cells under {len(header)} columns. "
                    f"Put quotes around a cell that contains {separator!r}."
                )
            rows.append(Row(origin, dict(zip(header, cells, strict=False))))
    return rows if header else None


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped


def _named_header(cells: list[str]) -> list[str] | None:
    words = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
    header = [_COLUMN_OF.get(word, word) for word in words]
    return header if "label" in header and ("file" in header or "start" in header) else None


def _dcase_header(cells: list[str]) -> list[str] | None:
    numeric = [bool(re.fullmatch(r"[\d.,:]+", cell)) for cell in cells]
    return _DCASE_COLUMNS if numeric[:3] == [False, True, True] and len(cells) == 4 else None
