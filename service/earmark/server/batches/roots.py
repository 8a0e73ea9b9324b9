"""The roots in EARMARK_SOURCES: a batch may name their files, and only reads them."""

import os
import stat
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO
from urllib.parse import quote, unquote

from earmark.errors import (
    InvalidOptionError,
    NotFoundError,
    SourceUnavailableError,
    TooLargeError,
    UnreadableFileError,
)
from earmark.server.batches.schemas import NewItem
from earmark.sources.bucket import SCHEME
from earmark.sources.files import display_name
from earmark.sources.listing import Listing, has_media_suffix
from earmark.sources.locations import fetch_object
from earmark.store.database import SQLITE_FILE


def to_column(location: str | None) -> str | None:
    """A path may hold bytes that no database takes as text."""
    return location and quote(location, safe="/: ", errors="surrogateescape")


def from_column(stored: str | None) -> str | None:
    return stored and unquote(stored, errors="surrogateescape")


class Roots:
    """A location is an absolute path with its links resolved, or an `s3://` URL."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._prefixes = [root.rstrip("/") for root in roots if root.startswith(SCHEME)]
        self._folders = [os.path.expanduser(r) for r in roots if not r.startswith(SCHEME)]

    def items(self, sources: Sequence[str], *, exclude: Sequence[str], most: int) -> list[NewItem]:
        """Folders and prefixes stand for their audio and video files, judged by the extension."""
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
        roots = self._roots()

        def check_link(path: str, location: str) -> None:
            if not _lies_under(location, roots):
                raise _outside(path)

        places = {source: _location_of(source) for source in sources}
        for source, location in places.items():
            check_link(source, location)
        try:
            listing = Listing(sources, exclude=exclude, check_link=check_link, most=most)
        except TooLargeError as error:
            raise too_many from error
        for failure in listing.failures.values():
            if os.path.isdir(failure.location):
                raise InvalidOptionError(f"{failure.path!r:.200}: {failure.problem}")
        # A broken link becomes an item that fails, as it fails in a command.
        broken = [f for f in listing.failures.values() if os.path.islink(f.location)]
        files = [f for f in listing.files.values() if f.expected]
        files += [f for f in broken if has_media_suffix(f.name) and f.path not in places]
        reached = sorted(path for file in files for path in (file.location, file.path))
        for source, location in places.items():
            if not (exclude or _holds_any(location, reached) or _holds_any(source, reached)):
                raise _nothing_at(source)
        if not files:
            raise _nothing_at(sources[0])
        return [NewItem(display_name(file.name), file.location) for file in files]

    def allow(self, location: str) -> bool:
        return _lies_under(location, self._roots())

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
            try:
                file = stack.enter_context(fetch_object(location))
            except NotFoundError as error:
                raise _gone(location) from error
            yield file

    def _roots(self) -> list[str]:
        return [*map(os.path.realpath, self._folders), *self._prefixes]


def _lies_under(location: str, roots: Sequence[str]) -> bool:
    if location.startswith(SCHEME) and {".", ".."} & set(location.split("/")[2:]):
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


def _nothing_at(source: str) -> InvalidOptionError:
    return InvalidOptionError(
        f"There is no audio or video file at {source!r:.200}. Check the spelling, "
        "and that its disk is mounted."
    )


def _location_of(source: str) -> str:
    if source.startswith(SCHEME):
        return source.rstrip("/")
    if "://" in source or "\0" in source or not os.path.isabs(source):
        raise InvalidOptionError(
            f"{source!r:.200} is no source. Give an absolute path, or s3://bucket/key."
        )
    return os.path.realpath(source)


def _holds_any(place: str, in_order: Sequence[str]) -> bool:
    """Whether one of the sorted paths is the place itself, or lies under it."""
    folder = place.rstrip("/") + "/"
    starts = (bisect_left(in_order, start) for start in (place, folder))
    same, below = (in_order[at : at + 1] for at in starts)
    return same == [place] or any(path.startswith(folder) for path in below)


def _open_within(location: str, roots: Sequence[str]) -> BinaryIO:
    if not _lies_under(real := os.path.realpath(location), roots):
        raise _gone(location)
    try:
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        # An unmounted disk leaves no folder, or an empty one.
        deleted = isinstance(error, FileNotFoundError) and _holds_something(os.path.dirname(real))
        if deleted or os.path.islink(location):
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


def _gone(location: str) -> SourceUnavailableError:
    return SourceUnavailableError(
        f"{location!r:.200} is no longer a file under EARMARK_SOURCES. "
        "Put it back, and retry the batch."
    )
