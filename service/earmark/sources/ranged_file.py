"""A file without a descriptor, whose bytes are asked for as they are read."""

import errno
import io
import os
from abc import abstractmethod
from typing import Any


class RangedFile(io.RawIOBase):
    def __init__(self, size: int) -> None:
        self.size = size
        self._position = 0

    @abstractmethod
    def read_at(self, start: int, most: int) -> bytes:
        """At least one byte. It is never asked past the end."""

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
        wanted, count = min(len(buffer), self.size - self._position), 0
        while count < wanted:
            part = self.read_at(self._position + count, wanted - count)
            buffer[count : count + len(part)] = part
            count += len(part)
        self._position += count
        return count
