"""Where a cut's files go while they are written: a folder, a ZIP, or one open file."""

import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from earmark.cutting.time_map import Cut
from earmark.errors import DISK_FULL, DiskFullError, EarmarkError


class OutputExistsError(EarmarkError):
    """A cut would replace a file."""

    code = "output_exists"


@contextmanager
def full_disk_named() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise DiskFullError(
            f"There is no room for the new files ({error.strerror}), so none of this cut was "
            "kept. Free some space, or write to another disk."
        ) from error


class Destination:
    def begin(self, map_name: str, recipe: str | None) -> Cut | None:
        """The cut, if an earlier run has finished it by the same recipe."""
        return None

    def check(self, name: str) -> None:
        """Raise if a file of this name cannot be written."""

    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A file that can also be read, and can seek."""
        raise NotImplementedError

    def add_text(self, name: str, text: str) -> None:
        """What describes the files, where there is a place for it."""


@dataclass
class Staging(Destination):
    """A hidden folder, from which the files move to `final` when all of them are whole."""

    folder: Path
    final: Path
    force: bool
    # An earlier run wrote these by the same recipe, or was stopped as it did.
    begun: frozenset[str] = frozenset()

    def begin(self, map_name: str, recipe: str | None) -> Cut | None:
        earlier = self.earlier(map_name) if recipe and not self.force else None
        if earlier is None:
            self.check(map_name)
            return None
        if earlier.recipe != recipe:
            raise OutputExistsError(
                f"{self.final / map_name} was made from other content, segments or options, so "
                "nothing was written. Choose another output folder, or replace it with --force."
            )
        self.begun = frozenset([map_name, *(file.name for file in earlier.files)])
        if all(map(self.is_in_place, self.begun)):
            return earlier.model_copy(update={"resumed": True, "map_name": map_name})
        return None

    def earlier(self, map_name: str) -> Cut | None:
        try:
            cut = Cut.model_validate_json((self.final / map_name).read_bytes())
        except (OSError, ValidationError):
            return None
        is_plain = all(Path(file.name).name == file.name and file.pieces for file in cut.files)
        return cut if is_plain else None

    def is_in_place(self, name: str) -> bool:
        path = self.final / name
        return name in self.begun and path.is_file() and path.stat().st_size > 0

    def check(self, name: str) -> None:
        if not (self.force or name in self.begun) and os.path.lexists(self.final / name):
            raise OutputExistsError(
                f"{self.final / name} exists, so nothing was written. "
                "Choose another output folder, or replace it with --force."
            )

    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        return (self.folder / name).open("x+b")

    def add_text(self, name: str, text: str) -> None:
        (self.folder / name).write_bytes(text.encode())


@dataclass
class Zip(Destination):
    archive: zipfile.ZipFile

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        # A member of a ZIP cannot seek, and only one can be open.
        with tempfile.TemporaryFile() as file:
            yield file
            member = zipfile.ZipInfo(name, time.localtime()[:6])
            member.file_size = file.seek(0, os.SEEK_END)
            file.seek(0)
            with self.archive.open(member, "w") as target:
                shutil.copyfileobj(file, target)

    def add_text(self, name: str, text: str) -> None:
        self.archive.writestr(name, text, zipfile.ZIP_DEFLATED)


@dataclass
class OneFile(Destination):
    file: BinaryIO

    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        return nullcontext(self.file)
