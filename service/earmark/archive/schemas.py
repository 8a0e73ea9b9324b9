"""What users ask of the archive and what it answers, over HTTP, in Python and in commands."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, BinaryIO, Literal, NotRequired, TypeVar, overload

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    with_config,
)
from pydantic_core import to_json
from typing_extensions import TypedDict

from earmark.dates import TimeText
from earmark.library.analysis import Analysis
from earmark.options import MAX_SECONDS, SILENCE, CheckedModel, TrackChoice
from earmark.results import Segment
from earmark.sources.starts import StartedFrom

Row = TypeVar("Row")
SKIPPED = "skipped as not audio"
SHORT_ID = 12  # the characters of an id that tables show
UNDATED, UNLABELLED = "undated", "unlabelled"
SETTLE_S = 10.0  # a watched file is finished once it has not grown for so long
DAYPARTS = ("overnight=0-6", "morning=6-10", "midday=10-15", "afternoon=15-19", "evening=19-24")


def clock_text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


ClockTime = Annotated[
    datetime,
    PlainSerializer(clock_text, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]


def _as_texts(given: object) -> object:
    """Python may also give one text, or amounts by label."""
    if isinstance(given, Mapping):
        return [f"{x}:{n:.9f}" if isinstance(n, float) else f"{x}:{n}" for x, n in given.items()]
    return [given] if isinstance(given, str) else given


Texts = Annotated[list[str], Field(max_length=20), BeforeValidator(_as_texts)]


class Filters(CheckedModel):
    min: Texts = Field([])
    """At least this much of a label: seconds as `applause:10`, or a share as `music:30%`."""
    max: Texts = Field([])
    """At most this much of a label. Both bounds include their value, and are repeatable."""
    name: str | None = Field(None, max_length=255)
    """A pattern for the name or its last parts, in any letter case: `*gala*`, `2024/*.mp3`."""
    text: str | None = Field(None, max_length=255)
    """Plain text that the name holds, in any letter case."""
    corrected: bool | None = None
    """Only recordings with corrections, or only those without."""
    since: TimeText | None = None
    """Only what was on air from then on: `2025-11-30 23:00`, `30 Nov`, `yesterday`."""
    until: TimeText | None = None
    """Only what was on air before then. A date without a time includes its day."""
    feed: str | None = Field(None, max_length=4096)
    """Only this feed: its name, or what follows one of that name's slashes."""


class Search(Filters):
    sort: str = Field("name", max_length=255)
    """`name`, `time` on air, or with the largest first
    `date`, `duration`, a label, or its share as `music%`."""
    reverse: bool = False
    """Turn the order round."""


class LengthFilters(Filters):
    min_length: float = Field(0, ge=0, le=MAX_SECONDS)
    """Leave out segments or hits that are shorter than this many seconds."""
    max_length: float | None = Field(None, ge=0.001, le=MAX_SECONDS)
    """Leave out those that are longer than this many seconds."""

    @field_validator("max_length")
    @classmethod
    def _leaves_room(cls, most: float | None, info: ValidationInfo) -> float | None:
        if most is not None and most < (least := info.data.get("min_length", 0)):
            raise ValueError(f"It should be at least min_length, which is {least:g}")
        return most

    @property
    def lengths_ms(self) -> tuple[int, int | None]:
        most_ms = None if self.max_length is None else round(1000 * self.max_length)
        return max(1, round(1000 * self.min_length)), most_ms

    def allows(self, length_ms: int) -> bool:
        least_ms, most_ms = self.lengths_ms
        return least_ms <= length_ms <= (most_ms or length_ms)


class MomentSearch(LengthFilters):
    label: Texts = Field([])
    """The labels of the segments. Default: those that `min` names, or else all but
    silence and the named sounds. `all` stands for every one. Repeatable."""
    sort: Literal["length", "time"] = "length"
    """`time` gives the cue sheet, in which a segment that crosses files is one."""


