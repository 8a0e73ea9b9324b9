"""The output folder. It gets all of a cut's files or none, and no source is ever replaced."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from earmark.cutting.destinations import OutputExistsError, Staging, full_disk_named
from earmark.cutting.manifest import Manifest, rows_of
from earmark.cutting.options import CutOptions
from earmark.cutting.plan import refuse_if_empty
from earmark.cutting.time_map import Cut
from earmark.errors import InvalidOptionError
from earmark.results import Notice

_HIDDEN, _LOCK = ".earmark-", "in-use"


class OutputFolder:
    """Several threads may cut into it. If it stays empty, it is not left behind."""

    def __init__(
        self, path: Path, options: CutOptions, *, force: bool, sources: Iterable[Path]
    ) -> None:
        self._path = path
        self._options = options
        self._force = force
        self._protected = {identity for source in sources if (identity := _identity(source))}
        self._publishing = threading.Lock()
        self._manifest: Manifest | None = None

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            made = [p for p in (self._path, *self._path.parents) if not os.path.lexists(p)]
            opened.callback(_remove_if_empty, made)
            try:
                self._path.mkdir(parents=True, exist_ok=True)
                _sweep(self._path)
                self._hidden = opened.enter_context(_hidden_folder(self._path))
            except OSError as error:
                raise InvalidOptionError(
                    f"Cannot write to {self._path} ({error.strerror}). "
                    "Choose another output folder."
                ) from error
            if self._options.manifest:
                self._manifest = Manifest(self._path)
                opened.enter_context(full_disk_named())
                opened.callback(self._manifest.save, self._hidden)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @contextmanager
    def staging(self, subfolder: Path = Path()) -> Iterator[Staging]:
        """What has not been published when this ends is removed."""
        with full_disk_named(), tempfile.TemporaryDirectory(dir=self._hidden) as hidden:
            yield Staging(Path(hidden), self._path / subfolder, self._force)

    def publish(self, staging: Staging, cut: Cut, source: str) -> Cut:
        """`source` is what the manifest calls the recording."""
        warnings = cut.warnings
        with self._publishing:
            if not cut.resumed:
                stale, edited = self._stale(staging, cut) if self._force else ([], [])
                self._move_in(staging, cut, stale)
                warnings = warnings + [_edited(name) for name in edited]
            if self._manifest:
                folder = staging.final.relative_to(self._path).as_posix()
                self._manifest.add(rows_of(cut, self._options, source, folder), resumed=cut.resumed)
        refuse_if_empty(cut)
        return cut.model_copy(update={"folder": staging.final, "warnings": warnings})

    def _stale(self, staging: Staging, cut: Cut) -> tuple[list[str], list[str]]:
        """An earlier run's files that do not come up again: those as it left them, and the rest."""
        if not (earlier := staging.earlier(cut.map_name)):
            return [], []
        # The time map is written after its files.
        written_at = (staging.final / cut.map_name).stat().st_mtime_ns
        stale: list[str] = []
        edited: list[str] = []
        for name in sorted({f.name for f in earlier.files} - {f.name for f in cut.files}):
            path = staging.final / name
            if path.is_file() and _identity(path) not in self._protected:
                (edited if path.stat().st_mtime_ns > written_at else stale).append(name)
        return stale, edited

    def _move_in(self, staging: Staging, cut: Cut, stale: list[str]) -> None:
        staging.begin(cut.map_name, cut.recipe)
        # The map goes first: if the run is killed, it tells the next one whose the files are.
        names = [cut.map_name, *(f.name for f in cut.files if not staging.is_in_place(f.name))]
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
            for number, name in enumerate([*stale, *names]):
                target = staging.final / name
                if (self._force or name in staging.begun) and os.path.lexists(target):
                    older = staging.folder / f"{number}.older"
                    undo.callback(_put_back, older, target)
                    os.replace(target, older)
                if number >= len(stale):
                    # Unlike a rename, this fails if the name was taken in the meantime.
                    target.touch(exist_ok=False)
                    undo.callback(target.unlink)
                    os.replace(staging.folder / name, target)
            undo.pop_all()
        self._protected.update(filter(None, (_identity(staging.final / name) for name in names)))


def _edited(name: str) -> Notice:
    detail = f"{name} is from an earlier run, and stays because it was changed since."
    return Notice(code="edited_file_kept", detail=detail)


@contextmanager
def _hidden_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_HIDDEN, dir=parent) as hidden, ExitStack() as held:
        with suppress(NotImplementedError):  # some network drives have no locks
            held.enter_context(FileLock(Path(hidden, _LOCK), thread_local=False))
            Path(hidden, "locked").touch()
        yield Path(hidden)


def _sweep(parent: Path) -> None:
    """Removes the hidden folders of runs that were killed outright."""
    for marker in parent.glob(f"{_HIDDEN}*/locked"):
        with suppress(OSError, NotImplementedError):  # it is in use, or another user's
            with FileLock(marker.with_name(_LOCK), timeout=0):
                pass
            shutil.rmtree(marker.parent)


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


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
