"""When a recording began, and of which feed it is part."""

import json
import os
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from earmark.dates import YEARS, TimeText, ZoneName, machine_zone, read_time, readings, zone_named
from earmark.sources.path_times import (
    PathTime,
    checked_pattern,
    plain_time,
    series_of,
    time_by_pattern,
)

_NAMELESS = "(uploads)"


class StartedFrom(StrEnum):
    GIVEN = "given"
    CLOCK = "clock"
    PATH = "path"
    BWF = "bwf"
    CONTAINER = "container"


def _to_the_minute(typed: str) -> str:
    """In ISO 8601, so that `yesterday 18:00` stays the day that was meant."""
    found = read_time(typed, machine_zone())
    if not found.has_time:
        raise ValueError("Add the time of day, as in 2025-11-30 23:00")
    return found.start.isoformat()


StartText = Annotated[TimeText, AfterValidator(_to_the_minute)]
_Pattern = Annotated[str, Field(max_length=200), AfterValidator(checked_pattern)]


class ClockOptions(BaseModel):
    """The same for an index and a batch."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    clock: _Pattern | None = None
    """A strptime pattern for the start in a file's path: `%d-%m-%Y_%H%M`."""
    timezone: ZoneName | None = None
    """Where the clock stood: `Europe/Berlin`, or `+01:00`. Default: the machine's zone."""
    feed: str | None = Field(None, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
    """Make these files one feed of this name, whatever their own names are."""


@dataclass(frozen=True)
class Start:
    """Of a file's first sample."""

    earliest: int
    latest: int  # another instant, if the clock showed that time twice
    zone: str
    started_from: StartedFrom
    series: str


def start_of(
    path: str,
    *,
    clock: str | None = None,
    timezone: str | None = None,
    started_at: str | None = None,
    recorded_at: str | None = None,
) -> Start | None:
    """`recorded_at` is what the file's header says."""
    path, zone = path.replace(os.sep, "/"), timezone or machine_zone()
    by_pattern = time_by_pattern(path, clock, zone) if clock else None
    in_path = by_pattern or plain_time(path, zone)
    if started_at:
        found, origin = datetime.fromisoformat(started_at), StartedFrom.GIVEN
        offset = found.utcoffset()
        if not timezone and offset not in (None, found.astimezone(zone_named(zone)).utcoffset()):
            zone = found.isoformat()[-6:]
    elif in_path:
        found, origin = in_path.moment, StartedFrom.CLOCK if by_pattern else StartedFrom.PATH
    elif recorded_at and (found := datetime.fromisoformat(recorded_at)).year in YEARS:
        origin = StartedFrom.CONTAINER if found.tzinfo else StartedFrom.BWF
    else:
        return None
    in_path = in_path or PathTime(found, ())
    series = series_of(path, in_path.moment, in_path.spans)
    return Start(*readings(found, zone), zone, origin, series)


def start_columns(
    path: str, offset_ms: int, part: str, *, feed: str | None = None, **given: str | None
) -> dict[str, object]:
    """As the store holds it, for a range that begins `offset_ms` into the file.

    `part` names a track or channel, as JSON. Each is a feed of its own.
    """
    if not (start := start_of(path, **given)):
        return dict.fromkeys(("started_ms", "started_from", "zone", "feed", "doubled"))
    heard = [f" {k} {v}" for k, v in json.loads(part or "{}").items() if k in ("track", "channel")]
    name = os.fsencode((feed or start.series or _NAMELESS) + "".join(heard))
    return {
        "started_ms": start.earliest + offset_ms,
        "started_from": start.started_from.value,
        "zone": start.zone,
        "feed": name,
        "doubled": name if start.latest != start.earliest else None,
    }
