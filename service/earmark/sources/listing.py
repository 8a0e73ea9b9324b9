"""The files that sources hold, and what tells later whether one has changed."""

import os
import re
import stat
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

import xxhash

from earmark.errors import InvalidOptionError, StoreError, UnreadableFileError
from earmark.sources.locations import in_bucket, object_at, objects_under
from earmark.sources.mounts import Disks
from earmark.sources.walking import Folder, walk

if TYPE_CHECKING:
    from earmark.sources.bucket import StoredObject

_BUCKET_URL = re.compile(r"s3://[\w.-]+(/|$)", re.ASCII)
_CHUNK_BYTES = 1 << 20


# A file's name within the source that was given, a stamp that differs once the file has been
# touched, and its date. Anything but a plain tuple would be felt over 100,000 files.
Found = tuple[str, str, float]


@dataclass(frozen=True)
class Origin:
    """What an analysis was made from. An upload has no location."""

    location: str | None
    stamp: str
    trail: str
    modified_at: float
    content_hash: str


@dataclass
class Listing:
    files: dict[str, Found] = field(default_factory=dict)  # by location
    named: set[str] = field(default_factory=set)  # the files that were given one by one
    singles: set[str] = field(default_factory=set)  # those, and the targets of links to files
    roots: set[str] = field(default_factory=set)  # the folders given, and those that they link to
    failures: dict[str, str] = field(default_factory=dict)  # what could not be listed, and why

    @property
    def prefix(self) -> str:
        """Every location in the sources starts with it."""
        return _shared_start([*self.roots, *self.singles])

    def add(self, source: str) -> None:
        """A folder, a file or an S3 prefix. A file that several sources hold comes once."""
        if in_bucket(source):
            self._add_prefix(source)
        elif os.path.isdir(source):
            self._add_tree(source)
        elif location := self._add_file(source, os.path.basename(source)):
            self.named.add(location)

    def _add_tree(self, top: str) -> None:
        listed: set[str] = set()
        for folder in walk(top):
            if folder.error:
                self.failures[folder.path] = _unlisted(folder.error)
            elif os.path.dirname(folder.path) not in listed:
                self.roots.add(folder.path)
            listed.add(folder.path)
            self._add_folder(folder)

    def _add_folder(self, folder: Folder) -> None:
        for entry in folder.files:
            name = folder.name + entry.name
            try:
                if entry.is_symlink():
                    self._add_file(entry.path, name)
                elif entry.is_file():
                    self.files.setdefault(entry.path, _found_on_disk(name, entry.stat()))
            except FileNotFoundError:  # deleted this moment
                continue
            except OSError as error:
                self.failures[entry.path] = _unlisted(error)

    def _add_file(self, path: str, name: str) -> str | None:
        try:
            status = os.stat(path)
        except OSError as error:
            self.failures[os.path.abspath(path)] = _unlisted(error)
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        location = os.path.realpath(path)
        self.files.setdefault(location, _found_on_disk(name, status))
        self.singles.add(location)
        return location

    def _add_prefix(self, url: str) -> None:
        root = url.rstrip("/")
        try:
            objects = objects_under(root)
            single = None if objects else object_at(root)
        except StoreError as error:
            self.failures[root] = str(error)
            return
        if single:
            self.files.setdefault(root, _found_in_bucket(root.rpartition("/")[2], single))
            self.named.add(root)
            self.singles.add(root)
            return
        self.roots.add(root)
        for found in objects:
            name = found.url[len(root) + 1 :]
            if name and not name.endswith("/") and "/." not in f"/{name}":
                self.files.setdefault(found.url, _found_in_bucket(name, found))


def list_sources(sources: Sequence[str]) -> Listing:
    for source in sources:
        if not source or ("://" in source and not _BUCKET_URL.match(source)):
            raise InvalidOptionError(
                f"{source!r:.80} is no source. Give a folder, a file or s3://bucket/prefix."
            )
    listing = Listing()
    for source in sources:
        listing.add(source)
    return listing


def likely_prefix(sources: Sequence[str]) -> str:
    """The `prefix` of their listing, unless a link leads out of them."""
    return _shared_start([s.rstrip("/") if in_bucket(s) else os.path.realpath(s) for s in sources])


def identify(file: BinaryIO, location: str | None) -> Origin:
    """Call it before the analysis, so that a file that changes meanwhile looks changed later."""
    listed: Found = ("", "", time.time())
    # An object that was replaced after it was fetched gets no stamp, so an index looks at it.
    current = object_at(location) if location and in_bucket(location) else None
    if current and current.size == os.fstat(file.fileno()).st_size:
        listed = _found_in_bucket("", current)
    return origin_of(file, location, listed, Disks())


def origin_of(file: BinaryIO, location: str | None, listed: Found, disks: Disks) -> Origin:
    """A file on disk is asked itself, since its listing may be hours old."""
    trail = ""
    if location and not in_bucket(location):
        listed, trail = _found_on_disk("", os.fstat(file.fileno())), disks.trail_to(location)
    _, stamp, modified_at = listed
    return Origin(location, stamp, trail, modified_at, _content_hash(file))


def stamp_of(file: BinaryIO) -> str:
    _, stamp, _ = _found_on_disk("", os.fstat(file.fileno()))
    return stamp


def is_unchanged(file: BinaryIO, *, stamp: str, content_hash: str) -> bool:
    """Reads the file only if it has been touched."""
    return stamp_of(file) == stamp or _content_hash(file) == content_hash


def _shared_start(locations: Sequence[str]) -> str:
    return os.path.commonprefix(locations)  # noqa: RUF071 - by characters, since some are URLs


def _content_hash(file: BinaryIO) -> str:
    """XXH3, since SHA-256 of a WAV or a video would take a good share of its analysis's time."""
    digest = xxhash.xxh3_128()
    try:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
        file.seek(0)
    except OSError as error:
        raise UnreadableFileError(
            f"The file cannot be read ({error.strerror}). Check its disk or network share."
        ) from error
    return digest.hexdigest()


def _found_on_disk(name: str, status: os.stat_result) -> Found:
    # The time of the last change also shows a replacement that kept the size and the date.
    # Windows has no such time that all its calls agree on.
    changed_ns = 0 if os.name == "nt" else status.st_ctime_ns
    stamp = f"{status.st_size} {status.st_mtime_ns} {changed_ns}"
    return (name, stamp, status.st_mtime)


def _found_in_bucket(name: str, found: "StoredObject") -> Found:
    return (name, f"{found.size} {found.etag}", found.modified.timestamp())


def _unlisted(error: OSError) -> str:
    return (
        f"It cannot be read ({error.strerror}). "
        "Check the path, its permissions, and that its disk is mounted."
    )
