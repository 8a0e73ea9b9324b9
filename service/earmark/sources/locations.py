"""A location is an absolute path with its links resolved, or the URL of an object in S3."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, cast

from earmark.errors import NotFoundError, StoreError, UnreadableFileError
from earmark.sources.bucket import SCHEME, Bucket, StoredObject, split_url
from earmark.sources.files import open_file
from earmark.sources.object_file import ObjectFile

_bucket = cache(Bucket)


def in_bucket(location: str) -> bool:
    return location.startswith(SCHEME)


def objects_named_by(location: str) -> Iterator[StoredObject]:
    """Those under a prefix, or else the one at this very location."""
    bucket, key = _bucket_and_key(location)
    return bucket.named_by(key)


def object_at(location: str) -> StoredObject | None:
    bucket, key = _bucket_and_key(location)
    return bucket.find(key) if key else None


def open_location(location: str) -> BinaryIO:
    """Of an object, only the parts that are read are fetched."""
    if not in_bucket(location):
        return open_file(location)
    bucket, key = _bucket_and_key(location)
    if not (found := bucket.find(key)):
        raise NotFoundError(f"{location} does not exist.")
    return cast(BinaryIO, ObjectFile(bucket, found))


def fetch_object(location: str) -> AbstractContextManager[BinaryIO]:
    """A temporary copy, for those who will read all of it."""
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
                next(bucket.named_by(key), None)  # raises too, if the whole bucket is out of reach
                raise UnreadableFileError(
                    f"The bucket does not give this object. {error}"
                ) from error
        yield path


def _bucket_and_key(location: str) -> tuple[Bucket, str]:
    name, key = split_url(location)
    return _bucket(name), key
