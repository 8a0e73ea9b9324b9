"""Which recordings a search or a report is about."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sqlalchemy as sa

from earmark.archive.query.patterns import name_matches
from earmark.archive.schemas import Filters
from earmark.archive.tenant import Tenant
from earmark.detection.plan import find_name
from earmark.errors import InvalidOptionError
from earmark.sources.files import display_name
from earmark.sources.names import folded
from earmark.store.tables import label_totals, recordings

Condition = sa.ColumnElement[bool]

MILLION = 1_000_000  # shares are compared in millionths, so that a bound includes its value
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

    def label(self, name: str) -> str:
        return find_name("label", name, self.labels)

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
    return [x for x in _USUAL_ORDER if x in labels] + sorted(set(labels) - set(_USUAL_ORDER))


def _stored_labels(tenant: Tenant, connection: sa.Connection) -> list[str]:
    """Steps through the index from label to label, where DISTINCT would read all of it."""
    label = label_totals.c.label
    following = sa.select(sa.func.min(label)).where(label > sa.bindparam("after"))
    owned = sa.select(label).join(recordings).where(label == sa.bindparam("label"), tenant.owned)
    labels = [""]
    while found := connection.scalar(following, {"after": labels[-1]}):
        labels.append(found)
    # Labels are users' own words, so another key's are not shown.
    own = [x for x in labels[1:] if connection.scalar(owned.limit(1), {"label": x})]
    return _in_usual_order(own or _USUAL_ORDER)
