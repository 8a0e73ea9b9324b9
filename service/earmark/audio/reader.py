"""A file as FFmpeg and the readers of headers see it."""

import io
from typing import BinaryIO

from earmark.errors import UnreadableFileError


class Reader:
    """It has no name, so that only the content decides the format.

    It keeps a position of its own, so several can be open on one file.
    A read that fails is a fault of the machine, and must not pass for damage in the file.
    `header` is shown in place of the file's first `replaced` bytes.
    """

    def __init__(self, file: BinaryIO, header: bytes = b"", replaced: int = 0) -> None:
        self._file = file
        self._seekable = file.seekable()
        self._header = header
        self._shift = len(header) - replaced
        self._position = 0

    def seekable(self) -> bool:
        return self._seekable

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset += self._position
        elif whence == io.SEEK_END:
            offset += self._file.seek(0, io.SEEK_END) + self._shift
        # The file refuses what no file can reach.
        self._file.seek(offset)
        self._position = offset
        return offset

    def read(self, size: int) -> bytes:
        data = self._header[self._position : self._position + size]
        try:
            if len(data) < size:
                if self._seekable:
                    self._file.seek(self._position + len(data) - self._shift)
                data += self._file.read(size - len(data))
        except OSError as error:
            raise UnreadableFileError(
                f"Reading the file failed: {error.strerror or error}. "
                "Check the disk or the network that holds it, and try again."
            ) from error
        self._position += len(data)
        return data

    def read_at(self, position: int, size: int) -> bytes:
        self._position = position
        return self.read(size)
