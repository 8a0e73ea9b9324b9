"""The time of a zone's feeds, split at the boundaries of periods.

A *cell* is one period of one feed. A feed has the cells from its first recording to its last.
"""

import time
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np
import sqlalchemy as sa

from earmark.archive.edges import REACH_MS
from earmark.archive.query.amounts import COUNT, DURATION, UNCOVERED, no_amounts, of_recordings
from earmark.archive.query.day_sums import SLOT_MS, DaySums, FeedDay
from earmark.archive.query.filters import NEVER, Scope, on_air
from earmark.archive.query.periods import Periods, midnight, periods_of
from earmark.archive.schemas import Grouping
from earmark.archive.tenant import Tenant, in_chunks
from earmark.arrays import Spans
from earmark.dates import DAY_MS, HOUR_MS
from earmark.errors import InvalidOptionError
from earmark.store.tables import recordings

_MOST_CELLS = 1_000_000
_PERIOD_MS = {Grouping.MONTH: 28 * DAY_MS, Grouping.DAY: DAY_MS, Grouping.DAYPART: DAY_MS // 5}
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Cells:
    feeds: list[bytes]
    periods: list[str]
    amounts: Spans  # without counts
    members: Spans  # a row with a cell and a recording's number, wherever one has time in it


@dataclass(frozen=True)
class _Files:
    """By feed and start."""

    numbers: Spans
    feeds: Spans  # places among the names
    starts: Spans
    ends: Spans
    tokens: Spans  # each changes with its recording

    @classmethod
    def read(
        cls, connection: sa.Connection, places: dict[bytes, int], *where: sa.ColumnElement[bool]
    ) -> Self:
        """Feeds that `places` lacks are added to it."""
        columns = recordings.c["number", "started_ms", "duration_ms", "feed", "revision"]
        tables = [np.zeros((5, 0), np.int64)]
        for part in connection.execute(sa.select(*columns).where(*where)).partitions(_ROWS_AT_ONCE):
            *plain, feeds, revisions = zip(*part, strict=True)
            for feed in set(feeds):
                places.setdefault(feed, len(places))
            own = list(map(places.__getitem__, feeds))
            tokens = np.frombuffer(bytes.fromhex("".join(revisions)), "<i8")
            tables.append(np.vstack([np.array([*plain, own]), tokens]))
        table = np.concatenate(tables, axis=1)
        numbers, starts, lengths, own_feeds, tokens = table[:, np.lexsort(table[[0, 1, 3]])]
        return cls(numbers, own_feeds, starts, starts + lengths, tokens * (2 * starts + 1))


class Airtime:
    def __init__(self, tenant: Tenant, connection: sa.Connection, scope: Scope, zone: str) -> None:
        self._tenant, self._connection, self._scope, self._zone = tenant, connection, scope, zone
        self._since, self._until = since, until = scope.spans[zone]
        self._places: dict[bytes, int] = {}
        # Whole days, since their sums are kept.
        days = since - since % DAY_MS - REACH_MS, until + -until % DAY_MS + REACH_MS
        # Most of the table is read sooner from end to end than through the index of starts.
        self._in_zone = recordings.c.zone.concat("") == zone
        chosen = on_air(zone, *days) if scope.is_timed else self._in_zone
        self._files = _Files.read(connection, self._places, chosen, *scope.choices)

    def cells(self, by: Grouping, minutes: list[str]) -> Cells | None:
        """`minutes` names the dayparts."""
        firsts, lasts = self._extents()
        if not (shown := firsts < lasts).any():
            return None
        if (lasts - firsts)[shown].sum() // _PERIOD_MS.get(by, HOUR_MS) > _MOST_CELLS:
            raise InvalidOptionError(
                f"This report would have over {_MOST_CELLS:,} periods. Choose a shorter time with "
                "since and until, or one feed."
            )
        span = int(firsts[shown].min()), int(lasts[shown].max()) - 1
        periods = periods_of(by, self._zone, *span, minutes)
        feeds, own_periods = _ranges(
            periods.at(firsts), np.where(shown, periods.at(lasts - 1) + 1, -1)
        )
        bases = np.zeros(len(firsts), np.int64)
        bases[feeds] = np.arange(len(feeds)) - own_periods
        amounts, members = self._amounts(periods, bases, len(feeds))
        # What has not been broadcast yet is no gap.
        bounds = periods.bounds.clip(self._since, self._until).clip(None, round(1000 * time.time()))
        amounts[:, UNCOVERED] = np.maximum(np.diff(bounds)[own_periods] - amounts[:, DURATION], 0)
        amounts[:, COUNT] = 0
        names = list(self._places)
        return Cells(
            [names[place] for place in feeds.tolist()],
            [periods.names[place] for place in own_periods.tolist()],
            amounts,
            members,
        )

    def _extents(self) -> tuple[Spans, Spans]:
        """Of each feed. A range that is given is shown in full on the days that the feed spans."""
        files, zone, since, until = self._files, self._zone, self._since, self._until
        if (since, until) == (-NEVER, NEVER):
            firsts = np.flatnonzero(np.diff(files.feeds, prepend=-1))
            return files.starts[firsts], np.maximum.reduceat(files.ends, firsts)
        started, feed = recordings.c.started_ms, recordings.c.feed
        first, last = sa.func.min(started), sa.func.max(started + recordings.c.duration_ms)
        query = sa.select(feed, first, last).where(self._in_zone, *self._scope.choices)
        extents = {
            self._places.setdefault(name, len(self._places)): (
                start if since == -NEVER else max(since, midnight(start, zone)),
                end if until == NEVER else min(until, midnight(end - 1, zone, days=1)),
            )
            for name, start, end in self._connection.execute(
                query.group_by(feed).having(first < until, last > since)
            )
        }
        table = np.array([extents.get(n, (0, 0)) for n in range(len(self._places))], np.int64)
        return table.reshape(-1, 2)[:, 0], table.reshape(-1, 2)[:, 1]

    def _amounts(self, periods: Periods, bases: Spans, count: int) -> tuple[Spans, Spans]:
        """A feed's base and a period's place add up to their cell's."""
        files, labels = self._files, self._scope.labels
        amounts = no_amounts(count, labels)
        starts, ends = np.maximum(files.starts, self._since), np.minimum(files.ends, self._until)
        firsts, lasts = periods.at(starts), periods.at(ends - 1)
        places, own_periods = _ranges(firsts, np.where(starts < ends, lasts + 1, firsts))
        members = np.stack([bases[files.feeds[places]] + own_periods, files.numbers[places]], 1)
        # Most collections are of files that are each a feed, and lie within one period.
        alone = np.bincount(files.feeds)[files.feeds] == 1
        whole = alone & (firsts == lasts) & (starts == files.starts) & (ends == files.ends)
        cells = dict(
            zip(files.numbers[whole].tolist(), (bases[files.feeds] + firsts)[whole], strict=True)
        )
        for numbers in in_chunks(list(cells)):
            query = sa.select(recordings.c.number).where(recordings.c.number.in_(numbers))
            (found,), own = of_recordings(self._connection, query, self._scope)
            amounts[[cells[number] for number in found]] = own
        # A recording's last seconds may join a segment of the next day.
        days = (files.starts - REACH_MS) // DAY_MS, (files.ends + REACH_MS) // DAY_MS + 1
        first_day = np.maximum(days[0], self._since // DAY_MS)
        end_day = np.minimum(days[1], -(-self._until // DAY_MS))
        places, own_days = _ranges(first_day, np.where(whole, first_day, end_day))
        if len(places):
            feeds, instants, slots = self._slots(places, own_days, periods, alone)
            heard = (slots[:, DURATION] > 0) & (instants >= self._since) & (instants < self._until)
            own_cells = bases[feeds[heard]] + periods.at(instants[heard])
            changes = np.flatnonzero(np.diff(own_cells, prepend=-1))
            amounts[own_cells[changes]] = np.add.reduceat(slots[heard], changes)
        return amounts, members

    def _slots(
        self, places: Spans, days: Spans, periods: Periods, alone: Spans
    ) -> tuple[Spans, Spans, Spans]:
        """Stretches that cross no boundary, in order: their feeds, starts and amounts."""
        files = self._files
        order = np.lexsort((days, files.feeds[places]))
        places, days = places[order], days[order]
        feeds, numbers = files.feeds[places], files.numbers[places].tolist()
        firsts = np.flatnonzero(np.diff(feeds, prepend=-1) | np.diff(days, prepend=days[0]))
        signatures = np.add.reduceat(files.tokens[places], firsts).tolist()
        bounds = np.union1d(periods.bounds, [self._since, self._until])

        @cache
        def cuts_of(day: int) -> tuple[Spans, Spans | None]:
            """With the quarter of an hour at which each stretch begins, if all begin on one."""
            start, end = day * DAY_MS, (day + 1) * DAY_MS
            inner = bounds[np.searchsorted(bounds, start, "right") : np.searchsorted(bounds, end)]
            cuts = np.array([start, *inner, end])
            return cuts, None if (inner % SLOT_MS).any() else (cuts[:-1] - start) // SLOT_MS

        extent = int(days.min()), int(days.max())
        sums = DaySums(self._tenant, self._connection, self._scope.labels, extent)
        keep = ~alone[places] & (not self._scope.is_selective)
        instants, tables = [], []
        for (first, end), day, signature in zip(
            pairwise([*firsts.tolist(), len(places)]),
            days[firsts].tolist(),
            signatures,
            strict=True,
        ):
            own, (cuts, slots) = FeedDay(day, numbers[first:end], signature), cuts_of(day)
            instants.append(cuts[:-1])
            if slots is None:
                tables.append(sums.between(own, cuts))
            else:
                tables.append(sums.from_slots(own, slots, keep=keep[first]))
        sums.save()
        own_feeds = np.repeat(feeds[firsts], list(map(len, instants)))
        return own_feeds, np.concatenate(instants), np.concatenate(tables)


def _ranges(firsts: Spans, ends: Spans) -> tuple[Spans, Spans]:
    """Each number of each range `[first, end)`, and before that the place of its range."""
    lengths = np.maximum(ends - firsts, 0)
    places = np.repeat(np.arange(len(lengths)), lengths)
    return places, np.arange(len(places)) + (firsts - np.cumsum(lengths) + lengths)[places]
