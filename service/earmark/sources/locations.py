"""A location is an absolute path with its links resolved, or the URL of an object in S3."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.errors import StoreError, UnreadableFileError
from earmark.sources.files import open_file

if TYPE_CHECKING:
    from earmark.sources.bucket import Bucket, StoredObject

_BUCKET_SCHEME = "s3://"


def in_bucket(location: str) -> bool:
    return location.startswith(_BUCKET_SCHEME)


def objects_under(location: str) -> "list[StoredObject]":
    bucket, prefix = _bucket_and_key(location)
    return list(bucket.objects(prefix))


def object_at(location: str) -> "StoredObject | None":
    bucket, key = _bucket_and_key(location)
    return bucket.find(key) if key else None


def open_location(location: str) -> AbstractContextManager[BinaryIO]:
    if not in_bucket(location):
        return open_file(location)
    bucket, key = _bucket_and_key(location)
    return bucket.reading(key)


@contextmanager
def local_path(location: str) -> Iterator[Path]:
    """A path that a child process can open. An object is fetched into a temporary file."""
    if not in_bucket(location):
        yield Path(location)
        return
    bucket, key = _bucket_and_key(location)
    with tempfile.TemporaryDirectory(prefix="earmark-") as folder:
        path = Path(folder, "source")
        with path.open("wb") as file:
            try:
                bucket.download(key, file)
            except StoreError as error:
                objects_under(location)  # raises too, if the whole bucket is out of reach
                raise UnreadableFileError(
                    f"The bucket does not give this object. It may be in cold storage. {error}"
                ) from error
        yield path


def _bucket_and_key(location: str) -> tuple["Bucket", str]:
    name, _, key = location.removeprefix(_BUCKET_SCHEME).partition("/")
    return _bucket(name), key


@cache
def _bucket(name: str) -> "Bucket":
    from earmark.sources.bucket import Bucket  # slow to load, and most archives have no bucket

    return Bucket(name)
