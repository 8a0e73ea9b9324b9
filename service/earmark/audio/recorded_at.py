"""When a file says that it was recorded, in ISO 8601."""

from contextlib import suppress
from datetime import datetime, time, timedelta

from av.container import InputContainer

from earmark.audio.broadcast import Broadcast

# An iPhone's export keeps the first, and sets the second to the time of the export.
_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
# A clock that was never set counts from 1904, 1970 or 1980, and Matroska's from 2001.
_YEARS = range(1981, 2200)
_UNSET = "2001-01-01T00:00:00+00:00"
_DAY_S = 86_400


def creation_time_of(container: InputContainer) -> str | None:
    """With its offset."""
    for tag in _TAGS:
        with suppress(ValueError):
            moment = datetime.fromisoformat(container.metadata.get(tag, ""))
            if moment.tzinfo and moment.year in _YEARS and moment.isoformat() != _UNSET:
                return moment.isoformat()
    return None


def origination_of(broadcast: Broadcast, time_reference_s: float | None) -> str | None:
    """Without an offset. The time reference is exact, but writers without a clock leave it at 0."""
    day, clock = broadcast.origination_date, broadcast.origination_time
    if not day or day.year not in _YEARS:
        return None
    if time_reference_s:
        midnight = datetime.combine(day, time())
        return (midnight + timedelta(seconds=time_reference_s % _DAY_S)).isoformat()
    return datetime.combine(day, clock).isoformat() if clock else None
