"""Which recordings a search or a report is about."""

import math
import os
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from earmark.archive.changes import Row, offset_ms
from earmark.archive.query.patterns import name_matches
from earmark.archive.schemas import Filters
from earmark.archive.tenant import Tenant
from earmark.dates import read_time, readings
from earmark.detection.plan import find_name, with_silence
from earmark.errors import InvalidOptionError
from earmark.options import SILENCE
from earmark.sources.files import display_name
from earmark.sources.names import folded
from earmark.store.tables import label_totals, recordings

Condition = sa.ColumnElement[bool]

MILLION = 1_000_000  # shares are compared in millionths, so that a bound includes its value
NEVER = 2**60  # later than any instant
_UNIT_MS = (
    dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1000)
    | dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60_000)
    | dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600_000)
)
# A comma before three digits could be a decimal mark or part the thousands, so it is refused.
_NUMBER = r"[0-9]{0,9}\.[0-9]{1,9}|[0-9]{1,9}(?:,[0-9]{1,2})?"
_BOUND = re.compile(
    r"(?P<label>.+?)\s*(?::|(?=[<>≤≥=]))\s*(?P<sign>[<>]=?|[≤≥=]|)\s*"
    rf"(?P<clock>(?:[0-9]{{1,6}}:){{0,2}})(?P<number>{_NUMBER})\s*(?P<unit>%|[a-z]*)\.?",
    re.IGNORECASE,
)
_SIGNS = {"min": ("", "=", ">", ">=", "≥"), "max": ("", "=", "<", "<=", "≤")}
_USUAL_ORDER = ("speech", "music", "applause", "laughter")


class Scope:
    """Filters as conditions on `recordings`, checked against the labels in the store."""

    def __init__(self, tenant: Tenant, connection: sa.Connection, filters: Filters) -> None:
        self._connection, self._filters = connection, filters
        self.labels = _stored_labels(tenant, connection)
        self.wanted_labels: list[str] = []  # those of the lower bounds
        self.conditions = [tenant.owned]
        if filters.name:
            folded_name = recordings.c.folded_name
            self.conditions.append(name_matches(folded_name, filters.name, connection.dialect.name))
        if filters.text:
            text = folded(display_name(filters.text.strip()))
            self.conditions.append(recordings.c.folded_name.contains(text, autoescape=True))
        if filters.corrected is not None:
            self.conditions.append(recordings.c.corrected == filters.corrected)
        for option, texts in (("min", filters.min), ("max", filters.max)):
            self.conditions += [self._bound(option, text) for text in texts]
        self.is_selective = len(self.conditions) > 1  # it may take some of a feed's files only
        if filters.feed:
            self.conditions.append(_feed_is(filters.feed))
        self.choices = list(self.conditions)  # those that are not about time
        self.is_timed = bool(filters.since or filters.until)
        if self.is_timed:
            touching = (on_air(zone, *span) for zone, span in self.spans.items())
            self.conditions.append(sa.or_(sa.false(), *touching))

    @cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """`since` and `until` as instants, which differ with the recordings' zones."""
        since, until, spans = self._filters.since, self._filters.until, {}
        for zone in _distinct(self._connection, recordings.c.zone):
            first = readings(read_time(since, zone).start, zone)[0] if since else -NEVER
            last = readings(read_time(until, zone).end, zone)[0] if until else NEVER
            spans[zone] = first, last
        if spans and all(first >= last for first, last in spans.values()):
            raise InvalidOptionError(
                f"until={until!r} is not after since={since!r}. Choose a later end."
            )
        return {zone: span for zone, span in spans.items() if span[0] < span[1]}

    def touches(self, recording: Row, start_ms: Any, end_ms: Any) -> Any:
        """Whether a stretch of a recording lies in the time that is asked for. Takes arrays too."""
        if not self.is_timed:
            return True
        since, until = self.spans.get(recording.zone, (NEVER, NEVER))
        zero = (recording.started_ms or 0) - offset_ms(recording.part)
        return (zero + end_ms > since) & (zero + start_ms < until)

    def segment_labels(self, names: Sequence[str]) -> list[str]:
        """Those that are named, or else those of the lower bounds, or else all but silence."""
        usual = [label for label in self.labels if label != SILENCE]
        return [self.label(name) for name in names] or self.wanted_labels or usual

    def label(self, name: str) -> str:
        return find_name("label", name, with_silence(self.labels))

    def _bound(self, option: str, text: str) -> Condition:
        name, number, unit = _parsed(option, text)
        label, lower = self.label(name), option == "min"
        if lower and label not in self.wanted_labels:
            self.wanted_labels.append(label)
        rounded, own = math.ceil if lower else math.floor, label_totals.alias()
        found: sa.ColumnElement[int] = own.c.total_ms
        if unit == "%":
            found, bound = found * MILLION, recordings.c.duration_ms * round(number * MILLION / 100)
        else:
            bound = sa.literal(rounded(number * _UNIT_MS[unit]), sa.BigInteger)
        return sa.exists().where(
            own.c.recording == recordings.c.number,
            own.c.label == label,
            found >= bound if lower else found <= bound,
        )


