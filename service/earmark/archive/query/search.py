"""Finding recordings: by what they hold, or by id or path."""

import json
import operator
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from pydantic import FiniteFloat, TypeAdapter

from earmark.archive.query.cursors import Number, Text, read_cursor, write_cursor
from earmark.archive.query.filters import MILLION, NEVER, Scope, first_rows, with_totals_of
from earmark.archive.schemas import Filters, Page, Recording, Search
from earmark.archive.tenant import Tenant, starts_with
from earmark.dates import on_the_clock
from earmark.errors import InvalidOptionError, NotFoundError
from earmark.sources.files import display_name
from earmark.sources.locations import in_bucket
from earmark.store.keys import key_of
from earmark.store.tables import label_totals, recordings

SHOWN = recordings.c[
    "id",
    "name",
    "source",
    "duration_ms",
    "totals",
    "modified_at",
    "corrected",
    "bundle",
    "started_ms",
    "started_from",
    "zone",
    "feed",
]
_EPOCH = datetime.fromtimestamp(0, UTC)
_NUMBERS = TypeAdapter(tuple[Number, Number])
_ON_AIR = sa.func.coalesce(recordings.c.started_ms, sa.literal(NEVER, sa.BigInteger))
_OWN_ORDERS: dict[str, tuple[sa.ColumnElement[Any], TypeAdapter[Any]]] = {
    "name": (recordings.c.folded_name, TypeAdapter(tuple[Text, Number])),
    "time": (_ON_AIR, _NUMBERS),
    "date": (recordings.c.modified_at, TypeAdapter(tuple[FiniteFloat, Number])),
    "duration": (recordings.c.duration_ms, _NUMBERS),
}
_ID_START = re.compile("[0-9a-f]{8,32}")


def find_recordings(
    tenant: Tenant, search: Search, *, limit: int | None = None, cursor: str | None = None
) -> Page[Recording]:
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, search)
        rows, key, cursor_shape = _order(search.sort.strip(), scope)
        query = sa.select(key.label("key"), recordings.c.number).select_from(rows)
        query = query.where(*scope.conditions)
        rising = (key is recordings.c.folded_name or key is _ON_AIR) != search.reverse
        if cursor:
            last_key, last_number = read_cursor(cursor, cursor_shape)
            last = sa.tuple_(sa.literal(last_key, key.type), sa.literal(last_number, sa.BigInteger))
            beyond = operator.gt if rising else operator.lt
            query = query.where(beyond(sa.tuple_(key, recordings.c.number), last))
        # Only keys are sorted: PostgreSQL would sort whole rows on disk.
        keys = first_rows(query, limit and limit + 1, rising=rising).subquery()
        sounds = scope.sound_totals()
        whole = sa.select(keys, *SHOWN, *sounds.values())
        whole = whole.join(recordings, recordings.c.number == keys.c.number)
        order = map(sa.asc if rising else sa.desc, keys.c)
        found = connection.execute(whole.order_by(*order)).all()
        unsearched = scope.unsearched()
    page = found[:limit]
    following = write_cursor(page[-1].key, page[-1].number) if found != page else None
    listed = [recording_of(row, list(sounds)) for row in page]
    return Page(listed, following, labels=scope.labels, sounds=scope.sounds, unsearched=unsearched)


def recording_of(row: sa.Row[*tuple[Any, ...]], sounds: Sequence[str] = ()) -> Recording:
    """The row has the columns `SHOWN`, and ends with the milliseconds of these named sounds."""
    totals = json.loads(row.totals)
    for place, label in enumerate(sounds, len(row) - len(sounds)):
        if row[place] is not None:
            totals.setdefault(label, row[place] / 1000)
    return Recording(
        id=row.id,
        name=row.name,
        source=row.source and display_name(row.source),
        duration=row.duration_ms / 1000,
        totals=totals,
        date=date_of(row.modified_at),
        corrected=row.corrected,
        bundle=row.bundle,
        started_at=row.zone and on_the_clock(row.started_ms, row.zone),
        started_from=row.started_from,
        feed=row.feed and display_name(row.feed),
    )


def date_of(modified_at: float) -> datetime:
    """Files can carry any date, also one that no calendar holds."""
    try:
        return _EPOCH + timedelta(seconds=modified_at // 1)
    except OverflowError:
        return _EPOCH


def _order(
    sort: str, scope: Scope
) -> tuple[sa.FromClause, sa.ColumnElement[Any], TypeAdapter[Any]]:
    """What to select from, the key, and the shape of a cursor."""
    if sort.lower() in _OWN_ORDERS:
        return recordings, *_OWN_ORDERS[sort.lower()]
    try:
        label = scope.label(sort.removesuffix("%"))
    except InvalidOptionError as error:
        choices = ", ".join([*_OWN_ORDERS, *scope.labels])
        raise InvalidOptionError(
            f"There is no order {sort!r:.80}. Choose from {choices}, or a share such as "
            f"{scope.labels[0]}%." + " A named sound will do too." * bool(scope.sounds)
        ) from error
    amount: sa.ColumnElement[int] = label_totals.c.total_ms
    if sort.endswith("%"):
        amount = (
            amount * MILLION // sa.func.nullif(recordings.c.duration_ms, 0, type_=sa.BigInteger)
        )
    return with_totals_of(label), sa.func.coalesce(amount, -1), _NUMBERS


def pick(tenant: Tenant, references: Sequence[str], filters: Filters) -> list[Recording]:
    """Each reference is an id or its start, a name, or a file, folder or S3 prefix."""
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, filters)
        numbers = {n for text in references for n in _numbers(tenant, connection, text)}
        query = sa.select(recordings.c.number, *SHOWN).where(*scope.conditions)
        if references:
            query = query.where(recordings.c.number.between(min(numbers), max(numbers)))
        rows = connection.execute(query.order_by(recordings.c.folded_name, recordings.c.id)).all()
    return [recording_of(row) for row in rows if not references or row.number in numbers]


def _numbers(tenant: Tenant, connection: sa.Connection, reference: str) -> Sequence[int]:
    owned = sa.select(recordings.c.number).where(tenant.owned)
    if _ID_START.fullmatch(reference):
        ids = recordings.c.id.between(reference.ljust(32, "0"), reference.ljust(32, "f"))
        found = connection.scalars(owned.where(ids)).all()
        if len(found) > 1:
            raise InvalidOptionError(f"Several ids start with {reference}. Give more of the id.")
        if found:
            return found
    if in_bucket(reference):
        location = reference.rstrip("/")
        folder = f"{location}/"
    else:
        location = os.path.realpath(reference)
        folder = os.path.join(location, "")
    source = recordings.c.source
    lying_there = sa.or_(source == os.fsencode(location), starts_with(source, folder))
    if reference and (found := connection.scalars(owned.where(lying_there)).all()):
        return found
    named = recordings.c.name_key == key_of(tenant.owner, reference)
    if found := connection.scalars(owned.where(named)).all():
        return found
    raise NotFoundError(
        f"The archive has no recording with the id, path or name {display_name(reference)!r}. "
        "`earmark search` lists the ids."
    )
