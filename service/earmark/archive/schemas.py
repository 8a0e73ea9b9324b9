"""What users ask of the archive and what it answers, over HTTP, in Python and in commands."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from earmark.errors import InvalidOptionError
from earmark.options import MAX_SECONDS, describe_errors
from earmark.results import Analysis

_Texts = Annotated[list[str], Field(max_length=20)]
SKIPPED = "skipped as not audio"


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    min: _Texts = []
    """At least this much of a label: seconds as `applause:10`, or a share as `music:30%`."""
    max: _Texts = []
    """At most this much of a label. Both bounds include their value, and are repeatable."""
    name: str | None = Field(None, max_length=255)
    """A pattern for the name or its last parts, in any letter case: `*gala*`, `2024/*.mp3`."""
    corrected: bool | None = None
    """Only recordings with corrections, or only those without."""

    @classmethod
    def checked(cls, **values: object) -> Self:
        """A value of None stands for the default."""
        try:
            return cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            raise InvalidOptionError(describe_errors(error.errors())) from error


class Search(Filters):
    sort: str = Field("name", max_length=255)
    """`name`, or with the largest first `date`, `duration`, a label, or its share as `music%`."""
    reverse: bool = False
    """Turn the order round."""


class MomentSearch(Filters):
    label: _Texts = []
    """The labels of the moments. Default: those that `min` names, or else all. Repeatable."""
    min_length: float = Field(0, ge=0, le=MAX_SECONDS)
    """Leave out moments that are shorter than this many seconds."""


class _Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Recording(_Schema):
    id: str
    name: str
    """Its path within the folder that was indexed, or the name of the upload."""
    source: str | None
    """Its whole path or S3 URL. Null for an upload, whose audio is not kept."""
    duration: float
    totals: dict[str, float]
    """Seconds per label, with the corrections."""
    date: datetime
    """When the file was last modified, or when the upload was analysed."""
    corrected: bool
    bundle: str
    """The id of the bundle that analysed it."""


class RecordingPage(_Schema):
    recordings: list[Recording]
    labels: list[str]
    """The labels that a search may name."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class StoredAnalysis(Analysis):
    recording: Recording
    thresholds: dict[str, float]
    """Those that gave the model's own segments."""


class Moment(_Schema):
    """A segment of a stored recording."""

    id: str
    """The recording's."""
    name: str
    source: str | None
    label: str
    start: float
    end: float
    duration: float
    confidence: float


class MomentPage(_Schema):
    moments: list[Moment]
    """Longest first."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class Grouping(StrEnum):
    RECORDING = "recording"
    FOLDER = "folder"
    MONTH = "month"


# Plain dictionaries, since making a model of each of 100,000 rows would take a second.
@with_config(_Schema.model_config)
class ReportRow(TypedDict):
    """All times are seconds."""

    group: str
    """A recording's name, a folder's path, or a month such as 2026-03."""
    id: str | None
    """The recording's, in a report by recording."""
    recordings: int
    duration: float
    totals: dict[str, float]
    music_alone: float
    music_under_speech: float


class Report(TypedDict):
    by: Grouping
    labels: list[str]
    rows: list[ReportRow]
    total: ReportRow


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)  # of files, by what became of them
    remarks: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # the reasons, by location

    def add_failure(self, location: str, reason: str | None) -> None:
        if reason is None:
            self.counts[SKIPPED] += 1
        else:
            self.failures[location] = reason
