"""The links of a chained Ogg.

A radio stream begins a new link, with headers of its own, at every song. FFmpeg gives up where the
rate or the channels change.
"""

import re

from earmark.audio.links import Links

# RFC 3533: the capture pattern, version 0, the flag of a first page, and no position yet.
_FIRST_PAGE = b"OggS\0\2" + bytes(8)
_LATER_PAGE = re.compile(rb"OggS\0[\0\1\4\5]")


class OggLinks(Links):
    """Other formats are one link."""

    # A link starts with one first page for each of its streams.
    _past_first_pages = False

    def _begin_link(self) -> None:
        self._past_first_pages = False

    def _own_bytes(self, data: bytes) -> tuple[int, bool]:
        after = 0
        if not self._past_first_pages and (page := _LATER_PAGE.search(data)):
            self._past_first_pages, after = True, page.end()
        if self._past_first_pages and (end := data.find(_FIRST_PAGE, after)) >= 0:
            return end, True
        end = data.rfind(b"O", -len(_FIRST_PAGE))
        return end if end >= 0 and _FIRST_PAGE.startswith(data[end:]) else len(data), False
