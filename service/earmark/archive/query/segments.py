"""Finding the longest segments of many recordings.

Segments have no rows of their own. The store knows each recording's longest per label, and the n
longest segments of all lie in the n recordings whose longest is longest. Only those are unpacked.
Under a `max_length`, as after a cursor, so are all that have a longer one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic import TypeAdapter

from earmark.archive.changes import Row, offset_ms
from earmark.archive.query.cursors import Number, read_cursor, write_cursor
from earmark.archive.query.filters import Scope, first_rows, with_totals_of
from earmark.archive.schemas import Moment, MomentSearch, Page
from earmark.archive.tenant import Tenant
from earmark.dates import on_the_clock
from earmark.sources.files import display_name
from earmark.store.encoding import segment_labels, unpack_segments
from earmark.store.tables import contents, label_totals, recordings

# Segments are sorted by the first four columns, each from the largest down.
_LENGTH, _RECORDING, _MINUS_START, _LABEL, _CONFIDENCE = range(5)
_KEY = TypeAdapter(tuple[Number, Number, Number, Number])
_RECORDINGS_PER_QUERY = 500

Key = tuple[int, int, int, int]


# What a segment shows of its recording.
SHOWN = recordings.c["id", "name", "source", "part", "started_ms", "zone", "feed"]


def find_segments(
    tenant: Tenant, search: MomentSearch, *, limit: int | None = None, cursor: str | None = None
) -> Page[Moment]:
    after = read_cursor(cursor, _KEY) if cursor else None
    shortest_ms, longest_ms = search.lengths_ms
    if longest_ms is not None and not (after and after[_LENGTH] <= longest_ms):
        after = longest_ms + 1, 0, 0, 0
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, search)
        labels = scope.segment_labels(search.label)
        numbers = _candidates(connection, scope, labels, shortest_ms, after, limit and limit + 1)
        unsearched = scope.unsearched()
    shown: dict[int, tuple[Row, list[str]]] = {}
    tables = [np.zeros((0, 5), np.int64)]
    for first in range(0, len(numbers), _RECORDINGS_PER_QUERY):
        some = numbers[first : first + _RECORDINGS_PER_QUERY]
        if limit and after:
            tables = [best := _sorted_after(np.concatenate(tables), after)[: limit + 1]]
            shown = {number: shown[number] for number in best[:, _RECORDING].tolist()}
            if len(best) > limit:
                # The recordings still to come lose a tie, so only a longer segment counts.
                shortest_ms = int(best[-1, _LENGTH]) + 1
        if after:
            highest_ms = min(after[_LENGTH], longest_ms or after[_LENGTH])
            if shortest_ms > highest_ms:
                break
            some = _with_lengths(tenant, some, shortest_ms, highest_ms)
        for row in _load(tenant, some):
            own_labels = segment_labels(row.totals, row.sounds)
            shown[row.number] = row, own_labels
            tables.append(_table(row, scope, [x in labels for x in own_labels], shortest_ms))
    table = _sorted_after(np.concatenate(tables), after)
    page = table[:limit]
    following = write_cursor(*page[-1, :_CONFIDENCE].tolist()) if len(table) > len(page) else None
    return Page(
        page,
        following,
        labels=scope.labels,
        unsearched=unsearched,
        make=lambda row: _moment(row.tolist(), shown),
    )


def _candidates(
    connection: sa.Connection,
    scope: Scope,
    labels: Sequence[str],
    shortest_ms: int,
    after: Key | None,
    count: int | None,
) -> list[int]:
    """The recordings of all earlier pages, which may have more to give, and `count` further.

    The largest number comes first.
    """
    earlier: set[int] = set()
    further: list[tuple[int, int]] = []
    number = recordings.c.number
    conditions = scope.conditions
    if scope.is_timed:  # the longest of a recording that reaches out of the range may lie there
        started, ended = recordings.c.started_ms, recordings.c.started_ms + recordings.c.duration_ms
        inside = sa.or_(
            sa.false(),
            *(
                (recordings.c.zone == zone) & (started >= since) & (ended <= until)
                for zone, (since, until) in scope.spans.items()
            ),
        )
        earlier.update(connection.scalars(sa.select(number).where(*conditions, ~inside)))
        conditions = [*conditions, inside]
    for label in [None] if scope.are_usual(labels) else set(labels):
        rows: sa.FromClause = recordings
        longest = recordings.c.longest_ms
        if label is not None:
            rows, longest = with_totals_of(label), label_totals.c.longest_ms
        query = sa.select(longest, number).select_from(rows)
        query = query.where(longest >= shortest_ms, *conditions)
        if after:
            last = sa.tuple_(*(sa.literal(value, sa.BigInteger) for value in after[:2]))
            seen = connection.execute(query.where(sa.tuple_(longest, number) >= last))
            earlier.update(recording for _, recording in seen)
            query = query.where(sa.tuple_(longest, number) < last)
        further += map(tuple, connection.execute(first_rows(query, count, rising=False)))
    earlier.update(number for _, number in sorted(further, reverse=True)[:count])
    return sorted(earlier, reverse=True)


def _with_lengths(tenant: Tenant, numbers: list[int], least_ms: int, most_ms: int) -> list[int]:
    """Those with such a segment, of any label. This costs a fraction of loading them."""
    query = sa.select(contents.c.recording, contents.c.segments)
    with tenant.reading() as connection:
        rows = connection.execute(query.where(contents.c.recording.in_(numbers))).all()
    if not rows:
        return []
    tables = [unpack_segments(packed) for _, packed in rows]
    _, start, end, _ = np.concatenate(tables).T
    owners = np.repeat([number for number, _ in rows], [len(table) for table in tables])
    return list(set(owners[(end - start >= least_ms) & (end - start <= most_ms)].tolist()))


def _load(tenant: Tenant, numbers: Sequence[int]) -> Sequence[Row]:
    columns = recordings.c.number, recordings.c.totals, contents.c.sounds, *SHOWN
    query = (
        sa.select(*columns, contents.c.segments).join_from(recordings, contents).where(tenant.owned)
    )
    with tenant.reading() as connection:
        return connection.execute(query.where(recordings.c.number.in_(numbers))).all()


def _table(row: Row, scope: Scope, wanted: list[bool], shortest_ms: int) -> NDArray[np.int64]:
    """`wanted` has a value for each of the recording's labels."""
    place, start, end, confidence = unpack_segments(row.segments).T
    table = np.stack([end - start, 0 * start + row.number, -start, place, confidence], axis=1)
    chosen = np.array(wanted)[place] & (end - start >= shortest_ms) & scope.touches(row, start, end)
    return np.compress(chosen, table, axis=0)


