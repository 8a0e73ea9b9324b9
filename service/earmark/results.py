"""What an analysis returns. The Python API, the HTTP reply and `--format json` share this shape."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

# Some recorders count on past midnight. A hundred hours is a field that was never set.
MAX_TIME_REFERENCE_S = 360_000
# The name of the marker that shows the time reference on a timeline.
RECORDING_START = "Start of the recording"

_Item = TypeVar("_Item")
# These are read from users too, and a million bad values must not become a million errors.
_List = Annotated[list[_Item], Field(fail_fast=True)]
_Mapping = Annotated[dict[str, _Item], Field(fail_fast=True)]


def _is_none(value: object) -> bool:
    return value is None


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Segment(_Value):
    """A stretch where one label is present. Times are seconds on the clock a player shows."""

    label: str
    start: float
    end: float
    confidence: float
    """The mean score over the segment, from 0 to 1."""


@dataclass(frozen=True)
class Opened:
    """In live audio: a segment has begun, and has lasted long enough to be kept."""

    label: str
    start: float


class AudioTrack(_Value):
    number: int
    """As the option `track` takes it."""
    analysed: bool
    language: str | None = None
    audio_description: bool = False
    """Whether it describes the picture for those who cannot see it."""


class AudioInfo(_Value):
    name: str
    duration: float
    """The seconds that were decoded and analysed, whatever the header claims."""
    sample_rate: int
    channels: int
    codec: str
    start: float = 0.0
    """Where the analysed range begins."""
    frame_rate: float | None = Field(None, ge=1, le=240, exclude_if=_is_none)
    """A video's frames per second, such as 29.97, or those of a broadcast WAV's timecode."""
    timecode: str | None = Field(
        None, pattern=r"^[0-9]{2}:[0-9]{2}:[0-9]{2}[:;][0-9]{2,3}$", exclude_if=_is_none
    )
    """A video's start timecode. A `;` before the frames means drop-frame."""
    time_reference: float | None = Field(None, gt=0, lt=MAX_TIME_REFERENCE_S, exclude_if=_is_none)
    """When a broadcast WAV starts, in seconds after midnight on its recorder's clock."""
    drop_frame: bool | None = Field(None, exclude_if=_is_none)
    """Whether that recorder counted drop-frame timecode, if it says so."""
    recorded_at: str | None = Field(None, max_length=40, exclude_if=_is_none)
    """When the file says that it began, in ISO 8601. A broadcast WAV names no offset."""
    tracks: _List[AudioTrack] | None = Field(None, exclude_if=_is_none)
    """The audio tracks, if the file has several."""


class Timing(_Value):
    decode_ms: float
    features_ms: float
    total_ms: float
    """The whole analysis, without upload or waiting."""


class ModelTiming(_Value):
    inference_ms: float
    segmentation_ms: float
    times_real_time: float
    """The duration over the time of the features, this model's inference and its segmentation."""


class Scores(_Value):
    """Unsmoothed scores. Value `i` covers `start + i * hop` to `start + (i + 1) * hop`."""

    start: float
    hop: float
    values: _Mapping[_List[float]]


class ModelResult(_Value):
    model: str
    segments: _List[Segment]
    """Sorted by start. Those of one label never overlap."""
    totals: _Mapping[float]
    """Seconds per label."""
    timing: ModelTiming
    scores: Scores | None = Field(None, exclude_if=_is_none)


class Peaks(_Value):
    """The waveform: the highest sample of every `hop` seconds, with the loudest at 1."""

    hop: float
    values: _List[float]


class Notice(_Value):
    """Something that was skipped or repaired."""

    code: str
    detail: str


class Analysis(_Value):
    audio: AudioInfo
    timing: Timing
    results: _List[ModelResult] = Field(min_length=1)
    """One per model, best first."""
    warnings: _List[Notice]
    bundle: str | None = Field(None, exclude_if=_is_none)
    """An id of the content of the bundle that was used. Other models or rules give another."""
    peaks: Peaks | None = Field(None, exclude_if=_is_none)

    @property
    def segments(self) -> list[Segment]:
        """The segments of the best model."""
        return self.results[0].segments
