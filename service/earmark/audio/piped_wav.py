"""A WAV on a pipe, where the header was written before the sound's length was known."""

import struct
from collections.abc import Callable

from earmark.audio.chunks import begins_trailer

_MAX_HEADER_BYTES = 1 << 24
_UNKNOWN = b"\xff\xff\xff\xff"


class PipedWav:
    """Hides the claimed size from FFmpeg, and ends there only if a chunk or a tag follows."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._ended = False
        self._claimed_left: int | None = None
        self._ready = self._header()

    def read(self, size: int) -> bytes:
        if self._claimed_left == 0 and not self._ready:
            self._claimed_left, self._ready = None, read_fully(self._read, 9)
            if begins_trailer(self._ready):
                self._ready, self._ended = b"", True
        if self._ready or self._ended:
            data, self._ready = self._ready[:size], self._ready[size:]
            return data
        if self._claimed_left is None:
            return self._read(size)
        data = self._read(min(size, self._claimed_left))
        self._claimed_left -= len(data)
        return data

    def _header(self) -> bytes:
        header = bytearray(read_fully(self._read, 12))
        while len(start := read_fully(self._read, 8)) == 8:
            name, size = struct.unpack("<4sI", start)
            if name == b"data":
                self._claimed_left = size
                return bytes(header + name + _UNKNOWN)
            if len(header) + size > _MAX_HEADER_BYTES:
                break
            header += start + read_fully(self._read, size + size % 2)
        return bytes(header + start)


def read_fully(read: Callable[[int], bytes], size: int) -> bytes:
    """A pipe may give less than was asked for."""
    data = bytearray()
    while len(data) < size and (more := read(size - len(data))):
        data += more
    return bytes(data)
