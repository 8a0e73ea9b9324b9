"""Files that a batch names instead of uploading. They are only ever read."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

from earmark.errors import (
    EarmarkError,
    InvalidOptionError,
    NotFoundError,
    TooLargeError,
    UnreadableFileError,
)
from earmark.server.batches.schemas import NewItem
from earmark.sources.bucket import SCHEME, Bucket, split_url
from earmark.sources.files import display_name
from earmark.sources.finding import has_media_suffix
from earmark.store.database import SQLITE_FILE

_bucket = cache(Bucket)


class SourceGoneError(EarmarkError):
    """The file has certainly been deleted or replaced, and no disk is merely away."""

    code = "source_unavailable"


def to_column(location: str | None) -> str | None:
    """A path may hold bytes that no database takes as text."""
    return location and quote(location, safe="/: ", errors="surrogateescape")


def from_column(stored: str | None) -> str | None:
    return stored and unquote(stored, errors="surrogateescape")


class Sources:
    """A location is an absolute path with its links resolved, or an `s3://` URL."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._prefixes = [root.rstrip("/") for root in roots if root.startswith(SCHEME)]
        self._folders = [os.path.expanduser(r) for r in roots if not r.startswith(SCHEME)]

    def items(self, sources: Sequence[str], *, most: int) -> list[NewItem]:
        """Folders and prefixes stand for their media files. Each file comes once."""
        if not (self._folders or self._prefixes):
            raise InvalidOptionError(
                "This server takes no sources. Upload the files, or list the folders and s3:// "
                "prefixes that it may read in EARMARK_SOURCES."
            )
        too_many = TooLargeError(
            f"The batch has more than {most} files. Split it, or raise EARMARK_MAX_BATCH_FILES."
        )
        if len(sources) > most:
            raise too_many
        found: dict[str, NewItem] = {}
        roots = self._roots()
        for source in dict.fromkeys(sources):
            count = 0
            for name, location in self._files_of(source, roots):
                found.setdefault(location, NewItem(display_name(name), location))
                count += 1
                if len(found) > most:
                    raise too_many
            if not count:
                raise InvalidOptionError(
                    f"There is no audio or video file at {source!r:.200}. Check the spelling, "
                    "and that its disk is mounted."
                )
        return list(found.values())

    @contextmanager
    def reading(self, location: str) -> Iterator[BinaryIO]:
        """Checked again, since the links may have changed and this worker has its own setting."""
        roots = self._roots()
        if not _lies_under(location, roots):
            raise UnreadableFileError(
                f"A worker may not read {location!r:.200}. Give every server and worker the same "
                "EARMARK_SOURCES, and check that the disk is mounted."
            )
        with ExitStack() as stack:
            if not location.startswith(SCHEME):
                yield stack.enter_context(_open_within(location, roots))
                return
            bucket, key = split_url(location)
            try:
                file = stack.enter_context(_bucket(bucket).reading(key))
            except NotFoundError as error:
                raise _gone(location) from error
            yield file

    def _roots(self) -> list[str]:
        return [*map(os.path.realpath, self._folders), *self._prefixes]

    def _files_of(self, source: str, roots: list[str]) -> Iterator[tuple[str, str]]:
        if source.startswith(SCHEME):
            return _objects_of(source.rstrip("/"), roots)
        if "://" in source or "\0" in source or not os.path.isabs(source):
            raise InvalidOptionError(
                f"{source!r:.200} is no source. Give an absolute path, or s3://bucket/key."
            )
        path = _resolved_within(source, roots)
        if os.path.isdir(path):
            return _files_under(path, "", roots, set())
        return iter([(os.path.basename(source), path)] if os.path.isfile(path) else [])


def _lies_under(location: str, roots: Sequence[str]) -> bool:
    if location.startswith(SCHEME) and {"", ".", ".."} & set(location.split("/")[2:]):
        return False
    # Closing a second descriptor of SQLite's files would drop this process's locks on them.
    if os.path.basename(location).startswith(SQLITE_FILE):
        return False
    return any(f"{location}/".startswith(root.rstrip("/") + "/") for root in roots)


def _outside(source: str) -> InvalidOptionError:
    """The same whether it exists or not, and silent on where a link leads."""
    return InvalidOptionError(
        f"{source!r:.200} lies outside EARMARK_SOURCES, or is a link that leads outside. "
        "Leave it out, or add its place to that setting."
    )


def _resolved_within(path: str, roots: Sequence[str]) -> str:
    if not _lies_under(real := os.path.realpath(path), roots):
        raise _outside(path)
    return real


def _objects_of(url: str, roots: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not _lies_under(url, roots):
        raise _outside(url)
    name, key = split_url(url)
    if key and (found := _bucket(name).find(key)) and found.size:
        yield key.rpartition("/")[2], url
        return
    for found in _bucket(name).objects(key):
        within = found.url[len(url) + 1 :]
        if has_media_suffix(Path(within)) and "/." not in f"/{within}":
            yield within, found.url


def _files_under(
    folder: str, name: str, roots: Sequence[str], seen: set[str]
) -> Iterator[tuple[str, str]]:
    seen.add(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InvalidOptionError(
            f"The server cannot list {folder!r:.200} ({error.strerror}). Check its permissions."
        ) from error
    for entry in entries:
        is_media = entry.is_file() and has_media_suffix(Path(entry.name))
        if entry.name.startswith(".") or not (is_media or entry.is_dir()):
            continue
        path = _resolved_within(entry.path, roots) if entry.is_symlink() else entry.path
        if is_media:
            yield name + entry.name, path
        elif path not in seen:
            yield from _files_under(path, f"{name}{entry.name}/", roots, seen)


def _open_within(location: str, roots: Sequence[str]) -> BinaryIO:
    if not _lies_under(real := os.path.realpath(location), roots):
        raise _gone(location)
    try:
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        # An unmounted disk leaves no folder, or an empty one.
        if isinstance(error, FileNotFoundError) and _holds_something(os.path.dirname(real)):
            raise _gone(location) from error
        raise UnreadableFileError(
            f"Cannot open {location!r:.200}: {error.strerror}. Check that its disk is mounted "
            "on every worker, and check its permissions."
        ) from error
    with ExitStack() as unless_sound:
        unless_sound.callback(os.close, descriptor)
        # A folder on the way may have been swapped for a link just before the opening.
        opened = os.fstat(descriptor)
        same = os.path.realpath(real) == real and os.path.samestat(opened, os.lstat(real))
        if not (same and stat.S_ISREG(opened.st_mode)):
            raise _gone(location)
        unless_sound.pop_all()
    return open(descriptor, "rb")


def _holds_something(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False


def _gone(location: str) -> SourceGoneError:
    return SourceGoneError(
        f"{location!r:.200} is no longer a file under EARMARK_SOURCES. "
        "Put it back, and retry the batch."
    )
