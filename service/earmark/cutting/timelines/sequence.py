"""An editor's sequence, whatever file format it is written in. All times count frames."""

from dataclasses import dataclass
from fractions import Fraction

from earmark.exports.timecode import FrameClock


@dataclass(frozen=True)
class Clip:
    name: str
    start: int  # from the source's first frame
    end: int


@dataclass(frozen=True)
class AudioTrack:
    channels: int
    rate: int


@dataclass(frozen=True)
class Frame:
    width: int
    height: int
    pixel_aspect: Fraction
    is_on_its_side: bool


@dataclass(frozen=True)
class Media:
    name: str
    url: str
    length: int
    frame: Frame | None
    tracks: list[AudioTrack]


@dataclass(frozen=True)
class Sequence:
    """The clips follow each other without a gap, on every track of the media."""

    name: str
    clock: FrameClock  # the source's, and the sequence's own
    media: Media
    clips: list[Clip]

    @property
    def frame_rate(self) -> float:
        return self.clock.base * 1000 / 1001 if self.clock.ntsc else float(self.clock.base)
