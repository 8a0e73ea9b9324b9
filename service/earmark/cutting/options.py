"""The options of a cut, the same over HTTP, on the command line and in Python."""

from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from earmark.errors import InvalidOptionError
from earmark.options import Options, TrackChoice, describe_errors

_MOST_LABELS = 32


class AudioFormat(StrEnum):
    WAV = "wav"
    FLAC = "flac"
    AIFF = "aiff"
    MP3 = "mp3"
    M4A = "m4a"
    OPUS = "opus"
    OGG = "ogg"

    @classmethod
    def _missing_(cls, value: object) -> "AudioFormat | None":
        return next((member for member in cls if member == str(value).strip(" .").lower()), None)


def _as_in_detect(name: str) -> Any:
    field = Options.model_fields[name]
    return Field(field.default, description=field.description)


class CutOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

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
    format: AudioFormat | None = None
    """The audio format to write. Without it, the source's own."""

    model: list[str] = _as_in_detect("model")
    threshold: list[str] = _as_in_detect("threshold")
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
        """A value of None stands for the default."""
        try:
            options = cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            raise InvalidOptionError(describe_errors(error.errors())) from error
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
        self.for_analysis()
        if self.end is not None and self.end <= self.start:
            raise InvalidOptionError(
                f"end={self.end:g} is not after start={self.start:g}. Choose a later end."
            )

    @property
    def labels(self) -> list[str]:
        """Those that are kept, removed or split at."""
        return self.keep or self.remove or self.split_at

    @property
    def writes_several(self) -> bool:
        return self.clips or bool(self.split_at)

    def for_analysis(self) -> Options:
        return Options.checked(**self.model_dump(include=set(Options.model_fields)))
