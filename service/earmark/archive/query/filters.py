"""Which recordings a search or a report is about."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sqlalchemy as sa

from earmark.archive.query.patterns import name_matches
from earmark.archive.schemas import Filters
from earmark.archive.tenant import Archive
from earmark.detection.plan import find_name
from earmark.errors import InvalidOptionError
from earmark.store.tables import label_totals, recordings

Condition = sa.ColumnElement[bool]

MILLION = 1_000_000  # shares are compared in millionths, so that a bound includes its value
_UNIT_MS = {"": 1000, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000}
# A comma before three digits could be a decimal mark or part the thousands, so it is refused.
_AMOUNT = re.compile(r"([0-9]{0,9}\.[0-9]{1,9}|[0-9]{1,9}(?:,[0-9]{1,2})?)\s*(%|s|min|m|h|)")
_USUAL_ORDER = ("speech", "music", "applause", "laughter")


class Scope:
    """Filters as conditions on `recordings`, checked against the labels in the store."""

    def __init__(self, archive: Archive, connection: sa.Connection, filters: Filters) -> None:
        self.labels = _stored_labels(connection)
        self.wanted_labels: list[str] = []  # those of the lower bounds
        self.conditions = [archive.owned]
        if filters.name:
            folded_name = recordings.c.folded_name
            self.conditions.append(name_matches(folded_name, filters.name, connection.dialect.name))
        if filters.corrected is not None:
            self.conditions.append(recordings.c.corrected == filters.corrected)
        for option, texts in (("min", filters.min), ("max", filters.max)):
            self.conditions += [self._bound(option, text) for text in texts]

    def label(self, name: str) -> str:
        return find_name("label", name, self.labels)

    def _bound(self, option: str, text: str) -> Condition:
        name, colon, amount = text.rpartition(":")
        match = _AMOUNT.fullmatch(amount.strip().lower())
        number = Fraction(match[1].replace(",", ".")) if match else Fraction()
        if not (colon and match) or (match[2] == "%" and number > 100):
            raise InvalidOptionError(
                f"{option}={text!r:.80} is not valid. Give a label with seconds, or with a share "
                "up to 100%: applause:10, speech:1.5min or music:30%."
            )
        label, lower = self.label(name), option == "min"
        if lower and label not in self.wanted_labels:
            self.wanted_labels.append(label)
        rounded, own = math.ceil if lower else math.floor, label_totals.alias()
        found: sa.ColumnElement[int] = own.c.total_ms
        if match[2] == "%":
            found, bound = found * MILLION, recordings.c.duration_ms * round(number * MILLION / 100)
        else:
            bound = sa.literal(rounded(number * _UNIT_MS[match[2]]), sa.BigInteger)
        return sa.exists().where(
            own.c.recording == recordings.c.number,
            own.c.label == label,
            found >= bound if lower else found <= bound,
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


def _stored_labels(connection: sa.Connection) -> list[str]:
    """Steps through the index from label to label, where DISTINCT would read all of it."""
    label = label_totals.c.label
    following = sa.select(sa.func.min(label)).where(label > sa.bindparam("after"))
    labels = [""]
    while found := connection.scalar(following, {"after": labels[-1]}):
        labels.append(found)
    return _in_usual_order(labels[1:] or _USUAL_ORDER)
