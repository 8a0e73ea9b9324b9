"""The output folder. It gets all of a cut's files or none, and no source is ever replaced."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from earmark.cutting.destinations import OutputExistsError, Staging
from earmark.cutting.time_map import Cut
from earmark.errors import InvalidOptionError


class OutputFolder:
    """Several threads may cut into it. If it stays empty, it is not left behind."""

    def __init__(self, path: Path, *, force: bool, sources: Iterable[Path]) -> None:
        self._path = path
        self._force = force
        self._protected = {identity for source in sources if (identity := _identity(source))}
        self._publishing = threading.Lock()
        self._made: list[Path] = []

    def __enter__(self) -> Self:
        self._made = [p for p in (self._path, *self._path.parents) if not os.path.lexists(p)]
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._path).close()
        except OSError as error:
            raise InvalidOptionError(
                f"Cannot write to {self._path} ({error.strerror}). Choose another output folder."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # it is not empty
            for folder in self._made:
                folder.rmdir()

    @contextmanager
    def staging(self, subfolder: Path = Path()) -> Iterator[Staging]:
        """What has not been published when this ends is removed."""
        with tempfile.TemporaryDirectory(prefix=".earmark-", dir=self._path) as hidden:
            yield Staging(Path(hidden), self._path / subfolder, self._force)

    def publish(self, staging: Staging, cut: Cut) -> Cut:
        with self._publishing:
            self._move_in(staging, [*(file.name for file in cut.files), cut.map_name])
        return cut.model_copy(update={"folder": staging.final})

    def _move_in(self, staging: Staging, names: list[str]) -> None:
        for name in names:
            staging.check(name)
            target = staging.final / name
            if target.is_dir() or _identity(target) in self._protected:
                raise OutputExistsError(
                    f"{target} is a folder, a source or another result of this cut, so nothing "
                    "was written. Choose another output folder."
                )
        staging.final.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for number, name in enumerate(names):
                target = staging.final / name
                if self._force and os.path.lexists(target):
                    older = staging.folder / f"{number}.older"
                    undo.callback(_put_back, older, target)
                    os.replace(target, older)
                # Unlike a rename, this fails if the name was taken in the meantime.
                target.touch(exist_ok=False)
                undo.callback(target.unlink)
                os.replace(staging.folder / name, target)
            undo.pop_all()
        self._protected.update(filter(None, (_identity(staging.final / name) for name in names)))


def _put_back(older: Path, target: Path) -> None:
    if os.path.lexists(older):
        os.replace(older, target)


def _identity(path: Path) -> object:
    """The same for every name of one file, and None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