def _sorted_after(table: NDArray[np.int64], after: Key | None) -> NDArray[np.int64]:
    if after:
        keys = table[:, :_CONFIDENCE]
        deciding = np.argmax(keys != after, axis=1)
        table = table[(keys < after)[np.arange(len(table)), deciding]]
    return table[np.lexsort(table[:, _LABEL::-1].T)[::-1]]


def _moment(row: list[int], shown: dict[int, tuple[Row, list[str]]]) -> Moment:
    recording, labels = shown[row[_RECORDING]]
    label, start_ms = labels[row[_LABEL]], -row[_MINUS_START]
    return moment_of(recording, label, start_ms, row[_LENGTH], row[_CONFIDENCE])


def on_air_fields(recording: Row, start_ms: int, end_ms: int) -> dict[str, Any]:
    """Those of a moment. The recording has the columns `SHOWN`."""
    if not recording.zone:
        return {}
    zero = recording.started_ms - offset_ms(recording.part)
    return {
        "started_at": on_the_clock(zero + start_ms, recording.zone),
        "ended_at": on_the_clock(zero + end_ms, recording.zone),
        "feed": display_name(recording.feed),
    }


def moment_of(recording: Row, label: str, start_ms: int, length_ms: int, confidence: int) -> Moment:
    return Moment(
        id=recording.id,
        name=recording.name,
        source=recording.source and display_name(recording.source),
        label=label,
        start=start_ms / 1000,
        end=(start_ms + length_ms) / 1000,
        duration=length_ms / 1000,
        confidence=confidence / 1000,
        **on_air_fields(recording, start_ms, start_ms + length_ms),
    )
