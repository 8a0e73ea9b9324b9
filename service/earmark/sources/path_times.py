"""The date and time in a path, and the series of files that remains without them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from posixpath import splitext

from earmark.dates import YEARS, zone_named

Span = tuple[int, int]

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = [*_MONTH_NAMES.split(), "december"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_YEAR = r"(?:19|20|21)\d\d"
_MONTH = "|".join([*_MONTHS, *(name[:3] for name in _MONTHS)])
_WEEKDAY = "|".join([*_WEEKDAYS, *(name[:3] for name in _WEEKDAYS)])
_FLAGS = re.ASCII | re.IGNORECASE
_DATES = [
    re.compile(rf"(?<!\d)(?:{form})", _FLAGS)
    for form in (
        rf"(?P<year>{_YEAR})(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<year>{_YEAR})[-_./ ](?P<month>\d\d?|{_MONTH})[-_./ ](?P<day>\d\d?)(?!\d)",
        rf"(?P<day>\d\d?)[-_. ]?(?P<month>{_MONTH})[-_. ]?(?P<year>{_YEAR})",
        rf"(?P<a>\d\d)(?P<b>\d\d)(?P<year>{_YEAR})",
        rf"(?P<a>\d\d?)(?P<sign>[-_. ])(?P<b>\d\d?)(?P=sign)(?P<year>{_YEAR})",
    )
]
_HOUR = r"(?P<hour>\d\d|\d(?=[-_.:h]\d\d| ?[ap]m))"
_MINUTES = r"(?P<sign>[-_.:h]?)(?P<minute>\d\d)(?:(?:(?P=sign)|m)(?P<second>\d\d)s?)?"
# After seconds, `-0500` is an offset. After minutes, it is when the file ends.
_REST = (
    r"(?(second)(?:[.,](?P<fraction>\d{1,6}))?)(?:\W?(?P<half>[ap])m(?![a-z]))?"
    r"(?:[_ ]?(?P<offset>(?:z|utc|gmt)(?![a-z+])|(?:utc|gmt)?(?:\+|(?(second)-|\+))"
    r"(?:0\d|1[0-4]):?(?:00|30|45)))?(?!\d)"
)
_TIME = re.compile(
    rf"(?:[-_ ](?:{_WEEKDAY}))?(?:[-_ ]at[-_ ]|[-_. /T]{{0,3}})"
    rf"(?!{_YEAR}[-_./ ]?[01]\d[-_./ ]?[0-3]\d(?:\D|$))"
    rf"{_HOUR}(?:{_MINUTES}|h?(?=$|\W?[ap]m|z$|[+]\d{{4}}$)){_REST}",
    _FLAGS,
)
# With other text between the date and the time, `IMG_1234` must not pass for one.
_LATER_TIME = re.compile(rf"/.*?(?<!\d)(?P<time>{_HOUR}(?=[-.:h]){_MINUTES}{_REST})$", _FLAGS)
# When the file ends. Any other number after the time may name a station.
_END = re.compile(r"(?: ?-|[-_ ]to[-_ ]) ?[012]\d([-.:h]?)[03]0(?:(?:\1)00)?(?![\da-z])", _FLAGS)
_LOOKS_DATED = re.compile(r"(?<!\d)(\d\d?[-_.]\d\d?[-_.]\d\d(\d\d)?|\d{6}[-_ T]\d{4,6})(?!\d)")
_PART_OF_DATE = re.compile(
    rf"(?<!\d)(?P<year>{_YEAR})(?:[-_./ ]?(?P<month>\d\d|{_MONTH})(?![a-z])"
    r"(?:[-_./ ]?\d\d(?:/\d\d(?=/))?)?)?(?!\d)",
    _FLAGS,
)
_DATED_FOLDER = re.compile(
    rf"[\W_]*(?:(?:\d\d\W*)?(?:{'|'.join(_MONTHS + _WEEKDAYS)})|(?:week|wk|kw)\W?\d\d?)?[\W_]*",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"(?:\d{3,}|(?<=take|part)[-_ ]?\d+)$", _FLAGS)
_HOLE = "\0"
_DIRECTIVES = {
    "Y": r"\d{4}", "y": r"\d\d", "j": r"\d{3}", "s": r"\d{9,10}", "f": r"\d{1,6}",
    "b": "[a-z]{3}", "B": "[a-z]{3,9}", "a": "[a-z]{3}", "A": "[a-z]{6,9}", "p": "[ap]m",
    "z": r"z|[+-]\d\d:?\d\d", "Z": "[a-z]{1,5}",
} | dict.fromkeys("mdHIMS", r"\d\d?")  # fmt: skip


@dataclass(frozen=True)
class PathTime:
    moment: datetime  # without an offset, unless the path gives one
    spans: Sequence[Span]  # of the text that tells the time


def plain_time(path: str, zone: str) -> PathTime | None:
    """A date and a time that can be read only one way. Of several, the nearest to the file."""
    stem, found = _stem(path), []
    for date in _dates_in(stem):
        later = _LATER_TIME.match(stem, date.end())
        if len(days := _days_of(date)) != 1 or not (
            clock := _TIME.match(stem, date.end()) or later
        ):
            continue
        with suppress(ValueError):
            moment, end = _with_abbreviation(_at(days.pop(), clock), stem, clock.end(), zone)
            tail = _END.match(stem, end)
            begin = clock.start("time") if clock is later else date.end()
            spans = [date.span(), (begin, tail.end() if tail else end)]
            found.append((stem.count("/", end), date.start(), moment, spans))
    if not found:
        return None
    depth, _, moment, _ = min(found, key=lambda own: own[:2])
    # A folder further up, or above a name with a date of its own, tells when a copy was made.
    if depth > 1 or (depth and looks_dated(stem.rpartition("/")[2])):
        return None
    return PathTime(moment, [span for *_, spans in found for span in spans])


def looks_dated(path: str) -> bool:
    return bool(_LOOKS_DATED.search(path)) or any(map(_days_of, _dates_in(path)))


def time_by_pattern(path: str, pattern: str, zone: str) -> PathTime | None:
    """The pattern may fit anywhere. Where it fits twice, the place nearer to the file counts."""
    regex, directives = _compiled(pattern)
    for match in sorted(regex.finditer(path), key=lambda own: path.count("/", own.end())):
        texts = dict(zip(directives, match.groups(), strict=True))
        abbreviation = texts.pop("Z", "")
        with suppress(ValueError):
            if "s" in texts:
                moment = datetime.fromtimestamp(int(texts["s"]), UTC)
            else:
                moment = datetime.strptime("|".join(texts.values()), "%" + "|%".join(texts))
            if moment.year in YEARS:
                moment, _ = _with_abbreviation(moment, abbreviation, 0, zone)
                return PathTime(moment, [match.span(n + 1) for n in range(len(directives))])
    return None


def checked_pattern(pattern: str) -> str:
    directives = set(_compiled(pattern)[1])
    day = "j" in directives or ("d" in directives and directives & {*"mbB"})
    if not ("s" in directives or (day and directives & {*"Yy"})):
        raise ValueError("Give the year, the month and the day, as in %d-%m-%Y_%H%M")
    return pattern


def series_of(path: str, moment: datetime, spans: Sequence[Span]) -> str:
    """What the files of one logger have in common: the path without what changes over time."""
    letters = list(stem := _stem(path))
    for start, end in spans:
        letters[start:end] = (x if x == "/" else _HOLE for x in stem[start:end])
    days = [moment + timedelta(days) for days in (-1, 0, 1)]  # a station's day may start at six
    months = {text for day in days for text in _spellings(day.month)}

    def without_date(match: re.Match[str]) -> str:
        if int(match["year"]) not in {day.year for day in days}:
            return match[0]
        whole = (match["month"] or "").lower() in months
        return _HOLE + "/" * match[0].count("/") if whole else _HOLE + match[0][4:]

    text = _PART_OF_DATE.sub(without_date, "".join(letters))
    for date in _dates_in(text):
        text = text.replace(date[0], _HOLE) if _days_of(date) else text
    weekday = _WEEKDAYS[moment.weekday()]
    text = re.sub(
        rf"(?i)({weekday}\W*\0|\0[\W_]*{weekday[:3]}(?:{weekday[3:]})?(?![a-z]))", _HOLE, text
    )
    *folders, name = text.split("/")
    parts = [*folders, name if spans else _COUNTER.sub(_HOLE, name)]
    kept = [re.sub(r"[-_.: ]*\0(?:[-_.:\0 ]|[Th](?=\0))*", " ", part).strip() for part in parts]
    named = "/".join(part for part in kept if not _DATED_FOLDER.fullmatch(part))
    return "/" * path.startswith("/") + named.replace(":/", "://", 1)


def _stem(path: str) -> str:
    stem, suffix = splitext(path)
    return path if suffix[1:].isdigit() else stem


def _spellings(month: int) -> tuple[str, ...]:
    return f"{month:02}", _MONTHS[month - 1], _MONTHS[month - 1][:3]


def _dates_in(text: str) -> Iterator[re.Match[str]]:
    """Also those that overlap."""
    for form in _DATES:
        place = 0
        while match := form.search(text, place):
            yield match
            place = match.start() + 1


def _days_of(date: re.Match[str]) -> set[datetime]:
    """Each way to read it."""
    parts, days = date.groupdict(), set()
    if "a" in parts:
        ways = [(parts["a"], parts["b"]), (parts["b"], parts["a"])]
    else:
        ways = [(parts["month"].lower(), parts["day"])]
    for month, day in ways:
        number = next((n for n in range(1, 13) if month.zfill(2) in _spellings(n)), 0)
        with suppress(ValueError):
            days.add(datetime(int(parts["year"]), number, int(day)))
    return days


def _at(day: datetime, clock: re.Match[str]) -> datetime:
    hour, minute, second = (int(clock[name] or 0) for name in ("hour", "minute", "second"))
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    micro = int((clock["fraction"] or "").ljust(6, "0"))
    moment = day.replace(hour=hour, minute=minute, second=second, microsecond=micro)
    if not clock["offset"]:
        return moment
    return moment.replace(tzinfo=zone_named(clock["offset"].upper().lstrip("ZUTCGM") or "UTC"))


def _with_abbreviation(moment: datetime, text: str, place: int, zone: str) -> tuple[datetime, int]:
    """With the offset that `CET` or `CEST` at this place stands for, and the place after it."""
    if not moment.tzinfo and (word := re.match(r"[-_ ]?([A-Za-z]+)", text[place:])):
        for own in (zone_named(zone), UTC):
            for reading in (moment.replace(tzinfo=own, fold=fold) for fold in (0, 1)):
                if reading.tzname() == word[1].upper():
                    return reading.astimezone(UTC), place + word.end()
    return moment, place


@lru_cache(100)
def _compiled(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """A regular expression with a group for each directive, and the directives' letters."""
    pattern = pattern.strip("*").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    if pattern.count("*") > 1:
        raise ValueError("Give one * at most. The pattern need not cover the whole path")
    tokens = re.findall(r"%.?|.", pattern, re.DOTALL)
    pieces, directives = [], []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token[0] != "%" or token == "%%":
            pieces.append("[^/]*?" if token == "*" else re.escape(token[-1]))
        elif form := _DIRECTIVES.get(token[1:]):
            # Where numbers touch, only their widths tell them apart.
            crowded = any(own[:1] == "%" for own in (before, after))
            form = f"({form.removesuffix('?') if crowded else form})"
            if form.startswith(r"(\d"):
                form = r"(?<!\d)" * (before in ("", "*")) + form + r"(?!\d)" * (after in ("", "*"))
            pieces.append(form)
            directives.append(token[1])
        else:
            raise ValueError(f"Replace {token} with some of %{', %'.join(_DIRECTIVES)}")
    return re.compile("".join(pieces), _FLAGS), directives
