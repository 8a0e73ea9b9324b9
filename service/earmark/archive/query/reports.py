"""Sums over recordings, or over the time that they cover."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from earmark.archive.changes import MUSIC
from earmark.archive.query.airtime import Airtime
from earmark.archive.query.amounts import COUNT, no_amounts, of_recordings, summed
from earmark.archive.query.filters import Scope
from earmark.archive.query.periods import read_dayparts
from earmark.archive.query.search import date_of
from earmark.archive.schemas import UNDATED, UNLABELLED, Grouping, Report, ReportRow, ReportSearch
from earmark.archive.tenant import Tenant, in_chunks
from earmark.arrays import Spans
from earmark.dates import DAY_MS, on_the_clock
from earmark.errors import InvalidOptionError
from earmark.sources.files import display_name
from earmark.store.tables import recordings

_UPLOADS = "(uploads)"
_DAY_S = 86_400


@dataclass
class _Table:
    groups: Sequence[str]
    amounts: Spans
    count: int  # of different recordings
    ids: Sequence[str] = ()
    feeds: Sequence[str | None] = ()


def make_report(tenant: Tenant, search: ReportSearch) -> Report:
    by = search.by
    if search.daypart and by is not Grouping.DAYPART:
        raise InvalidOptionError("Dayparts are for a report by daypart. Choose that one.")
    if search.file_date and by is not Grouping.MONTH:
        raise InvalidOptionError("The files' dates are for a report by month. Choose that one.")
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, search)
        scope.find(search.label)
        unsearched = scope.unsearched()
        if search.file_date or by in (Grouping.RECORDING, Grouping.FOLDER):
            table = _by_file(connection, scope, by)
        else:
            table = _by_clock(tenant, connection, scope, search)
    sums = table.amounts.sum(axis=0, keepdims=True)
    sums[:, COUNT] = table.count
    (total,) = _rows(_Table(["total"], sums, table.count), scope.labels)
    labels = scope.labels
    report: Report = {"by": by, "labels": labels, "rows": _rows(table, labels), "total": total}
    if unsearched:
        report["unsearched"] = unsearched
    return report


def prepare_reports(tenant: Tenant, ids: Sequence[str]) -> None:
    """Sum the days of these recordings now, so that no report has to."""
    started, instants = recordings.c.started_ms, list[int]()
    query = sa.select(sa.func.min(started), sa.func.max(started + recordings.c.duration_ms))
    for own in in_chunks(ids):
        with tenant.reading() as connection:
            span = connection.execute(query.where(recordings.c.id.in_(own))).one()
        instants += [instant for instant in span if instant is not None]
    if not instants:
        return
    first, last = min(instants), max(instants)
    since, until = (
        on_the_clock((instant // DAY_MS + days) * DAY_MS, "UTC")
        for instant, days in ((first, -1), (last, 2))
    )
    make_report(
        tenant, ReportSearch.model_construct(by=Grouping.MONTH, since=str(since), until=str(until))
    )


def _by_file(connection: sa.Connection, scope: Scope, by: Grouping) -> _Table:
    column, group_of = _grouping(by)
    query = sa.select(column).where(*scope.conditions)
    if by is Grouping.RECORDING:
        query = query.add_columns(recordings.c.id)
        query = query.order_by(recordings.c.folded_name, recordings.c.number)
        (names, ids), amounts = of_recordings(connection, query, scope)
        return _Table(names, amounts, len(ids), ids)
    (keys,), amounts = of_recordings(connection, query, scope)
    groups = list(map(group_of, keys))
    places = {group: place for place, group in enumerate(sorted(set(groups)))}
    return _Table(
        list(places), summed(amounts, [places[x] for x in groups], len(places)), len(keys)
    )


def _grouping(by: Grouping) -> tuple[sa.ColumnElement[Any], Callable[[Any], str]]:
    if by is Grouping.MONTH:
        month_of = cache(lambda day: date_of(day * _DAY_S).isoformat()[:7])
        return recordings.c.modified_at, lambda modified_at: month_of(modified_at // _DAY_S)
    if by is Grouping.FOLDER:
        shown = cache(display_name)
        return recordings.c.source, lambda path: shown(os.path.dirname(path)) if path else _UPLOADS
    return recordings.c.name, str


def _by_clock(
    tenant: Tenant, connection: sa.Connection, scope: Scope, search: ReportSearch
) -> _Table:
    """By feed and then by time. A month sums all feeds."""
    by, (dayparts, minutes) = search.by, read_dayparts(search.daypart)
    keys: list[tuple[bytes, str]] = []
    tables, members = [no_amounts(0, scope.labels)], [np.zeros((0, 2), np.int64)]
    for zone in scope.spans:
        if cells := Airtime(tenant, connection, scope, zone).cells(by, minutes):
            members.append(cells.members + np.array([len(keys), 0]))
            feeds = [b""] * len(cells.feeds) if by is Grouping.MONTH else cells.feeds
            keys += zip(feeds, cells.periods, strict=True)
            tables.append(cells.amounts)
    # Hours stay as they come, since the names of a doubled one do not sort everywhere.
    orders: dict[Grouping, Callable[[str], Any]] = {
        Grouping.HOUR: lambda _: 0,
        Grouping.DAYPART: dayparts.index,
    }
    order = orders.get(by, str)
    rows = sorted(dict.fromkeys(keys), key=lambda key: (key[0], order(key[1])))
    place_of = {key: place for place, key in enumerate(rows)}
    places = np.array([place_of[key] for key in keys], np.int64)
    amounts = summed(np.concatenate(tables), places, len(rows))
    own_cells, numbers = np.concatenate(members).T
    pairs = np.unique(places[own_cells] << 32 | numbers)
    amounts[:, COUNT] = np.bincount(pairs >> 32, minlength=len(rows))
    query = sa.select(recordings.c.number).where(recordings.c.zone.is_(None), *scope.conditions)
    _, undated = of_recordings(connection, query, scope)
    if len(undated):
        rows, amounts = [*rows, (b"", UNDATED)], np.vstack([amounts, undated.sum(axis=0)])
    shown, count = cache(display_name), len(np.unique(numbers)) + len(undated)
    names = [shown(feed) or None for feed, _ in rows]
    return _Table([group for _, group in rows], amounts, count, feeds=names)


def _rows(table: _Table, labels: list[str]) -> list[ReportRow]:
    counts, uncovered, durations, overlaps, unlabelled, *totals = table.amounts.T
    alone = (totals[labels.index(MUSIC)] if MUSIC in labels else overlaps) - overlaps
    seconds = np.array([durations, alone, overlaps, unlabelled, uncovered, *totals]) / 1000
    shares = (np.array([*totals, unlabelled]) / np.maximum(durations, 1)).round(4)
    nothing, shared = [None] * len(counts), [*labels, UNLABELLED]
    return [
        {
            "group": group,
            "id": recording_id,
            "feed": feed,
            "recordings": count,
            "duration": times[0],
            "totals": dict(zip(labels, times[5:], strict=True)),
            "music_alone": times[1],
            "music_under_speech": times[2],
            "unlabelled": times[3],
            "uncovered": times[4],
            "shares": dict(zip(shared, own_shares, strict=True)),
        }
        for group, recording_id, feed, count, times, own_shares in zip(
            table.groups,
            table.ids or nothing,
            table.feeds or nothing,
            counts.tolist(),
            zip(*seconds.tolist(), strict=True),
            zip(*shares.tolist(), strict=True),
            strict=True,
        )
    ]
