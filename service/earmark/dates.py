"""Time on the wall: zones, and dates as people type them.

An instant is a whole number of milliseconds since 1970, so that sums are exact.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

YEARS = range(1900, 2200)
HOUR_MS, DAY_MS = 3_600_000, 86_400_000
_EPOCH = datetime.fromtimestamp(0, UTC)
_MS = timedelta(milliseconds=1)
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-]?)([01]?[0-9])(?::?([0-5][0-9]))?", re.IGNORECASE)
_AGO = re.compile(r"([0-9]{1,4}) ?(m|mins?|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_WORD = re.compile(rf"(?:last )?(today|yesterday|{'|'.join(_WEEKDAYS)})(?:,? (?:at )?(.+))?")
_FIELDS = ("year", "month", "day", "hour")
_HOW = "Write it as 2025-11-30, 2025-11-30 23:00, 30 Nov 2025, yesterday or 2 hours ago"


def to_instant(moment: datetime) -> int:
    return round((moment - _EPOCH) / _MS)


def on_the_clock(instant: int, zone: str) -> datetime:
    """With a fixed offset, since Python compares and subtracts times of one zone without theirs."""
    moment = (_EPOCH + instant * _MS).astimezone(zone_named(zone))
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()), fold=0)


def readings(moment: datetime, zone: str) -> tuple[int, int]:
    """The first and the last instant that it can mean. They differ in an hour that is doubled.

    In an hour that is skipped, the clock had not been put forward yet.
    """
    own = moment.tzinfo or zone_named(zone)
    first, last = (to_instant(moment.replace(tzinfo=own, fold=fold)) for fold in (0, 1))
    return first, max(first, last)


@lru_cache(1000)
def zone_named(name: str) -> tzinfo:
    """Of a name that `zone_name` gave."""
    if name[0] in "+-":
        return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
    return ZoneInfo(name)


def zone_name(typed: str) -> str:
    """`Europe/Berlin`, or a fixed offset as `+01:00`."""
    text = typed.strip()
    if offset := _OFFSET.fullmatch(text):  # in a URL, a plus turns into a space
        return f"{offset[1] or '+'}{int(offset[2]):02}:{offset[3] or '00'}"
    known, key = _zones(), text.casefold().replace(" ", "_")
    if key in known:
        return known[key]
    cities = {name.rpartition("/")[2]: own for name, own in sorted(known.items())}
    close = get_close_matches(key.rpartition("/")[2], cities, n=1)
    example = cities[close[0]] if close else "Europe/Berlin"
    raise ValueError(f"Give a zone such as {example}, or a fixed offset such as +01:00")


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime"}}


@cache
def machine_zone() -> str:
    import tzlocal

    with suppress(LookupError, ValueError):  # a zone without a name, as TZ=UTC0 sets
        if name := tzlocal.get_localzone_name():
            return ZoneInfo(name).key
    return datetime.now().astimezone().isoformat()[-6:]


@dataclass(frozen=True)
class Typed:
    """A date stands for its whole day, and a month or a year for all of it."""

    start: datetime
    end: datetime
    has_time: bool = False


def read_time(typed: str, zone: str = "UTC") -> Typed:
    """Without an offset, unless one was typed. `zone` says which day is today."""
    now, text = datetime.now(zone_named(zone)), " ".join(typed.lower().split())
    if (ago := _AGO.fullmatch(text)) or text == "now":
        moment = now.astimezone(UTC) - timedelta(**{_UNITS[ago[2][0]]: int(ago[1])} if ago else {})
        return Typed(moment, moment, has_time=True)
    if (word := _DAY_WORD.fullmatch(text)) and not re.search("[a-z]{3}|[0-9]{4}", word[2] or ""):
        back = int(word[1] == "yesterday")
        if word[1] in _WEEKDAYS:
            back = (now.weekday() - _WEEKDAYS.index(word[1]) - 1) % 7 + 1
        text = f"{now.date() - timedelta(back)} {word[2] or ''}"
    return _parsed(text.upper(), now.date())


def _parsed(text: str, today: date) -> Typed:
    from dateutil.parser import parse
    from dateutil.relativedelta import relativedelta

    text = re.sub(r"(T[0-9:.]+) ([0-9]{2}:?[0-9]{2})$", r"\1+\2", text)  # a URL's plus
    text = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil would turn the sign round
    text = re.sub(r"(?<=[0-9])[_T ]([0-9]{2})-([0-9]{2})-([0-9]{2})$", r" \1:\2:\3", text)
    text, midnights = re.subn(r"(?<=[T ])24:00(:00)?(?![:0-9])", "00:00", text)
    year_first = bool(re.match("[0-9]{4}", text))

    def read(default: datetime, *, day_first: bool) -> datetime:
        try:
            return parse(
                text, default=default, dayfirst=day_first and not year_first, tzinfos=_offset
            )
        except (ValueError, ArithmeticError) as error:
            raise ValueError(_HOW) from error

    # What two defaults leave alike was typed.
    moment, other = (read(datetime(y, m, m, m), day_first=True) for y, m in ((2000, 1), (2004, 3)))
    given = [name for name in _FIELDS if getattr(moment, name) == getattr(other, name)]
    if moment != (swapped := read(datetime(2000, 1, 1, 1), day_first=False)):
        raise ValueError(
            f"It could be {moment.day} {moment:%B} or {swapped.day} {swapped:%B}. {_HOW}"
        )
    if given == ["hour"]:
        moment = datetime.combine(today, moment.timetz())
    elif not given or given != list(_FIELDS[given[0] != "year" :][: len(given)]):
        raise ValueError(_HOW)
    elif "year" not in given:
        past = (moment.month, moment.day) <= (today.month, today.day)
        moment = moment.replace(year=today.year - (not past))
    if moment.year not in YEARS:
        raise ValueError(f"Give a year from {YEARS[0]} to {YEARS[-1]}")
    if "hour" in given:
        moment += timedelta(midnights)
        return Typed(moment, moment, has_time=True)
    start = datetime.combine(moment, time(), moment.tzinfo)
    years, months, days = (given[-1] == name for name in _FIELDS[:3])
    return Typed(start, start + relativedelta(years=years, months=months, days=days))


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and seconds is None:
        raise ValueError(f"{name} may stand for several zones")
    return None if seconds is None else timezone(timedelta(seconds=seconds))


def _as_text(given: object) -> object:
    return given.isoformat() if isinstance(given, date) else given


def _readable(typed: str) -> str:
    read_time(typed)
    return typed


# Python may also give a date or a datetime.
TimeText = Annotated[
    str, Field(max_length=100), BeforeValidator(_as_text), AfterValidator(_readable)
]
ZoneName = Annotated[str, Field(max_length=100), AfterValidator(zone_name)]
