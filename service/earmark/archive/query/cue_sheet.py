"""Segments in the order of the clock. One that runs from file to file is one row.

Time is read in windows that grow, so that a page costs little however long the sheet is.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from earmark.archive.changes import Row, offset_ms
from earmark.archive.edges import REACH_MS
from earmark.archive.query.cursors import Number, read_cursor, write_cursor
from earmark.archive.query.filters import NEVER, Scope, on_air
from earmark.archive.query.segments import SHOWN, moment_of
from earmark.archive.query.timeline import END, FIRST, LABEL, LAST, ROWS, START, timeline_of
from earmark.archive.schemas import Moment, MomentSearch, Page
from earmark.archive.tenant import Tenant
from earmark.dates import DAY_MS, HOUR_MS
from earmark.store.tables import recordings

_KEY = TypeAdapter(tuple[Number, Number, Number, Number])
_ROWS = ROWS.add_columns(*(column for column in SHOWN if column.name not in ROWS.selected_columns))
_FIRST_WINDOW_MS, _WIDEST_WINDOW_MS = HOUR_MS // 2, 7 * DAY_MS
_UNDATED_AT_ONCE = 50

# The instant, the first recording's number, the start within that, and the label's place.
Key = tuple[int, int, int, int]
Cue = tuple[Key, Row, str, int, int]  # with the label, the length and the confidence


def find_cues(
    tenant: Tenant, search: MomentSearch, *, limit: int | None = None, cursor: str | None = None
) -> Page[Moment]:
    """Undated recordings follow the dated ones."""
    after = read_cursor(cursor, _KEY) if cursor else (-NEVER, 0, 0, 0)
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, search)
        labels = scope.segment_labels(search.label)
        sheet = _Sheet(tenant, connection, scope, labels, search, after)
        found = list(islice(chain(sheet.dated(), sheet.undated()), limit and limit + 1))
        unsearched = scope.unsearched()
    page = found[:limit]
    following = write_cursor(*page[-1][0]) if len(found) > len(page) else None
    return Page(page, following, labels=scope.labels, unsearched=unsearched, make=_moment)


def _moment(cue: Cue) -> Moment:
    (_, _, start_ms, _), row, label, length_ms, confidence = cue
    return moment_of(row, label, start_ms, length_ms, confidence)


@dataclass
class _Sheet:
    tenant: Tenant
    connection: sa.Connection
    scope: Scope
    labels: Sequence[str]
    search: MomentSearch
    after: Key

    def dated(self) -> Iterator[Cue]:
        feeds = self._feeds()
        start = max(self.after[0], min((s for s, _ in self.scope.spans.values()), default=NEVER))
        width = _FIRST_WINDOW_MS
        while (due := self._next_start(start)) is not None:
            start = max(start, due)
            cues = sorted(self._during(start, start + width, feeds), key=lambda cue: cue[0])
            yield from cues
            self.after = cues[-1][0] if cues else self.after
            start, width = start + width, min(4 * width, _WIDEST_WINDOW_MS)

    def undated(self) -> Iterator[Cue]:
        query = _ROWS.where(recordings.c.zone.is_(None), *self.scope.conditions).order_by(None)
        query = query.order_by(recordings.c.number).limit(_UNDATED_AT_ONCE)
        number = self.after[1] if self.after[0] == NEVER else -NEVER
        while rows := self.connection.execute(
            query.where(recordings.c.number >= sa.literal(number, sa.BigInteger))
        ).all():
            for row in rows:
                yield from sorted(self._cues([row], -NEVER, NEVER)[0], key=lambda cue: cue[0])
            number = rows[-1].number + 1

    def _feeds(self) -> set[tuple[str, bytes]] | None:
        """Those with a recording that matches. None stands for all."""
        if not self.scope.is_selective:
            return None
        query = sa.select(recordings.c.zone, recordings.c.feed).where(*self.scope.conditions)
        return {(zone, feed) for zone, feed in self.connection.execute(query.distinct())}

    def _next_start(self, instant: int) -> int | None:
        """Of the first recording that matches and has not ended by then."""
        started, found = recordings.c.started_ms, list[int]()
        for zone, (since, until) in self.scope.spans.items():
            due = on_air(zone, max(since, instant), until)
            query = sa.select(started).where(due, *self.scope.choices).order_by(started).limit(1)
            found += self.connection.scalars(query).all() if instant < until else []
        return min(found, default=None)

    def _during(self, start: int, end: int, feeds: set[tuple[str, bytes]] | None) -> Iterator[Cue]:
        for zone, (since, until) in self.scope.spans.items():
            window = max(start, since), min(end, until)
            if window[0] >= window[1]:
                continue
            by_feed = defaultdict(list)
            for row in self._load(zone, window, REACH_MS):
                by_feed[row.feed].append(row)
            for feed, rows in by_feed.items():
                if feeds is None or (zone, feed) in feeds:
                    yield from self._whole(rows, zone, window)

    def _whole(self, rows: Sequence[Row], zone: str, window: tuple[int, int]) -> list[Cue]:
        """Reads on in both directions while a segment may go on there."""
        margin, own = REACH_MS, recordings.c.feed == rows[0].feed
        while True:
            cues, (first, last) = self._cues(rows, *window)
            read = (
                min(window[0] - margin, rows[0].started_ms),
                max(window[1] + margin, *(row.started_ms + row.duration_ms for row in rows)),
            )
            if read[0] <= first - REACH_MS and last + REACH_MS <= read[1]:
                return cues
            margin = max(4 * margin, window[0] - first + REACH_MS, last + REACH_MS - window[1])
            if not (rows := self._load(zone, window, margin, own)):
                return []

    def _load(
        self, zone: str, window: tuple[int, int], margin: int, *conditions: sa.ColumnElement[bool]
    ) -> Sequence[Row]:
        """Also those that do not match, since a segment may begin or end in them."""
        query = _ROWS.add_columns(sa.and_(*self.scope.choices).label("matches"))
        near = on_air(zone, window[0] - margin, window[1] + margin)
        return self.connection.execute(query.where(self.tenant.owned, near, *conditions)).all()

    def _cues(self, rows: Sequence[Row], start: int, end: int) -> tuple[list[Cue], tuple[int, int]]:
        """Those that touch the range, and how far the segments of the labels reach from it."""
        timeline = timeline_of(rows)
        table = timeline.segments
        wanted = np.array([label in self.labels for label in timeline.labels])[table[:, LABEL]]
        table = table[wanted & (table[:, START] < end) & (table[:, END] > start)]
        reach = int(table[:, START].min(initial=start)), int(table[:, END].max(initial=end))
        matches = np.cumsum([0, *(getattr(row, "matches", True) for row in rows)])
        chosen = matches[table[:, LAST] + 1] > matches[table[:, FIRST]]
        cues: list[Cue] = []
        for place, begin, stop, confidence, first, _ in table[chosen].tolist():
            row, label = rows[first], timeline.labels[place]
            own_start = begin - (row.started_ms or 0) + offset_ms(row.part)
            key = begin if row.zone else NEVER, row.number, own_start, self.labels.index(label)
            if key > self.after and self.search.allows(stop - begin):
                cues.append((key, row, label, stop - begin, confidence))
        return cues, reach
