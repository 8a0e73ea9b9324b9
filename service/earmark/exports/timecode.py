"""SMPTE timecode: seconds to a video's frames, and frames to `HH:MM:SS:FF`.

Drop-frame timecode keeps 29.97 and 59.94 frames per second in step with the clock. It skips the
first two (or four) frame numbers of every minute, except for every tenth minute.
"""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from earmark.errors import InvalidOptionError
from earmark.exports.text import TWO_DIGITS
from earmark.options import describe_errors
from earmark.results import Analysis, AudioInfo

# That of a new project in DaVinci Resolve.
DEFAULT_FRAME_RATE = 24.0
_NTSC_BASES = (24, 30, 48, 60, 120, 240)
_NTSC_SLOWDOWN = 1000 / 1001
_TYPED = re.compile(r"([0-9]{1,2})[:;]([0-9]{2})[:;]([0-9]{2})([:;.])([0-9]{2,3})")


@dataclass(frozen=True)
class FrameClock:
    """Counts frames from the recording's start, and names them from its start timecode on."""

    base: int  # the frame numbers in a second: 30 for 29.97
    ntsc: bool
    drop_frame: bool
    first_frame: int  # the start timecode, in frames since 00:00:00:00

    @classmethod
    def of(cls, audio: AudioInfo) -> Self:
        rate = audio.frame_rate or DEFAULT_FRAME_RATE
        base = round(rate)
        ntsc = base in _NTSC_BASES and abs(rate - base * _NTSC_SLOWDOWN) < abs(rate - base)
        can_drop = ntsc and base in (30, 60)
        if audio.timecode is None:
            frames_s = base * (_NTSC_SLOWDOWN if ntsc else 1)
            # A recorder rounds the start of a frame to a sample.
            first = int((audio.time_reference or 0) * frames_s + 0.01)
            return cls(base, ntsc, can_drop and bool(audio.drop_frame), first)
        text = audio.timecode
        drop_frame = can_drop and ";" in text
        hours, minutes, seconds, frames = map(int, re.split("[:;]", text))
        minutes += 60 * hours
        skipped = base // 15 * (minutes - minutes // 10) if drop_frame else 0
        return cls(base, ntsc, drop_frame, (60 * minutes + seconds) * base + frames - skipped)

    def frame_at(self, seconds: float) -> int:
        return round(seconds * self.base * (_NTSC_SLOWDOWN if self.ntsc else 1))

    def timecode(self, frame: int) -> str:
        """After 23:59:59 it starts again, as a clock does."""
        number = self.first_frame + frame
        if self.drop_frame:
            skip = self.base // 15
            tens, rest = divmod(number, 600 * self.base - 9 * skip)
            number += skip * (9 * tens + max(0, rest - skip) // (60 * self.base - skip))
        seconds, frames = divmod(number, self.base)
        return (
            f"{TWO_DIGITS[seconds // 3600 % 24]}:{TWO_DIGITS[seconds // 60 % 60]}:"
            f"{TWO_DIGITS[seconds % 60]}{';' if self.drop_frame else ':'}{TWO_DIGITS[frames]}"
        )


class TimecodeOptions(BaseModel):
    """The editor's timeline, where it differs from the recording or the recording is no video."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    frame_rate: float | None = Field(None, ge=1, le=240)
    """Frames per second for `edl` and `fcp7xml`, like 29.97. Default: the file's own, or 24."""
    timecode: str | None = Field(None, max_length=20)
    """The start timecode for `edl` and `fcp7xml`: 01:00:00:00, or 01:00:00;00 for drop-frame."""

    @classmethod
    def checked(cls, **values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidOptionError(describe_errors(error.errors())) from error

    @field_validator("timecode")
    @classmethod
    def _spelt_out(cls, text: str | None) -> str | None:
        if text is None:
            return None
        if not (match := _TYPED.fullmatch(text.strip())):
            raise ValueError("Write it as 01:00:00:00, or as 01:00:00;00 for drop-frame")
        hours, minutes, seconds, mark, frames = match.groups()
        return f"{hours:0>2}:{minutes}:{seconds}{':' if mark == ':' else ';'}{int(frames):02}"

    def applied_to(self, analysis: Analysis) -> Analysis:
        given = self.model_dump(include=set(TimecodeOptions.model_fields), exclude_none=True)
        if self.timecode:
            given |= {"time_reference": None, "drop_frame": None}
        audio = analysis.audio.model_copy(update=given)
        if self.timecode and FrameClock.of(audio).timecode(0) != self.timecode:
            rate = audio.frame_rate or DEFAULT_FRAME_RATE
            raise InvalidOptionError(
                f"The timecode {self.timecode} does not exist at {rate:g} frames per second. "
                "Correct it, or set frame_rate. Drop-frame (;) needs 29.97 or 59.94, and skips "
                "the first frame numbers of most minutes."
            )
        return analysis.model_copy(update={"audio": audio})
