"""A file without a descriptor, whose bytes are asked for as they are read."""

import errno
import io
import os
from collections.abc import Callable
from typing import Any


class RangedFile(io.RawIOBase):
    """`read_at(start, most)` gives at least one byte, and is never asked past the end."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self.read_at, self.size = read_at, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        most = min(len(buffer), self.size - self._position)
        part = self.read_at(self._position, most) if most > 0 else b""
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)