class Page(Sequence[Row]):
    """The rows that were found. If there are more, pass `next_cursor` as `cursor` for them."""

    def __init__(
        self,
        rows: Any,
        next_cursor: str | None,
        *,
        labels: Sequence[str] = (),
        sounds: Sequence[str] = (),
        unsearched: int = 0,
        make: Callable[[Any], Row] = lambda row: row,
    ) -> None:
        self.next_cursor = next_cursor
        self.labels = list(labels)  # these three are as in `RecordingPage`
        self.sounds = list(sounds)
        self.unsearched = unsearched
        self._rows = rows
        self._make = make  # on demand, since there may be millions

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, place: int) -> Row: ...

    @overload
    def __getitem__(self, place: slice) -> "Page[Row]": ...

    def __getitem__(self, place: int | slice) -> "Row | Page[Row]":
        if isinstance(place, slice):
            part = copy(self)
            part._rows, part.next_cursor = self._rows[place], None
            return part
        return self._make(self._rows[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class _Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Recording(_Schema):
    id: str
    name: str
    """Its path within the folder that was indexed, or an upload's name. No other has it."""
    source: str | None
    """Its whole path or S3 URL. Null for an upload, whose audio is not kept."""
    duration: float
    totals: dict[str, float]
    """Seconds per label, with the corrections. Of the named sounds, it has those that a search
    names, and those that a person has corrected."""
    date: datetime
    """When the file was last modified, or when the upload was analysed."""
    corrected: bool
    bundle: str
    """The id of the bundle that analysed it."""
    started_at: ClockTime | None = None
    """When it began, with its zone's offset. Null if that is not known."""
    started_from: StartedFrom | None = None
    """What told that: the user, the `clock` pattern, the path, a broadcast WAV or the container."""
    feed: str | None = None
    """The name that the files of one logger share."""


class RecordingPage(_Schema):
    recordings: list[Recording]
    labels: list[str]
    """The labels of the recordings' totals. A search may name them."""
    sounds: list[str] = []
    """The named sounds that a search may name too."""
    unsearched: int = 0
    """How many recordings were not analysed for a named sound that the search names, so that
    nothing is known of it there. `earmark index` analyses them again."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class StoredAnalysis(Analysis):
    recording: Recording
    thresholds: dict[str, float]
    """Those that gave the model's own segments."""
    sustains: dict[str, float] = Field(default_factory=dict)
    """The second, lower threshold of the labels that have one."""
    etag: str = Field("", exclude=True)  # changes with every correction and analysis
    sounds: list[str] = Field([], exclude=True)  # the named ones that it was analysed for

    @property
    def id(self) -> str:
        return self.recording.id


class RevisionKind(StrEnum):
    CORRECTED = "corrected"
    CONFIRMED = "confirmed"
    REVERTED = "reverted"
    RESTORED = "restored"


class Revision(_Schema):
    """One save of a recording's corrections."""

    id: str
    recording: str
    """The id of the recording that has it or last had it, which may be gone."""
    name: str
    """The name under which it was saved. Empty for what Earmark 0.2 had set aside."""
    saved_at: datetime | None
    """Null for what Earmark 0.2 saved."""
    kind: RevisionKind
    """`confirmed` says that all was right as it was, and `reverted` went back to the model."""
    totals: dict[str, float]
    applied: bool
    """Whether it is in force, wholly or in part."""
    set_aside: list[tuple[float, float]]
    """The stretches whose sound is gone, on the clock of the file as it was."""
    segments: list[Segment] | None
    """Those of these stretches, in a list of detached corrections."""


class RevisionPage(_Schema):
    revisions: list[Revision]
    """Newest first."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class Moment(_Schema):
    """A segment of a stored recording. In a cue sheet, it may run on past that one's end."""

    id: str
    """The recording's."""
    name: str
    source: str | None
    label: str
    start: float
    end: float
    duration: float
    confidence: float
    started_at: ClockTime | None = None
    """On the wall clock, with the zone's offset. Null if the recording's start is not known."""
    ended_at: ClockTime | None = None
    feed: str | None = None


class MomentPage(_Schema):
    moments: list[Moment]
    """Longest first, or by time."""
    unsearched: int = 0
    """How many recordings were not analysed for a named sound that the search names."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class Grouping(StrEnum):
    RECORDING = "recording"
    FOLDER = "folder"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"
    DAYPART = "daypart"


class ReportSearch(Filters):
    by: Grouping = Grouping.RECORDING
    """What each row sums."""
    label: Texts = Field([])
    """A named sound to sum beside the usual labels, or `all`. Repeatable."""
    daypart: Texts = Field([])
    """A part of the day, in place of the usual five: `breakfast=06:00-10:00`. Repeatable."""
    file_date: bool = False
    """By month: go by each file's modification date in UTC, and not by its time on air."""


# Plain dictionaries, since making a model of each of 100,000 rows would take a second.
@with_config(_Schema.model_config)
class ReportRow(TypedDict):
    """All times are seconds."""

    group: str
    """A recording's name, a folder's path, 2025-11, 2025-11-30, 2025-11-30T23:00+01:00, a
    daypart's name, or `undated`."""
    id: str | None
    """The recording's, in a report by recording."""
    feed: str | None
    """In a report by day, hour or daypart."""
    recordings: int
    duration: float
    totals: dict[str, float]
    music_alone: float
    music_under_speech: float
    unlabelled: float
    """With no label at all, not even silence."""
    uncovered: float
    """What no file covers, in a report by time."""
    shares: dict[str, float]
    """Of `duration`, from 0 to 1: each label's, and that of `unlabelled`."""


@with_config(_Schema.model_config)
class Report(TypedDict):
    by: Grouping
    labels: list[str]
    rows: list[ReportRow]
    total: ReportRow
    unsearched: NotRequired[int]
    """How many recordings were not analysed for a named sound of the report, if any."""


def report_json(report: Report) -> bytes:
    return to_json(report) + b"\n"


def report_table(report: Report) -> Iterator[Sequence[str | float]]:
    """A header and the rows, for CSV. The total is left out, so that a column can be summed."""
    by = report["by"]
    shares = [f"{name}_share" for name in report["total"]["shares"]]
    count = "id" if by is Grouping.RECORDING else "recordings"
    yield [by.value, count, *(name for name, _ in times_of(report["total"])), "feed", *shares]
    for row in report["rows"]:
        yield [
            row["group"],
            row["id"] or row["recordings"],
            *(seconds for _, seconds in times_of(row)),
            row["feed"] or "",
            *row["shares"].values(),
        ]


def times_of(row: ReportRow) -> list[tuple[str, float]]:
    """With the names of their columns."""
    totals = row["totals"].items()
    return [
        ("duration", row["duration"]),
        *(own for own in totals if own[0] != SILENCE),
        ("music_alone", row["music_alone"]),
        ("music_under_speech", row["music_under_speech"]),
        *(own for own in totals if own[0] == SILENCE),
        (UNLABELLED, row["unlabelled"]),
        ("uncovered", row["uncovered"]),
    ]


@dataclass(frozen=True)
class SourceAudio:
    """A recording's file, and what of it was analysed."""

    file: BinaryIO
    start: float
    end: float
    track: TrackChoice | None
    channel: int | None
    reaches_end: bool


class Change(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    REANALYSED = "analysed again"
    MOVED = "moved"
    NONE = "unchanged"


@dataclass(frozen=True)
class Kept:
    id: str
    change: Change
    set_aside: bool = False  # corrections that lay at its place have lost their sound
    replaced: str | None = None  # the id of a recording whose file was overwritten by a move


@dataclass
class Summary:
    """What an index has done."""

    counts: Counter[str] = field(default_factory=Counter)  # of files, by what became of them
    remarks: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # the reasons, by location

    def add_failure(self, location: str, reason: str | None) -> None:
        if reason is None:
            self.counts[SKIPPED] += 1
        else:
            self.failures[location] = reason
