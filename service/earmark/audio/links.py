"""A recording that FFmpeg can read only in stretches, each shown to it as a whole file."""

from abc import ABC, abstractmethod
from collections.abc import Callable


class Links(ABC):
    """A file that cannot seek, and ends where the next link begins."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._ready = b""
        self._unsure = b""
        self._ended = False

    def read(self, size: int) -> bytes:
        while not (self._ready or self._ended):
            more = self._read(size)
            self._sort(self._unsure + more, at_end=not more)
        data, self._ready = self._ready[:size], self._ready[size:]
        return data

    def advance(self) -> bool:
        """Go to the next link, if there is one."""
        while self.read(1 << 16):
            pass
        if not self._unsure:
            return False
        self._begin_link()
        self._sort(self._unsure, at_end=False)
        return True

    @abstractmethod
    def _begin_link(self) -> None: ...

    @abstractmethod
    def _own_bytes(self, data: bytes) -> tuple[int, bool]:
        """How many bytes surely belong to this link, and whether the next begins after them."""

    def _sort(self, data: bytes, *, at_end: bool) -> None:
        end, is_followed = self._own_bytes(data)
        self._ended = at_end or is_followed
        if at_end and not is_followed:
            end = len(data)
        self._ready, self._unsure = data[:end], data[end:]
