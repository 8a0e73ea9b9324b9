"""Where uploaded audio waits for its turn: a folder, or an S3 bucket."""

import errno
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from earmark.errors import DISK_FULL, DiskFullError, NotFoundError, StoreError
from earmark.sources.bucket import SCHEME, Bucket, split_url
from earmark.store.full_disk import UPLOAD_NOT_KEPT

# Uploads leave this much free, so that accepted work can still save its results.
_RESERVE_BYTES, _RESERVE_SHARE = 256 << 20, 0.1
_SYNCS_AT_ONCE = 8
_MISSING = (
    "This item's audio is not in the storage. Check that its disk is mounted, and that every "
    "server and worker has the same EARMARK_STORAGE_URL."
)


class Intake(Protocol):
    """Takes one batch's files in their order. Close it in any case."""

    def writing(self, index: int) -> AbstractContextManager[BinaryIO]: ...

    def secure(self) -> None:
        """All the audio is durable once this has returned."""

    def close(self) -> None: ...


class Storage(Protocol):
    """Every failure is a `StoreError` or a `DiskFullError`. None says anything about a file."""

    def check(self) -> None: ...

    def intake(self, batch_id: str) -> Intake: ...

    def reading(self, batch_id: str, index: int) -> AbstractContextManager[BinaryIO]: ...

    def delete(self, batch_id: str, indexes: Sequence[int]) -> None: ...

    def delete_batch(self, batch_id: str) -> None: ...


def open_storage(url: str) -> Storage:
    if url.startswith(SCHEME):
        return BucketStorage(url)
    return FolderStorage(Path(url.removeprefix("file://")))


class _FolderIntake:
    """The disk takes the last few files while the next one arrives."""

    def __init__(self, folder: Path, using: Callable[[], AbstractContextManager[None]]) -> None:
        self._folder = folder
        self._using = using
        self._threads = ThreadPoolExecutor(_SYNCS_AT_ONCE)
        self._syncs: deque[Future[None]] = deque()

    @contextmanager
    def writing(self, index: int) -> Iterator[BinaryIO]:
        with self._using():
            # Only the first file makes it: if it has gone since, so have the earlier files.
            if index == 0:
                self._folder.mkdir()
            with (self._folder / str(index)).open("wb") as file:
                yield file
                file.flush()
                self._wait(leaving=_SYNCS_AT_ONCE - 1)
                self._syncs.append(self._threads.submit(_sync_and_close, os.dup(file.fileno())))
            disk = shutil.disk_usage(self._folder)
            if disk.free < min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def secure(self) -> None:
        with self._using():
            self._wait(leaving=0)
            for holder in (self._folder, self._folder.parent):
                _sync_and_close(os.open(holder, os.O_RDONLY))

    def close(self) -> None:
        self._threads.shutdown()

    def _wait(self, *, leaving: int) -> None:
        while len(self._syncs) > leaving:
            self._syncs.popleft().result()


def _sync_and_close(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FolderStorage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        with self._using():
            folder.mkdir(parents=True, exist_ok=True)

    def check(self) -> None:
        """A folder that has gone is not made anew, since its disk may only be unmounted."""
        with self._using():
            os.scandir(self._folder).close()
            if not os.access(self._folder, os.W_OK):
                raise OSError(errno.EROFS, "It is read-only")

    def intake(self, batch_id: str) -> Intake:
        return _FolderIntake(self._folder / batch_id, self._using)

    def reading(self, batch_id: str, index: int) -> BinaryIO:
        with self._using():
            try:
                return (self._folder / batch_id / str(index)).open("rb")
            except FileNotFoundError as error:
                raise StoreError(_MISSING) from error

    def delete(self, batch_id: str, indexes: Sequence[int]) -> None:
        with self._using():
            for index in indexes:
                (self._folder / batch_id / str(index)).unlink(missing_ok=True)
        with suppress(OSError):  # other items still wait in it
            (self._folder / batch_id).rmdir()
        self.check()  # or the files were only out of sight

    def delete_batch(self, batch_id: str) -> None:
        # A worker may delete a file at the same moment, which stops rmtree halfway.
        with self._using():
            while (self._folder / batch_id).exists():
                with suppress(FileNotFoundError):
                    shutil.rmtree(self._folder / batch_id)
        self.check()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in DISK_FULL:
                raise DiskFullError(UPLOAD_NOT_KEPT) from error
            raise StoreError(
                f"The audio folder {self._folder} cannot be used ({error.strerror}). Check that "
                "it is mounted and writable, and check EARMARK_STORAGE_URL or EARMARK_DATA_DIR."
            ) from error


class _BucketIntake:
    def __init__(self, upload: Callable[[int, BinaryIO], None]) -> None:
        self._upload = upload

    @contextmanager
    def writing(self, index: int) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            self._upload(index, file)

    def secure(self) -> None:
        """An object is durable once it has been uploaded."""

    def close(self) -> None:
        pass


class BucketStorage:
    def __init__(self, url: str) -> None:
        name, prefix = split_url(url)
        self._bucket = Bucket(name)
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self.check()

    def check(self) -> None:
        # No batch has this id, so the listing is empty and cheap.
        next(self._bucket.objects(self._prefix + "check"), None)

    def intake(self, batch_id: str) -> Intake:
        return _BucketIntake(lambda n, file: self._bucket.upload(self._key(batch_id, n), file))

    @contextmanager
    def reading(self, batch_id: str, index: int) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(self._bucket.reading(self._key(batch_id, index)))
            except NotFoundError as error:
                raise StoreError(_MISSING) from error
            yield file

    def delete(self, batch_id: str, indexes: Sequence[int]) -> None:
        self._bucket.delete([self._key(batch_id, index) for index in indexes])

    def delete_batch(self, batch_id: str) -> None:
        self._bucket.delete([found.key for found in self._bucket.objects(self._prefix + batch_id)])

    def _key(self, batch_id: str, index: int) -> str:
        return f"{self._prefix}{batch_id}/{index}"
