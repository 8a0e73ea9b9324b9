"""The links of a chained Ogg, one at a time.

A radio stream begins a new link, with headers of its own, at every song. FFmpeg gives up where the
rate or the channels change, so each link is shown to it as a whole file.
"""

import re
from collections.abc import Callable

# RFC 3533: the capture pattern, version 0, the flag of a first page, and no position yet.
_FIRST_PAGE = b"OggS\0\2" + bytes(8)
_LATER_PAGE = re.compile(rb"OggS\0[\0\1\4\5]")


class Links:
    """A file that cannot seek, and ends where the next link begins. Other formats are one link."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._ready = b""
        self._unsure = b""
        # A link starts with one first page for each of its streams.
        self._past_first_pages = False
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
        self._past_first_pages = self._ended = False
        self._sort(self._unsure, at_end=False)
        return True

    def _sort(self, data: bytes, *, at_end: bool) -> None:
        """Part the bytes that surely belong to this link from those that may begin the next."""
        after = 0
        if not self._past_first_pages and (page := _LATER_PAGE.search(data)):
            self._past_first_pages, after = True, page.end()
        end = data.find(_FIRST_PAGE, after) if self._past_first_pages else -1
        self._ended = at_end or end >= 0
        if end < 0:
            end = data.rfind(b"O", -len(_FIRST_PAGE))
            if at_end or end < 0 or not _FIRST_PAGE.startswith(data[end:]):
                end = len(data)
        self._ready, self._unsure = data[:end], data[end:]
