"""Which recordings a search or a report is about."""

import math
import os
import re
from collections import defaultdict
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
from earmark.detection.bundle import shipped_sounds
from earmark.detection.plan import find_labels, find_name, with_extras
from earmark.errors import InvalidOptionError
from earmark.options import SILENCE
from earmark.sources.files import display_name
from earmark.sources.names import folded
from earmark.store.tables import IS_USUAL, label_totals, named_sounds, recordings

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
        self._usual = _stored_labels(tenant, connection)
        self._bundles: dict[str, list[str]] = defaultdict(list)  # that listen for a named sound
        for bundle, label in connection.execute(named_sounds.select().order_by("label")):
            self._bundles[label].append(bundle)
        self._asked: set[str] = set()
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
        self._bounds = [self._bound("min", text) for text in filters.min]
        self._bounds += [self._bound("max", text) for text in filters.max]
        self.conditions += self._bounds
        self.is_selective = len(self.conditions) > 1  # it may take some of a feed's files only
        if filters.feed:
            self.conditions.append(_feed_is(filters.feed))
        self.choices = list(self.conditions)  # those that are not about time
        self.is_timed = bool(filters.since or filters.until)
        if self.is_timed:
            touching = (on_air(zone, *span) for zone, span in self.spans.items())
            self.conditions.append(sa.or_(sa.false(), *touching))

    @property
    def labels(self) -> list[str]:
        """Those to show: the usual ones, and the named sounds that have been asked for so far."""
        return _in_usual_order([*self._usual, *self._asked.difference([SILENCE])])

    @property
    def sounds(self) -> list[str]:
        """The named sounds that recordings may have been analysed for."""
        return list(self._bundles)

    def sound_totals(self) -> dict[str, sa.ColumnElement[int]]:
        """Milliseconds of the shown labels that a recording's `totals` may lack."""
        return {label: self._total_of(label) for label in self.labels if label in self._bundles}

    def unsearched(self) -> int:
        """The recordings, whatever their amounts, of which an asked named sound is not known."""
        asked = self._asked.intersection([*self._bundles, *shipped_sounds()])
        if not asked:
            return 0
        others = [x for x in self.conditions if all(x is not bound for bound in self._bounds)]
        unknown = (
            recordings.c.bundle.not_in(self._bundles.get(label, [])) & ~_has_row(label)
            for label in sorted(asked)
        )
        query = sa.select(sa.func.count()).select_from(recordings).where(*others, sa.or_(*unknown))
        return self._connection.scalar(query) or 0

    def _total_of(self, label: str) -> sa.ColumnElement[int]:
        """Null where the recording was not analysed for it."""
        own = label_totals.alias()
        found = sa.select(own.c.total_ms).where(*_row_of(own, label)).correlate(recordings)
        listened = recordings.c.bundle.in_(self._bundles[label])
        return sa.func.coalesce(found.scalar_subquery(), sa.case((listened, 0)))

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
        """Those that are named, or else those of the lower bounds, or else the usual ones."""
        usual = [label for label in self._usual if label != SILENCE]
        return self.find(names) or self.wanted_labels or usual

    def are_usual(self, labels: Sequence[str]) -> bool:
        """Whether they are just those of which `recordings` knows the longest segment."""
        usual = set(self._usual) - {SILENCE}
        return set(labels) == usual and usual.isdisjoint(self._bundles)

    def find(self, names: Sequence[str]) -> list[str]:
        """The labels of these names, which may be `all`. They are shown from now on."""
        found = find_labels(names, self._known)
        self._asked.update(found)
        return found

    def label(self, name: str) -> str:
        return self.find([find_name("label", name, self._known)])[0]

    @cached_property
    def _known(self) -> list[str]:
        """An archive from before the named sounds is told that it lacks them, not of a typo."""
        return with_extras(self._usual, self._bundles or shipped_sounds())

    def _bound(self, option: str, text: str) -> Condition:
        name, number, unit = _parsed(option, text)
        label, lower = self.label(name), option == "min"
        if lower and label not in self.wanted_labels:
            self.wanted_labels.append(label)
        rounded, own = math.ceil if lower else math.floor, label_totals.alias()
        # A named sound that was not heard has no row, and yet meets some bounds.
        sparse = label in self._bundles and not (lower and number)
        found: sa.ColumnElement[int] = self._total_of(label) if sparse else own.c.total_ms
        if unit == "%":
            found, bound = found * MILLION, recordings.c.duration_ms * round(number * MILLION / 100)
        else:
            bound = sa.literal(rounded(number * _UNIT_MS[unit]), sa.BigInteger)
        met = found >= bound if lower else found <= bound
        return met if sparse else sa.exists().where(*_row_of(own, label), met)


def _row_of(totals: sa.FromClause, label: str) -> tuple[Condition, Condition]:
    return totals.c.recording == recordings.c.number, totals.c.label == label


def _has_row(label: str) -> Condition:
    return sa.exists().where(*_row_of(label_totals.alias(), label))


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
    return recordings.outerjoin(label_totals, sa.and_(*_row_of(label_totals, label)))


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


def _distinct(connection: sa.Connection, column: sa.Column[str], *where: Condition) -> list[str]:
    """Steps through the index from value to value, where DISTINCT would read all of it."""
    following, values = (
        sa.select(sa.func.min(column)).where(column > sa.bindparam("after"), *where),
        [""],
    )
    while found := connection.scalar(following, {"after": values[-1]}):
        values.append(found)
    return values[1:]


def _stored_labels(tenant: Tenant, connection: sa.Connection) -> list[str]:
    label = label_totals.c.label
    owned = (
        sa.select(label)
        .join(recordings)
        .where(label == sa.bindparam("label"), IS_USUAL, tenant.owned)
    )
    labels = _distinct(connection, label, IS_USUAL)
    # Labels are users' own words, so another key's are not shown.
    own = [x for x in labels if connection.scalar(owned.limit(1), {"label": x})]
    return _in_usual_order(own or _USUAL_ORDER)
