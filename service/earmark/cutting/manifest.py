"""A dataset's list of pieces, in the form that NVIDIA NeMo reads: one JSON object per line.

NeMo's own `offset` is one into `audio_filepath`, so that into the source has another name.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from earmark.cutting.destinations import OutputExistsError
from earmark.cutting.options import CutOptions
from earmark.cutting.time_map import Cut

MANIFEST_NAME = "manifest.jsonl"
_PATH = "audio_filepath"

Row = dict[str, Any]


def rows_of(cut: Cut, options: CutOptions, source: str, folder: str = "") -> list[Row]:
    """`folder` leads from the manifest to the cut's files."""
    rest = "without-" + "-".join(label.strip().lower() for label in options.labels)
    return [
        {
            _PATH: str(PurePosixPath(folder, file.name)),
            "duration": file.duration,
            "label": file.label or rest,
            "source": source,
            "source_offset": file.pieces[0].source_start,
        }
        for file in cut.files
    ]


def as_text(rows: Iterable[Row]) -> str:
    """In ASCII, because many readers open it in the machine's own encoding."""
    return "".join(json.dumps(row) + "\n" for row in rows)


class Manifest:
    """The file in an output folder. The lines of other runs stay, with whatever users added."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST_NAME
        self._read()  # a file that is something else is refused before the work
        self._written: dict[str, Row] = {}
        self._resumed: dict[str, Row] = {}

    def add(self, rows: Iterable[Row], *, resumed: bool) -> None:
        (self._resumed if resumed else self._written).update({row[_PATH]: row for row in rows})

    def save(self, scratch: Path) -> None:
        """All at once, by way of a folder on the same disk."""
        rows = self._resumed | self._read()
        for name, row in self._written.items():
            is_same_piece = row.items() <= rows.get(name, {}).items()
            rows[name] = rows[name] if is_same_piece else row
        kept = [rows[name] for name in sorted(rows) if os.path.exists(self.path.parent / name)]
        if kept or self.path.exists():
            (scratch / MANIFEST_NAME).write_text(as_text(kept), encoding="utf-8", newline="\n")
            os.replace(scratch / MANIFEST_NAME, self.path)

    def _read(self) -> dict[str, Row]:
        try:
            lines = self.path.read_bytes().splitlines()
        except FileNotFoundError:
            return {}
        rows = {}
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    row = json.loads(line)
                    rows[os.fspath(row[_PATH])] = row
            except (ValueError, TypeError, KeyError) as error:
                raise OutputExistsError(
                    f"Line {number} of {self.path} is no JSON object with an {_PATH}, so nothing "
                    "is added to it. Mend or move that file, or choose another output folder."
                ) from error
        return rows
