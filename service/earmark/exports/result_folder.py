"""The folder of `--output-dir`. It replaces its own results, and never what someone has edited."""

import errno
import hashlib
import itertools
import os
import secrets
from contextlib import suppress
from pathlib import Path

from earmark.errors import EarmarkError, InvalidOptionError

_OWN = ".earmark"
# These come of one file's name. Any other error is the disk's, and ends the run.
_OF_THE_NAME = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EINVAL)


class NotWrittenError(EarmarkError):
    """One result could not be put in its place."""

    code = "not_written"


class ResultFolder:
    """`.earmark/written` lists a hash of every result that was written, with its name."""

    def __init__(self, path: Path, *, force: bool) -> None:
        self._path = path
        self._force = force
        self._record = path / _OWN / "written"
        try:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            self._record.touch()
            self._written = set(self._record.read_bytes().split())
        except OSError as error:
            raise InvalidOptionError(
                f"Cannot write to {path} ({error.strerror}). Choose another --output-dir."
            ) from error

    def write(self, name: str, content: bytes) -> None:
        path = self._path / name
        try:
            old = path.read_bytes() if path.exists() else content
            if old != content and not self._wrote(name, old):
                if not self._force:
                    raise NotWrittenError(
                        f"{path} has been edited, or is no result, so it was left as it is. "
                        "Move it, or add --force."
                    )
                self._set_aside(name)
            self._note(name, content)
            replace_file(path, content)
        except OSError as error:
            if error.errno not in _OF_THE_NAME:
                raise
            raise NotWrittenError(
                f"Cannot write {path} ({error.strerror}). Rename what is in the way, or the source."
            ) from error

    def retire(self, name: str) -> None:
        """Set an earlier result aside, where it would pass for one of this run."""
        with suppress(OSError):  # there is none
            if self._wrote(name, (self._path / name).read_bytes()):
                self._set_aside(name)

    def _wrote(self, name: str, content: bytes) -> bool:
        return _hash(name, content) in self._written

    def _note(self, name: str, content: bytes) -> None:
        """Before the file is written, so that a kill cannot make a result look edited."""
        if not self._wrote(name, content):
            with self._record.open("ab") as record:
                record.write(b"\n" + _hash(name, content))
            self._written.add(_hash(name, content))

    def _set_aside(self, name: str) -> None:
        places = (self._path / _OWN / f"older-{n}" / name for n in itertools.count(1))
        place = next(place for place in places if not os.path.lexists(place))
        place.parent.mkdir(parents=True, exist_ok=True)
        (self._path / name).rename(place)


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _hash(name: str, content: bytes) -> bytes:
    named = os.fsencode(Path(name).as_posix()) + b"\0" + content
    return hashlib.sha256(named).hexdigest()[:20].encode()
