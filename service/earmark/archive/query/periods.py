"""Months, days, hours and dayparts, as stretches between instants."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import groupby

import numpy as np

from earmark.archive.schemas import DAYPARTS, Grouping
from earmark.arrays import Spans
from earmark.dates import DAY_MS, on_the_clock, readings
from earmark.errors import InvalidOptionError

_OTHER = "other"
_MINUTE_MS, _DAY_MINUTES = 60_000, 1440
_CLOCK = r"([0-9]{1,2})(?:[:.h]?([0-5][0-9]))?\s*(?:([ap])m|h)?"
_DAYPART = re.compile(
    rf"(?:(.{{1,64}}?)\s*(?:=|(?<![0-9]):|\s)\s*)??{_CLOCK}\s*(?:[-\N{{EN DASH}}]|to)\s*{_CLOCK}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Periods:
    bounds: Spans  # one more than there are names
    names: list[str]

    def at(self, instants: Spans) -> Spans:
        return np.searchsorted(self.bounds, instants, "right") - 1


def read_dayparts(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Their names in the order given, and the name of each minute of a day."""
    order, minutes = [], [_OTHER] * _DAY_MINUTES
    for text in map(str.strip, ",".join(texts or DAYPARTS).split(",")):
        match = _DAYPART.fullmatch(text) if len(text) < 200 else None
        start, end = (_minute(*match.groups()[n : n + 3]) if match else -1 for n in (1, 4))
        if not (match and 0 <= start < _DAY_MINUTES and 0 <= end <= _DAY_MINUTES):
            raise InvalidOptionError(
                f"daypart={text!r:.80} is not valid. Give a name and two times of day: "
                "breakfast=06:00-10:00."
            )
        order.append(name := match[1] or text)
        for minute in range(start, end if end > start else end + _DAY_MINUTES):
            if (other := minutes[minute % _DAY_MINUTES]) != _OTHER:
                raise InvalidOptionError(
                    f"The dayparts {other!r} and {name!r} overlap. End one where the next begins."
                )
            minutes[minute % _DAY_MINUTES] = name
    return list(dict.fromkeys([*order, _OTHER])), minutes


def _minute(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    return 60 * hours + int(minute or 0)


def midnight(instant: int, zone: str, *, days: int = 0) -> int:
    """The start of the instant's day, or of one so many days later."""
    return _start_of(on_the_clock(instant, zone).date() + timedelta(days), zone)


def periods_of(by: Grouping, zone: str, first: int, last: int, minutes: Sequence[str]) -> Periods:
    """From the day or month of one instant to that of another. `minutes` names the dayparts."""
    day, final = (on_the_clock(instant, zone).date() for instant in (first, last))
    day = day.replace(day=1) if by is Grouping.MONTH else day
    marks = [m for m in range(_DAY_MINUTES) if not m or minutes[m] != minutes[m - 1]]
    found: list[tuple[int, str]] = []
    start = _start_of(day, zone)
    while day <= final:
        following = (
            (day + timedelta(31)).replace(day=1) if by is Grouping.MONTH else day + timedelta(1)
        )
        end = _start_of(following, zone)
        if by is Grouping.HOUR:
            found += _within_day(start, end, zone, range(0, _DAY_MINUTES, 60), _hour_name)
        elif by is Grouping.DAYPART:
            found += _within_day(start, end, zone, marks, lambda t: minutes[60 * t.hour + t.minute])
        elif end > start:
            found.append((start, day.isoformat()[: 7 if by is Grouping.MONTH else 10]))
        day, start = following, end
    return Periods(np.array([*(at for at, _ in found), start]), [name for _, name in found])


def _start_of(day: date, zone: str) -> int:
    return readings(datetime.combine(day, time()), zone)[0]


def _hour_name(moment: datetime) -> str:
    """With the offset, since the clock can show an hour twice."""
    return moment.replace(minute=0).isoformat(timespec="minutes")


def _within_day(
    start: int, end: int, zone: str, marks: Sequence[int], name_of: Callable[[datetime], str]
) -> Iterator[tuple[int, str]]:
    """On a day on which the clock is set, every minute is asked."""
    minutes = marks if end - start == DAY_MS else range((end - start) // _MINUTE_MS)
    instants = (start + minute * _MINUTE_MS for minute in minutes)
    for name, own in groupby(instants, lambda instant: name_of(on_the_clock(instant, zone))):
        yield next(own), name
