"""The store's rows as clients see them."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from earmark.server.batches.roots import from_column
from earmark.server.batches.schemas import UNFINISHED, BatchSummary, Item, ItemState, Webhook
from earmark.sources.files import display_name
from earmark.store.tables import batches, items

HAS_ENDED = ~sa.exists().where(items.c.batch_id == batches.c.id, items.c.state.in_(UNFINISHED))
_COUNTS = (
    sa.select(items.c.state, sa.func.count())
    .where(items.c.batch_id == sa.bindparam("batch"))
    .group_by(items.c.state)
)


def summary_of(connection: sa.Connection, batch: sa.Row[Any]) -> BatchSummary:
    counts = {state.value: 0 for state in ItemState}
    counts |= {row[0]: row[1] for row in connection.execute(_COUNTS, {"batch": batch.id})}
    total, unfinished = sum(counts.values()), sum(counts[state] for state in UNFINISHED)
    started = counts[ItemState.QUEUED] < total
    return BatchSummary(
        id=batch.id,
        state="done" if not unfinished else "running" if started else "queued",
        progress=1 - unfinished / max(1, total),
        counts=counts,
        created_at=datetime.fromtimestamp(round(batch.created_at), UTC),
        name=batch.name,
    )


def webhook_of(batch: sa.Row[Any]) -> Webhook | None:
    if not batch.webhook_url:
        return None
    return Webhook(url=batch.webhook_url, state=batch.webhook_state, secret=batch.webhook_secret)


def item_of(row: sa.Row[Any]) -> Item:
    source = from_column(row.source)
    return Item(
        index=row.position,
        name=row.name,
        state=row.state,
        error=row.error,
        waiting=row.fault,
        source=source and display_name(source),
        recording=row.recording_id,
    )
