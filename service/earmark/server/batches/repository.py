"""What one owner can do with batches: submit, list, read, retry, cancel and delete."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from earmark.archive.schemas import RevisionKind
from earmark.detection.findings import Findings
from earmark.errors import KeyReusedError, NotFoundError, StoreError
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.results import Analysis
from earmark.server.batches import item_states
from earmark.server.batches.corrections import ItemCorrections
from earmark.server.batches.downloads import Delivery
from earmark.server.batches.queue import enqueue, tickets_for
from earmark.server.batches.roots import to_column
from earmark.server.batches.schemas import (
    Batch,
    BatchPage,
    Idempotency,
    Item,
    ItemState,
    NewItem,
    Order,
    WebhookState,
)
from earmark.server.batches.store import Store
from earmark.server.batches.summaries import HAS_ENDED, item_of, summary_of, webhook_of
from earmark.server.batches.sweep import delete_used_audio, purge_batch
from earmark.server.batches.webhooks import announce_ended
from earmark.store.analyses import read_arrays
from earmark.store.database import now
from earmark.store.encoding import unpack_document
from earmark.store.tables import (
    ACCEPTED,
    DELETED,
    RECEIVING,
    analyses,
    batches,
    item_revisions,
    items,
    recordings,
    results,
)

_LAST_SAVE = (
    sa.select(item_revisions.c.kind)
    .where(item_revisions.c.batch_id == items.c.batch_id)
    .where(item_revisions.c.position == items.c.position)
    .order_by(item_revisions.c.number.desc())
    .limit(1)
    .scalar_subquery()
)
_AT_RECORDING = (
    sa.select(recordings.c.corrected).where(recordings.c.id == items.c.recording_id)
).scalar_subquery()
# Clients poll with these. Building one takes longer than running it.
_VISIBLE = sa.select(batches).where(
    batches.c.owner == sa.bindparam("owner"), batches.c.stage == ACCEPTED
)
_BATCH = _VISIBLE.where(batches.c.id == sa.bindparam("batch"))
_ENDED = sa.select(batches.c.id).where(batches.c.id == sa.bindparam("batch"), HAS_ENDED)
_ITEMS = (
    sa.select(items, _LAST_SAVE.label("last_save"), _AT_RECORDING.label("at_recording"))
    .where(items.c.batch_id == sa.bindparam("batch"), items.c.position >= sa.bindparam("first"))
    .order_by(items.c.position)
)


class BatchRepository:
    def __init__(self, store: Store, owner: str) -> None:
        self.store = store
        self._owner = owner

    def begin(self, order: Order) -> str:
        """Reserve an id before any audio is stored, so that an upload cut short can be swept."""
        batch_id = f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"  # sorts by age
        options = order.options.model_dump(mode="json", exclude_defaults=True)
        if timeline := order.timeline.model_dump(exclude_none=True):
            options[item_states.TIMELINE] = timeline
        if clock := order.clock.model_dump(exclude_none=True):
            options[item_states.CLOCK] = clock
        if order.started_at:
            options[item_states.STARTS] = order.started_at
        with self.store.transaction() as connection:
            connection.execute(
                batches.insert().values(
                    id=batch_id,
                    owner=self._owner,
                    stage=RECEIVING,
                    created_at=now(connection),
                    options=options,
                    format=order.format,
                    name=order.name,
                    keep=order.keep,
                    webhook_url=order.webhook_url,
                    webhook_secret=order.webhook_secret,
                    webhook_state=order.webhook_url and WebhookState.WAITING,
                )
            )
        return batch_id

    def accept(self, batch_id: str, new: Sequence[NewItem], idempotency: Idempotency | None) -> str:
        """Queue the items, all or none. For a repeated request, the first one's id."""
        accepted = batches.update().where(batches.c.id == batch_id, batches.c.stage == RECEIVING)
        accepted = accepted.values(stage=ACCEPTED)
        if idempotency:
            accepted = accepted.values(
                idempotency_key=idempotency.key, content_hash=idempotency.content_hash
            )
        try:
            with self.store.transaction() as connection:
                if not connection.execute(accepted).rowcount:
                    raise NotFoundError("The upload took over a day. Send smaller batches.")
                self._queue(connection, batch_id, new)
        except sa.exc.IntegrityError:
            if not idempotency:
                raise
            return self._first_with(idempotency)
        return batch_id

    def discard_unless_accepted(self, batch_id: str) -> None:
        """Writes nothing before the audio is gone, since that audio may have filled the disk."""
        query = sa.select(batches.c.stage).where(batches.c.id == batch_id)
        with suppress(StoreError):  # the sweep will do it
            with self.store.transaction() as connection:
                stage = connection.scalar(query)
            if stage == RECEIVING:
                purge_batch(self.store, batch_id)

    def page(self, *, cursor: str | None, limit: int) -> BatchPage:
        query = self._visible().order_by(batches.c.id.desc()).limit(limit + 1)
        with self.store.transaction() as connection:
            rows = connection.execute(query.where(batches.c.id < cursor) if cursor else query).all()
            summaries = [summary_of(connection, row) for row in rows[:limit]]
        return BatchPage(batches=summaries, next_cursor=summaries[-1].id if rows[limit:] else None)

    def batch(self, batch_id: str, *, offset: int = 0, limit: int | None = None) -> Batch:
        given = {"batch": batch_id, "first": offset}
        with self.store.autocommit() as connection:
            batch = self._find(connection, batch_id)
            # The summary comes first, so that a batch said to be done lists no running item.
            summary = summary_of(connection, batch)
            rows = [] if limit == 0 else connection.execute(_ITEMS.limit(limit), given).all()
        listed = [
            item_of(row).model_copy(update={"corrected": self._is_corrected(row)}) for row in rows
        ]
        return Batch(**dict(summary), items=listed, webhook=webhook_of(batch))

    def has_ended(self, batch_id: str) -> bool:
        with self.store.autocommit() as connection:
            self._find(connection, batch_id)
            return connection.scalar(_ENDED, {"batch": batch_id}) is not None

    def delivery(self, batch_id: str) -> Delivery:
        """As the batch was given."""
        with self.store.transaction() as connection:
            batch = self._find(connection, batch_id)
        timeline = TimecodeOptions(**batch.options.get(item_states.TIMELINE, {}))
        return Delivery(Format(batch.format), batch.options.get("model", []), timeline)

    def item(self, batch_id: str, index: int) -> tuple[Item, Analysis | None]:
        query = sa.select(items).where(*item_states.is_item(batch_id, index))
        with self.store.transaction() as connection:
            self._find(connection, batch_id)
            if (row := connection.execute(query).first()) is None:
                raise NotFoundError(f"This batch has no item {index}. Items count from 0.")
            result = sa.select(analyses).join(results)
            stored = connection.execute(
                result.where(*item_states.is_item(batch_id, index, results))
            ).first()
            if stored is None:
                return item_of(row), None
            arrays = read_arrays(connection, stored.number)
        return item_of(row), Findings(unpack_document(stored.document).analysis, arrays).listed()

    def corrections(self, batch_id: str, index: int, own: Analysis) -> ItemCorrections:
        """`own` is what `item` gave."""
        return ItemCorrections(self.store, self._owner, batch_id, index, own)

    def rename(self, batch_id: str, name: str | None) -> None:
        with self.store.transaction() as connection:
            self._find(connection, batch_id)
            connection.execute(batches.update().where(batches.c.id == batch_id).values(name=name))

    def retry(self, batch_id: str, indexes: Sequence[int] | None) -> None:
        """The batch then ends a second time, and calls its webhook again."""
        chosen = [items.c.position.in_(indexes)] if indexes else []
        with self.store.transaction() as connection:
            batch = self._find(connection, batch_id)
            revived = item_states.revive_items(
                self.store, connection, self._owner, batch_id, *chosen
            )
            if revived and batch.webhook_url:
                change = batches.update().where(batches.c.id == batch_id)
                connection.execute(change.values(webhook_state=WebhookState.WAITING))

    def cancel(self, batch_id: str) -> None:
        """Finished items keep their results. Workers drop the rest within a second."""
        with self.store.transaction() as connection:
            self._find(connection, batch_id)
            job_ids = item_states.cancel_items(connection, batch_id)
        with suppress(StoreError):  # the sweep will do it
            self.store.delete_jobs(job_ids)
            announce_ended(self.store, batch_id)
            delete_used_audio(self.store, batch_id)

    def delete(self, batch_id: str) -> None:
        with self.store.transaction() as connection:
            self._find(connection, batch_id)
            job_ids = item_states.cancel_items(connection, batch_id)
            gone = batches.update().where(batches.c.id == batch_id)
            connection.execute(gone.values(stage=DELETED, idempotency_key=None))
        with suppress(StoreError):  # the sweep will do it
            self.store.delete_jobs(job_ids)
            purge_batch(self.store, batch_id)

    def _queue(self, connection: sa.Connection, batch_id: str, new: Sequence[NewItem]) -> None:
        tickets = tickets_for(connection, self._owner, batch_id, range(len(new)))
        rows = [
            {
                "position": ticket.index,
                "name": item.name,
                "source": to_column(item.source),
                "has_audio": item.source is None,
                "job_id": ticket.job_id,
                "turn": ticket.turn,
            }
            for item, ticket in zip(new, tickets, strict=True)
        ]
        connection.execute(items.insert().values(batch_id=batch_id, state=ItemState.QUEUED), rows)
        for ticket in tickets:
            enqueue(self.store, connection, ticket)
        self.store.notify_workers(connection)

    def _is_corrected(self, row: sa.Row[Any]) -> bool:
        saved = row.last_save not in (None, RevisionKind.REVERTED)
        if row.at_recording is None or row.at_recording == saved:
            return saved
        if row.sound is not None:
            with self.store.transaction() as connection:
                at_home = row.sound == item_states.sound_of(connection, row.recording_id)
            return bool(row.at_recording) if at_home else saved
        own = self.item(row.batch_id, row.position)[1]
        return bool(own and self.corrections(row.batch_id, row.position, own).current().corrected)

    def _visible(self) -> sa.Select[Any]:
        return _VISIBLE.params(owner=self._owner)

    def _find(self, connection: sa.Connection, batch_id: str) -> sa.Row[Any]:
        # PostgreSQL cannot even compare text that holds a NUL.
        if batch_id.isalnum():
            row = connection.execute(_BATCH, {"owner": self._owner, "batch": batch_id}).first()
            if row is not None:
                return row
        raise NotFoundError(
            "There is no such batch: it was deleted, has expired, or belongs to another key. "
            "GET /v1/batches lists yours."
        )

    def _first_with(self, idempotency: Idempotency) -> str:
        query = self._visible().where(batches.c.idempotency_key == idempotency.key)
        with self.store.transaction() as connection:
            first = connection.execute(query).first()
        if first is None or first.content_hash != idempotency.content_hash:
            raise KeyReusedError(
                "This Idempotency-Key was first used with other files or options. "
                "Use a new key for each new batch."
            )
        return str(first.id)
