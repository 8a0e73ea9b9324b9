"""Label tables as people save them: any common separator, a title above, empty rows between."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark_training.errors import CorpusError

_SEPARATORS = ",\t;|"


@dataclass(frozen=True)
class Row:
    """One line's cells by column name. A missing column reads as empty."""

    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def names(self, column: str) -> list[str]:
        return [name.strip().lower() for name in re.split("[;,]", self[column]) if name.strip()]

    def number(self, column: str) -> float:
        """A finite number from 0 up, with a decimal point or comma."""
        try:
            value = float(self[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.error(f"{column} is {self[column]!r}. Write a number from 0 up, like 12.5.")
        return value

    def error(self, problem: str) -> CorpusError:
        return CorpusError(f"{self.path}, line {self.line}: {problem}")


def read_table(path: Path, *, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that names every required column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in _SEPARATORS:
            if (rows := _rows(path, text, separator, required)) is not None:
                return rows
    except (UnicodeDecodeError, csv.Error) as error:
        raise CorpusError(f"{path} is not a UTF-8 table ({error}). Save it as UTF-8.") from error
    raise CorpusError(f"{path} has no header. Add a line with the columns {', '.join(required)}.")


def _rows(path: Path, text: str, separator: str, required: Sequence[str]) -> list[Row] | None:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        header = _column_names(cells)
        if set(required) <= set(header):
            break
    else:
        return None
    rows = []
    for cells in reader:
        values = [cell.strip() for cell in cells]
        if not any(values) or _column_names(cells) == header:
            continue
        row = Row(path, reader.line_num, dict(zip(header, values, strict=False)))
        if any(values[len(header) :]):
            raise row.error(
                f"there are {len(values)} cells under {len(header)} columns. "
                f"Put quotes around a cell that contains {separator!r}."
            )
        rows.append(row)
    return rows


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
