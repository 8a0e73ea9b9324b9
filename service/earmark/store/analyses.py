"""Stored analyses. One never changes, and lasts while an item, a recording or a revision has it."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from earmark.arrays import TimedArray
from earmark.intervals import Interval
from earmark.store.encoding import Chunk, Chunks, Document, Packed, unpack_array, unpack_document
from earmark.store.tables import analyses, arrays, contents, results, revisions

# Built once, since that takes longer than running them.
_CHUNKS = (
    sa.select(*arrays.c[*Chunk._fields])
    .where(arrays.c.analysis == sa.bindparam("number"))
    .where(arrays.c.end >= sa.bindparam("first"), arrays.c.start < sa.bindparam("last"))
    .order_by(arrays.c.name, arrays.c.start)
)
_NAMED_CHUNKS = _CHUNKS.where(arrays.c.name.in_(sa.bindparam("names")))
_DATA = sa.select(*arrays.c["analysis", "start", "data"]).where(
    arrays.c.name == sa.bindparam("name"), arrays.c.analysis.in_(sa.bindparam("numbers"))
)
_AT_ONCE, _BYTES_AT_ONCE, _CHUNKS_AT_ONCE = 500, 1 << 19, 12
_NEXT_CHUNKS = (
    sa.select(*arrays.c[*Chunk._fields])
    .where(arrays.c.analysis == sa.bindparam("number"), arrays.c.name == sa.bindparam("name"))
    .where(arrays.c.start > sa.bindparam("after"))
    .order_by(arrays.c.start)
    .limit(_CHUNKS_AT_ONCE)
)


def add_analyses(connection: sa.Connection, packed: Sequence[Packed]) -> list[int]:
    """Their numbers, which are higher than any before."""
    insert = analyses.insert().returning(analyses.c.number, sort_by_parameter_order=True)
    numbers = list(connection.scalars(insert, [{"document": own.document} for own in packed]))
    rows: list[dict[str, object]] = []
    size = 0
    for number, own in zip(numbers, packed, strict=True):
        for chunk in own.chunks:
            if size > _BYTES_AT_ONCE:
                connection.execute(arrays.insert(), rows)
                rows, size = [], 0
            rows.append({"analysis": number, **chunk._asdict()})
            size += len(chunk.data)
    if rows:
        connection.execute(arrays.insert(), rows)
    return numbers


def release(connection: sa.Connection, numbers: Sequence[int]) -> None:
    """Delete those that nothing has any more."""
    unused = [
        ~sa.exists().where(holder.c.analysis == analyses.c.number)
        for holder in (contents, results, revisions)
    ]
    for first in range(0, len(numbers), _AT_ONCE):
        these = analyses.c.number.in_(numbers[first : first + _AT_ONCE])
        connection.execute(analyses.delete().where(these, *unused))


def read_document(connection: sa.Connection, number: int) -> Document:
    query = sa.select(analyses.c.document).where(analyses.c.number == number)
    return unpack_document(connection.execute(query).scalar_one())


def read_chunks(
    connection: sa.Connection,
    number: int,
    names: Collection[str] | None = None,
    during: Interval = (0, math.inf),
) -> list[Chunk]:
    given = {"number": number, "first": during[0], "last": during[1], "names": list(names or ())}
    query = _CHUNKS if names is None else _NAMED_CHUNKS
    return [Chunk(*row) for row in connection.execute(query, given)]


def each_chunk(connection: sa.Connection, number: int, name: str) -> Iterator[Chunk]:
    """Of one array, with only a few in memory at a time."""
    given = {"number": number, "name": name, "after": -1.0}
    while True:
        chunks = [Chunk(*row) for row in connection.execute(_NEXT_CHUNKS, given)]
        yield from chunks
        if len(chunks) < _CHUNKS_AT_ONCE:
            return
        given["after"] = chunks[-1].start


def copy_chunks(connection: sa.Connection, number: int) -> Chunks | None:
    """All of an analysis. None if it was deleted meanwhile."""
    query = sa.select(arrays.c.name).where(arrays.c.analysis == number).distinct()
    names = connection.scalars(query).all()
    chunks = Chunks(chunk for name in names for chunk in each_chunk(connection, number, name))
    return chunks if connection.scalars(query).all() else None


def read_data(
    connection: sa.Connection, numbers: Collection[int], name: str
) -> list[tuple[int, float, bytes]]:
    """One array of many analyses: each chunk's analysis, start and packed data, in order."""
    if connection.dialect.name == "postgresql":
        sa.event.listen(connection, "before_cursor_execute", _in_binary, once=True)
    rows = connection.execute(_DATA, {"name": name, "numbers": list(numbers)}).all()
    return sorted(map(tuple, rows))


def _in_binary(connection: sa.Connection, cursor: Any, *_: object) -> None:
    """Otherwise PostgreSQL spells each byte as two digits."""
    from psycopg.pq import Format

    cursor.format = Format.BINARY


def read_arrays(
    connection: sa.Connection,
    number: int,
    names: Collection[str] | None = None,
    during: Interval = (0, math.inf),
) -> dict[str, TimedArray]:
    """Those that it has. Only the chunks of the range are read."""
    chunks = read_chunks(connection, number, names, during)
    by_name = groupby(chunks, key=lambda chunk: chunk.name)
    return {name: unpack_array(list(own)).during(*during) for name, own in by_name}
