"""An S3 bucket, or a store that speaks its protocol."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO

from earmark.errors import NotFoundError, StoreError

SCHEME = "s3://"

_CHUNK_BYTES = 1 << 18
_TRIES_WITHOUT_PROGRESS = 3
_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile in AWS_PROFILE."
# By S3's code, or else by the class of boto3's error.
_REMEDIES = {
    "NoSuchBucket": "Check the bucket's name and AWS_ENDPOINT_URL.",
    "InvalidObjectState": "Restore the object from cold storage.",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "PartialCredentialsError": _KEYS,
    "ProfileNotFound": "Correct AWS_PROFILE, or unset it.",
    "NoCredentialsError": (
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
        "With a custom endpoint, the role of an EC2 machine is not used."
    ),
    "SSLError": "Check the endpoint, or name its certificate authority in AWS_CA_BUNDLE.",
}
_REFUSED = "Check that the keys are valid, and that their policy allows this."
_ANY_FAULT = "Check the network, and the AWS_* variables or the profile."


class RefusedError(StoreError):
    """The bucket answered, but does not allow this request."""


@dataclass(frozen=True)
class StoredObject:
    key: str
    url: str
    size: int
    modified: datetime
    etag: str | None  # as the store gives it, quotes included: archives have stored it so


def split_url(url: str) -> tuple[str, str]:
    """The bucket's name and the key. A key is taken as written, and is not percent-encoded."""
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    return bucket, key


class Bucket:
    """Every fault of the network, the credentials or the bucket is a `StoreError`."""

    def __init__(self, name: str) -> None:
        from earmark.sources.s3_client import new_client  # slow to load, and few have a bucket

        self._name, self._url = name, SCHEME + name
        with self._reaching():
            self._client = new_client()

    def objects(self, prefix: str) -> Iterator[StoredObject]:
        """All that lies under the folder `prefix`, in any depth, without the folders' markers."""
        folder = prefix.rstrip("/")
        listed = self._starting_with(folder and f"{folder}/", page=1000)
        return (found for found in listed if not found.key.endswith("/"))

    def named_by(self, key: str) -> Iterator[StoredObject]:
        """What lies under the folder `key`, or else that one object.

        A policy may allow only the question that fits, so one answer is enough.
        """
        listed = self.objects(key)
        try:
            first = next(listed, None)
        except RefusedError:
            if not (key and (first := self.find(key))):
                raise
        if key and not first:
            with suppress(RefusedError):
                first = self.find(key)
        if first:
            yield first
            yield from listed

    def find(self, key: str) -> StoredObject | None:
        try:
            with self._reaching(key):
                head = self._client.head_object(Bucket=self._name, Key=key)
        except NotFoundError:
            return None
        except RefusedError:
            # Under a policy for one prefix, S3 admits only in a listing that a key is missing.
            first = next(self._starting_with(key, page=1), None)
            return first if first and first.key == key else None
        return self._described(key, head["ContentLength"], head)

    def chunks(
        self, key: str, start: int = 0, end: int | None = None, *, etag: str | None = None
    ) -> Iterator[bytes]:
        """A range of one version of an object. A transfer that breaks goes on where it stopped.

        Raises `NotFoundError` if the bucket answers that it has no such object.
        """
        tries = 0
        while True:
            span = f"bytes={start}-{'' if end is None else end - 1}"
            ranged = {"Range": span} if start or end else {}
            with self._reaching(key):
                reply = self._client.get_object(Bucket=self._name, Key=key, **ranged)
            with closing(reply["Body"]) as body:
                if etag and reply.get("ETag") != etag:
                    raise StoreError(
                        f"{self._url}/{key} was replaced while it was read. Try again."
                    )
                if start and not reply.get("ContentRange", "").startswith(f"bytes {start}-"):
                    raise StoreError(f"{self._url} ignores ranges. Check the proxy in front of it.")
                etag, tries = reply.get("ETag"), tries + 1
                try:
                    with self._reaching(key):
                        for chunk in body.iter_chunks(_CHUNK_BYTES):
                            start, tries = start + len(chunk), 0
                            yield chunk
                    return
                except StoreError:
                    if tries == _TRIES_WITHOUT_PROGRESS:
                        raise

    def download(self, key: str, file: BinaryIO) -> None:
        file.writelines(self.chunks(key))
        file.flush()

    @contextmanager
    def reading(self, key: str) -> Iterator[BinaryIO]:
        """A temporary copy, because decoders need to seek."""
        with tempfile.TemporaryFile() as file:
            self.download(key, file)
            file.seek(0)
            yield file

    def upload(self, key: str, file: BinaryIO) -> None:
        from boto3.s3.transfer import TransferConfig

        # The other kind of client, which some machines would choose, has settings of its own.
        config = TransferConfig(max_concurrency=4, preferred_transfer_client="classic")
        with self._reaching():
            self._client.upload_fileobj(file, self._name, key, Config=config)

    def delete(self, keys: Sequence[str]) -> None:
        """Raises if any one of them stays."""

        def delete_one(key: str) -> None:
            # Some stores mind a key that is gone already.
            with suppress(NotFoundError), self._reaching(key):
                self._client.delete_object(Bucket=self._name, Key=key)

        # Not every S3-compatible store has the bulk call, or takes its checksum.
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(delete_one, keys))

    def _starting_with(self, text: str, *, page: int) -> Iterator[StoredObject]:
        with self._reaching():
            pages = self._client.get_paginator("list_objects_v2")
            for listed in pages.paginate(Bucket=self._name, Prefix=text, MaxKeys=page):
                for row in listed.get("Contents", ()):
                    yield self._described(row["Key"], row["Size"], row)

    def _described(self, key: str, size: int, fields: dict[str, Any]) -> StoredObject:
        url = f"{self._url}/{key}"
        return StoredObject(key, url, size, fields["LastModified"], fields.get("ETag"))

    @contextmanager
    def _reaching(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # boto3 also lets through those of urllib3, JSON and programs
            reply = getattr(error, "response", None) or {}
            status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
            code = reply.get("Error", {}).get("Code") or type(error).__name__
            if key is not None and code in ("NoSuchKey", "404"):
                raise NotFoundError(f"{self._url}/{key} does not exist.") from error
            kind, remedy = (RefusedError, _REFUSED) if status == 403 else (StoreError, _ANY_FAULT)
            cause = " ".join(str(error).split()).rstrip(".")
            raise kind(
                f"{self._url} cannot be used ({cause:.400}). {_REMEDIES.get(code, remedy)}"
            ) from error
