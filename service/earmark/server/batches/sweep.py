"""Removes what is no longer needed. Every step is safe to repeat, and to stop halfway."""

from itertools import groupby

import sqlalchemy as sa

from earmark.server.batches.schemas import ItemState
from earmark.server.batches.store import AT_ONCE, Store
from earmark.server.batches.totals import fold_increments
from earmark.server.batches.webhooks import announce_ended
from earmark.store.analyses import release
from earmark.store.database import now
from earmark.store.tables import (
    ACCEPTED,
    DELETED,
    RECEIVING,
    batches,
    item_revisions,
    items,
    results,
)

_DAY_S = 86_400


def sweep(store: Store, *, retention_days: float) -> None:
    """What needs only the database comes first, so that it goes on while the storage is away."""
    fold_increments(store)
    announce_ended(store)
    while ended := store.dbos.list_workflows(
        status="SUCCESS", limit=AT_ONCE, load_input=False, load_output=False
    ):
        store.delete_jobs([workflow.workflow_id for workflow in ended])
    _purge_old_batches(store, retention_days)
    delete_used_audio(store)


def purge_batch(store: Store, batch_id: str) -> None:
    """Audio first: while the rows exist, a later sweep can finish the job."""
    store.storage.delete_batch(batch_id)
    with store.transaction() as connection:
        own = results.delete().where(results.c.batch_id == batch_id)
        release(connection, connection.scalars(own.returning(results.c.analysis)).all())
        connection.execute(item_revisions.delete().where(item_revisions.c.batch_id == batch_id))
        connection.execute(items.delete().where(items.c.batch_id == batch_id))
        connection.execute(batches.delete().where(batches.c.id == batch_id))


def delete_used_audio(store: Store, only_batch: str | None = None) -> None:
    """A failed item keeps its audio for as long as its batch lasts, so that it can run again."""
    query = sa.select(items.c.batch_id, items.c.position).limit(AT_ONCE)
    query = query.where(items.c.has_audio, items.c.state.in_([ItemState.DONE, ItemState.CANCELLED]))
    if only_batch:
        query = query.where(items.c.batch_id == only_batch)
    while True:
        with store.transaction() as connection:
            used = sorted((row.batch_id, row.position) for row in connection.execute(query))
        if not used:
            return
        for batch_id, rows in groupby(used, key=lambda row: row[0]):
            indexes = [index for _, index in rows]
            store.storage.delete(batch_id, indexes)
            these = items.c.batch_id == batch_id, items.c.position.in_(indexes)
            with store.transaction() as connection:
                connection.execute(items.update().where(*these).values(has_audio=False))


def _purge_old_batches(store: Store, retention_days: float) -> None:
    with store.transaction() as connection:
        cutoff = now(connection) - retention_days * _DAY_S
        recent = sa.exists().where(
            items.c.batch_id == batches.c.id,
            sa.or_(items.c.ended_at.is_(None), items.c.ended_at >= cutoff),
        )
        expired = sa.and_(
            batches.c.stage == ACCEPTED,
            batches.c.created_at < cutoff,
            ~batches.c.corrected,
            ~recent,
        )
        abandoned = sa.and_(
            batches.c.stage == RECEIVING, batches.c.created_at < now(connection) - _DAY_S
        )
        hidden = batches.update().where(expired | abandoned)
        connection.execute(hidden.values(stage=DELETED, idempotency_key=None))
        doomed = connection.scalars(sa.select(batches.c.id).where(batches.c.stage == DELETED)).all()
    for batch_id in doomed:
        purge_batch(store, batch_id)