def on_air(zone: str, first: int, last: int) -> Condition:
    """The recordings of a zone that have time between two instants."""
    own, started = [recordings.c.zone == zone], recordings.c.started_ms
    if first > -NEVER // 2:
        own.append(started + recordings.c.duration_ms > first)
    return sa.and_(*own, *[started < last] * (last < NEVER // 2))


def _feed_is(name: str) -> Condition:
    feed, whole = recordings.c.feed, os.fsencode(name.rstrip("/") or name)
    tail = sa.func.substr(feed, sa.func.length(feed) - len(whole), type_=sa.LargeBinary)
    return sa.or_(feed == whole, tail == b"/" + whole)


def _parsed(option: str, text: str) -> tuple[str, Fraction, str]:
    """The label, the amount and its unit."""
    match = _BOUND.fullmatch(text.strip()) if len(text) < 1000 else None
    if match and match["sign"] not in _SIGNS[option]:
        other = "max" if option == "min" else "min"
        raise InvalidOptionError(f"{option}={text!r:.80} points the other way. Give it as {other}.")
    if match:
        number, unit = Fraction(match["number"].replace(",", ".")), match["unit"].lower()
        for place, part in enumerate(reversed(match["clock"].split(":")[:-1]), 1):
            number += int(part) * 60**place
        # With a clock's colons, `1:30 h` and `1:30 min` would differ.
        if (unit in _UNIT_MS or (unit == "%" and number <= 100)) and not (unit and match["clock"]):
            return match["label"], number, unit
    raise InvalidOptionError(
        f"{option}={text!r:.80} is not valid. Give a label with seconds, or with a share "
        "up to 100%: applause:10, speech:1.5min, speech:1:30 or music:30%."
    )


def with_totals_of(label: str) -> sa.Join:
    """`recordings`, each with its row of `label_totals` for the label if it has one."""
    own = sa.and_(label_totals.c.recording == recordings.c.number, label_totals.c.label == label)
    return recordings.outerjoin(label_totals, own)


def first_rows(
    query: sa.Select[*tuple[Any, ...]], count: int | None, *, rising: bool
) -> sa.Select[*tuple[Any, ...]]:
    """In the order of all the query's columns."""
    # Behind an offset, PostgreSQL plans for every row. With the limit in sight it bets on early
    # matches, and takes three times as long where there are none.
    rows = query.offset(0).subquery()
    return sa.select(rows).order_by(*map(sa.asc if rising else sa.desc, rows.c)).limit(count)


def _in_usual_order(labels: Sequence[str]) -> list[str]:
    others = sorted(set(labels) - set(_USUAL_ORDER), key=lambda label: (label == SILENCE, label))
    return [x for x in _USUAL_ORDER if x in labels] + others


def _distinct(connection: sa.Connection, column: sa.Column[str]) -> list[str]:
    """Steps through the index from value to value, where DISTINCT would read all of it."""
    following, values = sa.select(sa.func.min(column)).where(column > sa.bindparam("after")), [""]
    while found := connection.scalar(following, {"after": values[-1]}):
        values.append(found)
    return values[1:]


def _stored_labels(tenant: Tenant, connection: sa.Connection) -> list[str]:
    label = label_totals.c.label
    owned = sa.select(label).join(recordings).where(label == sa.bindparam("label"), tenant.owned)
    labels = _distinct(connection, label)
    # Labels are users' own words, so another key's are not shown.
    own = [x for x in labels if connection.scalar(owned.limit(1), {"label": x})]
    return _in_usual_order(own or _USUAL_ORDER)
