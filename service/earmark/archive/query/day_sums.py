"""A feed's amounts for each quarter of an hour of a day in UTC, kept for later reports.

They are a cache. Each carries a signature of the recordings that it was made of, and is made
again when a report finds others.
"""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from earmark.archive.changes import MUSIC, SPEECH
from earmark.archive.query.amounts import DURATION, LABELS, no_amounts
from earmark.archive.query.timeline import END, LABEL, ROWS, START, timeline_of
from earmark.archive.tenant import Tenant, in_chunks
from earmark.arrays import Spans
from earmark.dates import DAY_MS
from earmark.errors import DiskFullError, StoreError
from earmark.intervals import merged, time_before
from earmark.store.database import upsert
from earmark.store.tables import day_sums, recordings

# Every zone's hours begin on these.
SLOT_MS = 900_000
_GRID = np.arange(0, DAY_MS + 1, SLOT_MS)


class FeedDay(NamedTuple):
    day: int  # since 1970
    numbers: Sequence[int]  # of the recordings on it and around it
    signature: int


class DaySums:
    def __init__(
        self, tenant: Tenant, connection: sa.Connection, labels: list[str], days: tuple[int, int]
    ) -> None:
        self._tenant, self._connection, self._labels = tenant, connection, labels
        query = sa.select(day_sums).join(recordings).where(tenant.owned)
        rows = connection.execute(query.where(day_sums.c.day.between(*days)))
        self._kept = {(day, signature): sums for _, day, signature, *sums in rows}
        self._new: list[dict[str, object]] = []
        self._columns = cache(lambda text: self._columns_of(json.loads(text)))

    def from_slots(self, own: FeedDay, slots: Spans, *, keep: bool) -> Spans:
        """A row for the time from each of these quarters of an hour to the next."""
        if kept := self._kept.get((own.day, own.signature)):
            table = np.frombuffer(zlib.decompress(kept[1]), "<i4").reshape(-1, len(_GRID) - 1)
            return self._spread(np.add.reduceat(table, slots, axis=1), self._columns(kept[0]))
        labels, table = self._measure(own, own.day * DAY_MS + _GRID)
        if keep:
            row = {"recording": own.numbers[0], "day": own.day, "signature": own.signature}
            data = zlib.compress(table.astype("<i4").tobytes(), 1)
            self._new.append(row | {"labels": json.dumps(labels), "data": data})
        return self._spread(np.add.reduceat(table, slots, axis=1), self._columns_of(labels))

    def between(self, own: FeedDay, cuts: Spans) -> Spans:
        labels, table = self._measure(own, cuts)
        return self._spread(table, self._columns_of(labels))

    def save(self) -> None:
        """A report stands without it, also where a recording has gone meanwhile."""
        for rows in in_chunks(self._new):
            with (
                suppress(StoreError, DiskFullError, sa.exc.IntegrityError),
                self._tenant.writing() as connection,
            ):
                insert = upsert(connection, day_sums)
                values = {name: insert.excluded[name] for name in ("signature", "labels", "data")}
                key = ["recording", "day"]
                connection.execute(
                    insert.on_conflict_do_update(index_elements=key, set_=values), rows
                )

    def _columns_of(self, labels: list[str]) -> list[int]:
        """A label that this report does not show goes to a spare column."""
        places = {label: LABELS + place for place, label in enumerate(self._labels)}
        return [*range(DURATION, LABELS), *(places.get(label, 0) for label in labels)]

    def _spread(self, table: Spans, columns: list[int]) -> Spans:
        amounts = no_amounts(table.shape[1], self._labels)
        amounts[:, columns] = table.T
        return amounts

    def _measure(self, own: FeedDay, cuts: Spans) -> tuple[list[str], Spans]:
        """The labels, and the columns from `DURATION` on, as rows."""
        query = ROWS.where(recordings.c.number.in_(own.numbers))
        if not (rows := self._connection.execute(query).all()):
            return [], np.zeros((LABELS - DURATION, len(cuts) - 1), np.int64)
        timeline = timeline_of(rows)
        # On a clock that stops where no file runs, no segment can cover a gap.
        cuts = time_before(timeline.covered, cuts)
        spans = time_before(timeline.covered, timeline.segments[:, START : END + 1])

        def time_of(labels: Sequence[str]) -> Spans:
            chosen = np.array([label in labels for label in timeline.labels])
            return np.diff(time_before(merged(spans[chosen[timeline.segments[:, LABEL]]]), cuts))

        each = {label: time_of([label]) for label in timeline.labels}
        both = each.get(MUSIC, 0) + each.get(SPEECH, 0) - time_of([MUSIC, SPEECH])
        unlabelled = np.diff(cuts) - np.diff(time_before(merged(spans[timeline.usual]), cuts))
        return timeline.labels, np.array([np.diff(cuts), both, unlabelled, *each.values()])
