"""An S3 bucket, or a store that speaks its protocol."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from earmark.errors import NotFoundError, StoreError
from earmark.sources.aws_settings import store_arguments

SCHEME = "s3://"


@dataclass(frozen=True)
class StoredObject:
    key: str
    url: str
    size: int
    modified: datetime
    etag: str | None


def split_url(url: str) -> tuple[str, str]:
    """The bucket's name and the key. A key is taken as written, and is not percent-encoded."""
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    return bucket, key


class Bucket:
    """Every fault of the network, the credentials or the bucket is a `StoreError`."""

    def __init__(self, name: str) -> None:
        self._url = SCHEME + name
        with self._reaching():
            # Not every S3-compatible store has the bulk call, or takes its checksum.
            self._store = S3Store(name, disable_bulk_delete=True, **store_arguments(name))

    def objects(self, prefix: str, *, page: int = 1000) -> Iterator[StoredObject]:
        """All that lies under the folder `prefix`, in any depth."""
        with self._reaching():
            for listed in self._store.list(prefix.strip("/") or None, chunk_size=page):
                for found in listed:
                    key, modified = found["path"], found["last_modified"]
                    url = f"{self._url}/{key}"
                    yield StoredObject(key, url, found["size"], modified, found["e_tag"])

    def find(self, key: str) -> StoredObject | None:
        with self._reaching(), suppress(FileNotFoundError):
            found = self._store.head(key)
            url = f"{self._url}/{key}"
            return StoredObject(key, url, found["size"], found["last_modified"], found["e_tag"])
        return None

    def download(self, key: str, file: BinaryIO) -> None:
        """Raises `NotFoundError` if the bucket answers that it has no such object."""
        for chunk in self._chunks(key):
            file.write(chunk)
        file.flush()

    @contextmanager
    def reading(self, key: str) -> Iterator[BinaryIO]:
        """A temporary copy, because decoders need to seek."""
        with tempfile.TemporaryFile() as file:
            self.download(key, file)
            file.seek(0)
            yield file

    def upload(self, key: str, file: BinaryIO) -> None:
        with self._reaching():
            self._store.put(key, file, chunk_size=8 << 20, max_concurrency=4)

    def delete(self, keys: Sequence[str]) -> None:
        """Raises if any one of them stays."""
        with self._reaching():
            try:
                self._store.delete(keys)
            except FileNotFoundError:  # some stores mind a key that is gone already
                for key in keys:
                    with suppress(FileNotFoundError):
                        self._store.delete(key)

    def _chunks(self, key: str) -> Iterator[bytes]:
        with self._reaching():
            try:
                found = self._store.get(key)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                raise NotFoundError(f"{self._url}/{key} does not exist.") from error
            yield from found.stream(min_chunk_size=1 << 20)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise StoreError(
                f"{self._url} cannot be used ({cause:.400}). Check that the bucket exists, "
                "and check the AWS_* variables."
            ) from error
