"""What an analysis was made from, and what tells later whether that has changed."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import xxhash

from earmark.errors import UnreadableFileError
from earmark.sources.bucket import StoredObject
from earmark.sources.locations import in_bucket, object_at
from earmark.sources.mounts import Disks
from earmark.sources.object_file import ObjectFile

_CHUNK_BYTES = 1 << 20

Stamp = tuple[str, float]  # a text that differs once a file has been touched, and its date


@dataclass(frozen=True)
class Origin:
    """An upload has no location."""

    location: str | None
    stamp: str
    trail: str
    modified_at: float
    content_hash: str


def identify(file: BinaryIO, location: str | None) -> Origin:
    """Call it before the analysis, so that a file that changes meanwhile looks changed later."""
    listed = "", time.time()
    # An object that was replaced after it was fetched gets no stamp, so an index looks at it.
    current = object_at(location) if location and in_bucket(location) else None
    if current and current.size == os.fstat(file.fileno()).st_size:
        listed = stamp_of_object(current)
    return origin_of(file, location, listed, Disks())


def origin_of(file: BinaryIO, location: str | None, listed: Stamp, disks: Disks) -> Origin:
    """A file on disk is asked itself, since its listing may be hours old."""
    trail = ""
    if location and not in_bucket(location):
        listed, trail = stamp_of_status(os.fstat(file.fileno())), disks.trail_to(location)
    stamp, modified_at = listed
    return Origin(location, stamp, trail, modified_at, hash_of(file))


def is_unchanged(file: BinaryIO, *, stamp: str, content_hash: str) -> bool:
    """Reads the file only if it has been touched."""
    if isinstance(file, ObjectFile):
        # Some stores quote an ETag in a header, but not in a listing.
        own, _ = stamp_of_object(file.found)
        untouched = bool(file.found.etag) and own.replace('"', "") == stamp.replace('"', "")
    else:
        untouched = stamp_of(file) == stamp
    return untouched or hash_of(file) == content_hash


def stamp_of(file: BinaryIO) -> str:
    return stamp_of_status(os.fstat(file.fileno()))[0]


def stamp_of_status(status: os.stat_result) -> Stamp:
    # The time of the last change also shows a replacement that kept the size and the date.
    # Windows has no such time that all its calls agree on.
    changed_ns = 0 if os.name == "nt" else status.st_ctime_ns
    return f"{status.st_size} {status.st_mtime_ns} {changed_ns}", status.st_mtime


def stamp_of_object(found: StoredObject) -> Stamp:
    return f"{found.size} {found.etag}", found.modified.timestamp()


def hash_of(file: BinaryIO, on_progress: Callable[[], None] = lambda: None) -> str:
    """XXH3, since SHA-256 of a WAV or a video would take a good share of its analysis's time."""
    digest = xxhash.xxh3_128()
    try:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
            on_progress()
        file.seek(0)
    except OSError as error:
        raise UnreadableFileError(
            f"The file cannot be read ({error.strerror}). Check its disk or network share."
        ) from error
    return digest.hexdigest()
