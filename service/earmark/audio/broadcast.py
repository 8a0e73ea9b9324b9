"""What a broadcast WAV says about itself, in its chunks `bext` (EBU Tech 3285) and `iXML`."""

import re
from dataclasses import dataclass
from datetime import date, time
from typing import BinaryIO, Self

from earmark.audio.chunks import Chunks

TIME_REFERENCE = slice(338, 346)
_DATE, _TIME = slice(320, 330), slice(330, 338)
# The standard allows any of several signs between the numbers.
_THREE_NUMBERS = re.compile(rb"(\d+)\D(\d\d)\D(\d\d)")


@dataclass(frozen=True)
class Broadcast:
    """The chunks' contents, as they are in the file. What is missing or malformed reads as None."""

    bext: bytes | None
    ixml: bytes | None

    @classmethod
    def of(cls, file: BinaryIO) -> Self:
        chunks = Chunks(file)
        bext = chunks.read(b"bext")
        whole = bext is not None and len(bext) >= TIME_REFERENCE.stop
        return cls(bext if whole else None, chunks.read(b"iXML"))

    @property
    def origination_date(self) -> date | None:
        try:
            return date(*numbers) if (numbers := self._numbers(_DATE)) else None
        except ValueError:
            return None

    @property
    def origination_time(self) -> time | None:
        """On the recorder's own clock, which names no zone."""
        try:
            return time(*numbers) if (numbers := self._numbers(_TIME)) else None
        except ValueError:
            return None

    @property
    def time_reference(self) -> int | None:
        """The first sample's number, counted from midnight. Writers without a clock put 0."""
        return int.from_bytes(self.bext[TIME_REFERENCE], "little") if self.bext else None

    @property
    def frame_rate(self) -> float | None:
        """That of the timecode which the recorder followed."""
        text = self.ixml_text("TIMECODE_RATE") or ""
        if match := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,6})?)(?:/([1-9][0-9]{0,5}))?", text):
            return float(match[1]) / int(match[2] or 1)
        return None

    @property
    def drop_frame(self) -> bool:
        return self.ixml_text("TIMECODE_FLAG") == "DF"

    def ixml_text(self, element: str) -> str | None:
        """A number or a flag. Recorders pad the chunk and leave `&` bare, which parsers refuse."""
        match = re.search(rb"<%b>([^<]{0,200})<" % element.encode(), self.ixml or b"")
        return match[1].decode(errors="replace").strip() if match else None

    def _numbers(self, field: slice) -> tuple[int, int, int] | None:
        match = _THREE_NUMBERS.fullmatch((self.bext or b"")[field])
        return (int(match[1]), int(match[2]), int(match[3])) if match else None
