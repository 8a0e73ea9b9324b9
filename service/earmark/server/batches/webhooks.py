"""Calls back when a batch has ended. Each try is a DBOS job, so a restart forgets none."""

import json
import secrets
from datetime import UTC, datetime

import sqlalchemy as sa
import structlog
from dbos import EnqueueOptions

from earmark.errors import InvalidOptionError
from earmark.server.batches.schemas import WebhookState
from earmark.server.batches.store import WEBHOOK_QUEUE, WEBHOOK_WORKFLOW, Store
from earmark.server.batches.summaries import HAS_ENDED, summary_of
from earmark.server.batches.webhook_client import BatchEvent, CallFailedError, allowed_address, call
from earmark.settings import Settings
from earmark.store.tables import ACCEPTED, batches

_log = structlog.get_logger(__name__)
_HOUR_S = 3600
_RETRY_AFTER_S = (1, 5, 15, 60, 300, 1800, *(hours * _HOUR_S for hours in (2, 5, 10, 14, 20, 24)))


def announce_ended(store: Store, batch_id: str | None = None) -> None:
    """Queue one call for this batch, or for every batch, if it has ended.

    It runs after the item's own transaction: two items that end together would not see each other.
    """
    due = [batches.c.webhook_state == WebhookState.WAITING, batches.c.stage == ACCEPTED, HAS_ENDED]
    due += [batches.c.id == batch_id] if batch_id else []
    change = batches.update().where(*due).values(webhook_state=WebhookState.SENDING)
    with store.transaction() as connection:
        for batch in connection.execute(change.returning(batches)).all():
            event = BatchEvent(
                type="batch.done",
                timestamp=datetime.now(UTC).isoformat(timespec="seconds"),
                data=summary_of(connection, batch),
            ).model_dump(mode="json")
            message_id = f"msg_{secrets.token_hex(16)}"
            enqueue_try(store, connection, batch.id, message_id, json.dumps(event), 0)


def enqueue_try(
    store: Store, connection: sa.Connection, batch_id: str, message_id: str, body: str, tries: int
) -> None:
    owner = connection.scalar(sa.select(batches.c.owner).where(batches.c.id == batch_id))
    job = EnqueueOptions(
        queue_name=WEBHOOK_QUEUE, workflow_name=WEBHOOK_WORKFLOW, queue_partition_key=f"key:{owner}"
    )
    if tries:
        job["delay_seconds"] = _RETRY_AFTER_S[tries - 1]
    store.enqueue(connection, job, batch_id, message_id, body, tries)


def deliver(
    store: Store, settings: Settings, batch_id: str, message_id: str, body: str, tries: int
) -> None:
    is_batch = batches.c.id == batch_id, batches.c.stage == ACCEPTED
    with store.transaction() as connection:
        if not (batch := connection.execute(sa.select(batches).where(*is_batch)).first()):
            return
    shared_secret = settings.webhook_secret and settings.webhook_secret.get_secret_value()
    log, state = _log.bind(batch=batch_id, tries=tries + 1), WebhookState.DELIVERED
    try:
        if not (secret := batch.webhook_secret or shared_secret):
            raise CallFailedError("this worker has no EARMARK_WEBHOOK_SECRET")
        address = allowed_address(batch.webhook_url, settings.webhook_hosts)
        call(address, message_id=message_id, body=body, secret=secret)
        log.info("webhook delivered")
    except (CallFailedError, InvalidOptionError) as error:
        log.warning("webhook failed", cause=str(error))
        if tries < len(_RETRY_AFTER_S) and not getattr(error, "for_good", False):
            with store.transaction() as connection:
                enqueue_try(store, connection, batch_id, message_id, body, tries + 1)
            return
        state = WebhookState.FAILED
    # A batch that was retried meanwhile is waiting for its next end.
    change = batches.update().where(*is_batch, batches.c.webhook_state == WebhookState.SENDING)
    with store.transaction() as connection:
        connection.execute(change.values(webhook_state=state))
