"""What grows with a recording's length waits in a temporary file, which has no name on disk."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import TimedArray
from earmark.errors import DISK_FULL, DiskFullError, ProcessError

# Over half an hour of all that the archive keeps, so that most recordings never touch the disk.
_HELD_BYTES = 1 << 19
_PAGE_BYTES = 1 << 15
_PART_ROWS = 1 << 13


class Spool:
    """Numbered pieces of bytes. The first stay in memory. For one thread at a time.

    A pickled one leaves its file behind, and is given it again with `attach`.
    """

    def __init__(self, *, on_disk: bool = True) -> None:
        self._room = _HELD_BYTES if on_disk else math.inf
        self._pieces: list[bytes | tuple[int, int]] = []
        self._file: BinaryIO | None = None
        self.written = 0  # bytes

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_file": None}

    def attach(self, file: BinaryIO) -> None:
        """Keeps a descriptor of its own, for as long as it lives."""
        with _explained():
            self._file = open(os.dup(file.fileno()), "r+b", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes) -> int:
        self._room -= len(data)
        self._pieces.append(data if self._room >= 0 else self._write(data))
        return len(self._pieces) - 1

    def _write(self, data: bytes) -> tuple[int, int]:
        if not self._file:
            with temporary_file() as file:
                self.attach(file)
        assert self._file
        start, rest = self.written, memoryview(data)
        with _explained():
            self._file.seek(start)
            while rest:
                rest = rest[self._file.write(rest) :]
        self.written += len(data)
        return start, len(data)

    def read(self, number: int) -> bytes:
        if isinstance(piece := self._pieces[number], bytes):
            return piece
        assert self._file
        with _explained():
            self._file.seek(piece[0])
            return self._file.read(piece[1])


def temporary_file() -> BinaryIO:
    with _explained():
        return tempfile.TemporaryFile(buffering=0)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            raise DiskFullError(
                f"There is no room for a temporary file ({error.strerror}). An hour of audio needs "
                "a few megabytes. Free some space, or set TMPDIR to a folder on another disk."
            ) from error
        raise ProcessError(
            f"A temporary file cannot be used ({error.strerror}). Check the limit on open files, "
            "and set TMPDIR to a folder that has room and that this user may write to."
        ) from error


class SpooledRows:
    """An array of shape (rows, columns) that grows at its end."""

    def __init__(self, spool: Spool) -> None:
        self.length = 0
        self._spool = spool
        self._pages: list[int] = []
        self._rest = bytearray()
        self._dtype, self._width = "u1", 1

    def extend(self, rows: NDArray[Any]) -> None:
        self._dtype, self._width = rows.dtype.str, rows.shape[1]
        self.length += len(rows)
        self._rest += rows.tobytes()
        while len(self._rest) >= _PAGE_BYTES:
            self._pages.append(self._spool.add(bytes(self._rest[:_PAGE_BYTES])))
            del self._rest[:_PAGE_BYTES]

    def read(self, first: int, end: int) -> NDArray[Any]:
        """As the slice `first:end`, of which neither is negative."""
        size = self._width * np.dtype(self._dtype).itemsize
        (page, skip), count = divmod(first * size, _PAGE_BYTES), max(0, end - first) * size
        data, last = bytearray(), (end * size) // _PAGE_BYTES
        for number in self._pages[page : last + 1]:
            data += self._spool.read(number)
        if page <= len(self._pages) <= last:
            data += self._rest
        rows = np.frombuffer(memoryview(data)[skip : skip + count], self._dtype)
        return rows.reshape(-1, self._width)

    def parts(self, rows: int = _PART_ROWS) -> Iterator[NDArray[Any]]:
        return (self.read(first, first + rows) for first in range(0, self.length, rows))


class SpooledArray(SpooledRows):
    """Stands in for a `TimedArray`."""

    def __init__(self, spool: Spool, start: float, hop: float) -> None:
        super().__init__(spool)
        self.start, self.hop = start, hop

    @property
    def values(self) -> NDArray[np.integer[Any]]:
        """All of them, in memory."""
        return self.read(0, self.length)

    def rows(self, first: int, end: int) -> TimedArray:
        return TimedArray(round(self.start + first * self.hop, 6), self.hop, self.read(first, end))


Series = TimedArray | SpooledArray


def parts_of(array: Series, rows: int = _PART_ROWS) -> Iterator[TimedArray]:
    """At least one."""
    return (array.rows(first, first + rows) for first in range(0, max(1, array.length), rows))
