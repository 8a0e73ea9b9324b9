"""Sums over recordings."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json

from earmark.archive.changes import MUSIC
from earmark.archive.query.filters import Scope
from earmark.archive.query.search import date_of
from earmark.archive.schemas import Filters, Grouping, Report, ReportRow
from earmark.archive.tenant import Tenant
from earmark.sources.files import display_name
from earmark.store.tables import recordings

_UPLOADS = "(uploads)"
_DAY_S = 86_400
# So few that they stay in the processor's cache, and are gone before garbage is searched for.
_ROWS_AT_ONCE = 250


def make_report(tenant: Tenant, filters: Filters, by: Grouping) -> Report:
    column, group_of = _grouping(by)
    summed = recordings.c["duration_ms", "music_under_speech_ms", "totals"]
    query = sa.select(column, recordings.c.id, *summed)
    if by is Grouping.RECORDING:
        query = query.order_by(recordings.c.folded_name, recordings.c.number)
    keys: list[Any] = []
    ids: list[str] = []
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, filters)
        labels = scope.labels
        tables = [np.zeros((0, 3 + len(labels)), np.int64)]
        for part in connection.execute(query.where(*scope.conditions)).partitions(_ROWS_AT_ONCE):
            own_keys, own_ids, *columns = zip(*part, strict=True)
            keys += own_keys
            ids += own_ids
            tables.append(_amounts(*columns, labels=labels))
    amounts = np.concatenate(tables)
    if by is Grouping.RECORDING:
        rows = _rows(keys, ids, amounts, labels)
    else:
        own_groups = list(map(group_of, keys))
        places = {group: place for place, group in enumerate(sorted(set(own_groups)))}
        sums = np.zeros((len(places), amounts.shape[1]), np.int64)
        np.add.at(sums, [places[group] for group in own_groups], amounts)
        rows = _rows(list(places), [None] * len(places), sums, labels)
    (total,) = _rows(["total"], [None], amounts.sum(axis=0, keepdims=True), labels)
    return {"by": by, "labels": labels, "rows": rows, "total": total}


def _grouping(by: Grouping) -> tuple[sa.ColumnElement[Any], Callable[[Any], str]]:
    if by is Grouping.MONTH:
        month_of = cache(lambda day: date_of(day * _DAY_S).isoformat()[:7])
        return recordings.c.modified_at, lambda modified_at: month_of(modified_at // _DAY_S)
    if by is Grouping.FOLDER:
        shown = cache(display_name)
        return recordings.c.source, lambda path: shown(os.path.dirname(path)) if path else _UPLOADS
    return recordings.c.name, str


def _amounts(
    durations: Sequence[int], overlaps: Sequence[int], totals: Sequence[str], *, labels: list[str]
) -> NDArray[np.int64]:
    """A row per recording: a count of 1, and then milliseconds, which add up exactly."""
    parsed = from_json(f"[{','.join(totals)}]")
    seconds = np.array([[own.get(label, 0) for own in parsed] for label in labels])
    return np.array([[1] * len(totals), durations, overlaps, *np.rint(1000 * seconds)], np.int64).T


def _rows(
    groups: Sequence[str], ids: Sequence[str | None], amounts: NDArray[np.int64], labels: list[str]
) -> list[ReportRow]:
    counts, durations, overlaps, *totals = amounts.T
    alone = (totals[labels.index(MUSIC)] if MUSIC in labels else overlaps) - overlaps
    seconds = (np.array([durations, alone, overlaps, *totals]) / 1000).tolist()
    return [
        {
            "group": group,
            "id": recording_id,
            "recordings": count,
            "duration": times[0],
            "totals": dict(zip(labels, times[3:], strict=True)),
            "music_alone": times[1],
            "music_under_speech": times[2],
        }
        for group, recording_id, count, times in zip(
            groups, ids, counts.tolist(), zip(*seconds, strict=True), strict=True
        )
    ]
