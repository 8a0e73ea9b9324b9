"""The options of a cut, the same over HTTP, on the command line and in Python."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Self

from pydantic import ConfigDict, Field

from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE
from earmark.errors import InvalidOptionError
from earmark.options import (
    MAX_SECONDS,
    CheckedModel,
    Options,
    PerLabel,
    TrackChoice,
)

_MOST_LABELS = 32


# Generated clients know it by this name, though it lists video and timelines too.
class AudioFormat(StrEnum):
    WAV = "wav"
    FLAC = "flac"
    AIFF = "aiff"
    MP3 = "mp3"
    M4A = "m4a"
    OPUS = "opus"
    OGG = "ogg"
    MKA = "mka"
    MP4 = "mp4"
    MKV = "mkv"
    MOV = "mov"
    OTIO = "otio"
    FCP7XML = "fcp7xml"

    @classmethod
    def _missing_(cls, value: object) -> "AudioFormat | None":
        return next((member for member in cls if member == str(value).strip(" .").lower()), None)


VIDEO_FORMATS = (AudioFormat.MP4, AudioFormat.MKV, AudioFormat.MOV)
TIMELINE_FORMATS = (AudioFormat.OTIO, AudioFormat.FCP7XML)


def _as_in_detect(name: str) -> Any:
    field = Options.model_fields[name]
    return Field(field.default, description=field.description)


class CutOptions(CheckedModel):
    model_config = ConfigDict(serialize_by_alias=True)

    keep: list[str] = Field([], max_length=_MOST_LABELS)
    """Keep only the sound with this label. Repeatable."""
    remove: list[str] = Field([], max_length=_MOST_LABELS)
    """Keep everything but the sound with this label. Repeatable."""
    split_at: list[str] = Field([], max_length=_MOST_LABELS)
    """Write one file for each part between the sounds with this label. Repeatable."""
    unless: list[str] = Field([], max_length=_MOST_LABELS)
    """Make an exception wherever this label is present too. Repeatable."""
    clips: bool = False
    """Write one file per segment, instead of joining them."""
    longest: int | None = Field(None, ge=1)
    """Use only this many segments: the longest."""
    lead: float = Field(0.0, ge=0, le=MAX_SECONDS)
    """Start each segment this many seconds earlier, so that a laugh comes with its joke."""
    format: AudioFormat | None = None
    """Audio as wav, flac, aiff, mp3, m4a, opus, ogg or mka; video as mp4, mkv or mov; or a
    timeline as otio or fcp7xml. Without it, the source's own audio format."""
    # Pydantic's models have a method of this name.
    stream_copy: bool = Field(False, alias="copy")
    """Cut a video at its key frames, without encoding it again."""
    sample_rate: int | None = Field(None, ge=MIN_SOURCE_RATE, le=MAX_SOURCE_RATE)
    """Convert the sound to this rate, in Hz."""
    mono: bool = False
    """Write the sound that was listened to as one channel."""
    manifest: bool = False
    """Write clips, and list them in manifest.jsonl. In a folder, a rerun resumes."""
    frame_rate: float | None = Field(None, ge=1, le=240)
    """A timeline's frames per second, like 29.97. Default: the source's own, or 24."""

    model: list[str] = _as_in_detect("model")
    threshold: list[str] = _as_in_detect("threshold")
    sustain: list[str] = _as_in_detect("sustain")
    min_duration: list[str] = _as_in_detect("min_duration")
    min_gap: list[str] = _as_in_detect("min_gap")
    pad: list[str] = _as_in_detect("pad")
    max_segment: list[str] = _as_in_detect("max_segment")
    start: float = _as_in_detect("start")
    end: float | None = _as_in_detect("end")
    track: TrackChoice | None = _as_in_detect("track")
    channel: int | None = _as_in_detect("channel")

    @classmethod
    def checked(cls, **values: object) -> Self:
        options = super().checked(**values)
        options.check()
        return options

    def check(self) -> None:
        """Whatever can be refused without the labels and the audio."""
        if sum(map(bool, (self.keep, self.remove, self.split_at))) != 1:
            raise InvalidOptionError(
                "Say what to cut with exactly one of the options keep, remove and split-at, "
                "as in: keep speech."
            )
        exceptions = {label.strip().casefold() for label in self.unless}
        for label in self.labels:
            if label.strip().casefold() in exceptions:
                raise InvalidOptionError(
                    f"{label!r:.80} cannot be its own exception. Give `unless` another label."
                )
        self._check_output()
        self.for_analysis()
        if self.end is not None and self.end <= self.start:
            raise InvalidOptionError(
                f"end={self.end:g} is not after start={self.start:g}. Choose a later end."
            )

    def _check_output(self) -> None:
        is_timeline = self.format in TIMELINE_FORMATS
        if is_timeline and (self.stream_copy or self.converts or self.manifest):
            raise InvalidOptionError(
                f"{self.format} is a timeline, which holds no sound of its own. Leave out the "
                "options copy, sample-rate, mono and manifest, or choose another format."
            )
        if self.stream_copy and self.format and self.format not in VIDEO_FORMATS:
            raise InvalidOptionError(
                f"The option copy cuts a video, and {self.format} holds none. "
                "Choose the format mp4, mkv or mov, or leave out copy."
            )
        if self.frame_rate and not is_timeline:
            raise InvalidOptionError(
                "The option frame-rate sets the rate of a timeline. "
                "Choose the format otio or fcp7xml, or leave it out."
            )

    @property
    def labels(self) -> list[str]:
        """Those that are kept, removed or split at."""
        return self.keep or self.remove or self.split_at

    @property
    def converts(self) -> bool:
        return self.mono or self.sample_rate is not None

    @property
    def as_clips(self) -> bool:
        return self.clips or self.manifest

    @property
    def joins(self) -> bool:
        return not (self.as_clips or self.split_at)

    @property
    def writes_several(self) -> bool:
        return not self.joins and self.format not in TIMELINE_FORMATS

    def limits_s(self, label: str | None) -> tuple[float, float]:
        """The shortest and the longest piece of a label, or of what has no label."""
        given = self.for_analysis()
        shortest_s = _number_for(label, given.min_duration, default=0)
        return shortest_s, _number_for(label, given.max_segment, default=math.inf)

    def for_analysis(self) -> Options:
        return Options.checked(**self.model_dump(include=set(Options.model_fields)))


def _number_for(label: str | None, numbers: Sequence[PerLabel], *, default: float) -> float:
    by_label = {n.label and n.label.strip().casefold(): n.value for n in numbers}
    return by_label.get(label and label.casefold(), by_label.get(None, default))
