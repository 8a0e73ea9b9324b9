"""Rows on standard output: a table for people, or CSV and JSON for programs."""

import sys
from collections.abc import Container, Iterable, Sequence
from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer
from pydantic import BaseModel
from rich.cells import cell_len

from earmark.exports.tables import csv_text
from earmark.exports.text import one_line

_ROWS_PER_WRITE = 1000


class Style(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


StyleFlag = Annotated[Style, typer.Option("--format", case_sensitive=False)]


def print_table(rows: Iterable[Sequence[str]], *, left: Container[str]) -> None:
    """The first row is the header, and `left` names its columns of text.

    Rich's own tables would take minutes over a large archive, and cut long names short.
    """
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = []
        for heading, cell, width in zip(cells[0], row, widths, strict=True):
            space = " " * (width - cell_len(cell))
            line.append(cell + space if heading in left else space + cell)
        print("  ".join(line).rstrip())


def print_csv(rows: Iterable[Sequence[str | float]]) -> None:
    remaining = iter(rows)
    while text := csv_text(islice(remaining, _ROWS_PER_WRITE)):
        sys.stdout.buffer.write(text.encode())


def print_json(values: Iterable[BaseModel]) -> None:
    """A line each."""
    sys.stdout.buffer.writelines(f"{value.model_dump_json()}\n".encode() for value in values)


def note(text: str) -> None:
    """For the person, beside output that a program may be reading."""
    sys.stdout.flush()
    print(one_line(text), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
