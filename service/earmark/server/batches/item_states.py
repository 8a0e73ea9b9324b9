"""An item's changes of state. Each is conditional, so a second run of an item changes nothing."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from earmark.archive.schemas import Kept
from earmark.detection.findings import PEAKS, Findings
from earmark.detection.usage import usage_of
from earmark.options import Options
from earmark.results import Analysis, Notice
from earmark.server.batches.queue import Ticket, enqueue, next_ticket, tickets_for
from earmark.server.batches.roots import from_column
from earmark.server.batches.schemas import UNFINISHED, ItemError, ItemState
from earmark.server.batches.store import Store
from earmark.server.batches.totals import add_to_totals
from earmark.store.analyses import add_analyses, read_arrays
from earmark.store.database import now
from earmark.store.encoding import Document, Packed, pack, pack_json
from earmark.store.tables import batches, contents, items, recordings, results

Condition = sa.ColumnElement[bool]

# Beside the options of the analysis, a batch's `options` hold those of its exports under this key.
TIMELINE = "timeline"
# And under these, what puts its recordings on the clock: settings for all, and a start for each.
CLOCK, STARTS = "clock", "started_at"

# Built once, since that takes longer than running them. Items of store format 1 name no job.
_IS_HELD = sa.and_(
    items.c.batch_id == sa.bindparam("batch"),
    items.c.position == sa.bindparam("index"),
    sa.or_(items.c.job_id == sa.bindparam("job"), items.c.job_id.is_(None)),
    sa.or_(*(items.c.state == state for state in UNFINISHED)),
)
_CHANGE = items.update().where(_IS_HELD)
_WORK = (
    sa.select(*items.c["name", "source"], *batches.c["options", "owner", "keep", "webhook_url"])
    .join(batches, batches.c.id == items.c.batch_id)
    .where(_IS_HELD)
)


@dataclass(frozen=True)
class Work:
    name: str
    source: str | None
    options: Options
    owner: str
    keep: bool
    has_webhook: bool
    clock: dict[str, str]


@dataclass(frozen=True)
class Done:
    findings: Findings
    keep: Callable[[sa.Connection], Kept] | None = None


def is_item(batch_id: str, index: int, table: sa.Table = items) -> tuple[Condition, Condition]:
    return table.c.batch_id == batch_id, table.c.position == index


def _held_by(ticket: Ticket) -> dict[str, object]:
    return {"batch": ticket.batch_id, "index": ticket.index, "job": ticket.job_id}


def pending_work(store: Store, ticket: Ticket) -> Work | None:
    """None if the item has ended, is gone, or has passed to another job."""
    with store.autocommit() as connection:
        row = connection.execute(_WORK, _held_by(ticket)).first()
    if row is None:
        return None
    own = {k: v for k, v in row.options.items() if k not in (TIMELINE, CLOCK, STARTS)}
    options, clock = Options.model_validate(own), row.options.get(CLOCK, {})
    if starts := row.options.get(STARTS):
        clock |= {"started_at": starts[ticket.index]}
    source = from_column(row.source)
    return Work(row.name, source, options, row.owner, row.keep, bool(row.webhook_url), clock)


def mark_running(store: Store, ticket: Ticket) -> bool:
    change = _held_by(ticket) | {"state": ItemState.RUNNING, "fault": None}
    with store.autocommit() as connection:
        return bool(connection.execute(_CHANGE, change).rowcount)


def hand_back(store: Store, ticket: Ticket, fault: ItemError | None) -> None:
    """Queue the item for any worker: at once, or after a fault a little later."""
    with store.transaction() as connection:
        new = next_ticket(connection, ticket, after_fault=fault is not None)
        change = _CHANGE.values(job_id=new.job_id, turn=new.turn)
        change = change.values(state=ItemState.QUEUED, fault=fault and fault.model_dump())
        if connection.execute(change, _held_by(ticket)).rowcount:
            enqueue(store, connection, new)


def finish(store: Store, ticket: Ticket, outcome: Done | ItemError) -> bool:
    """The state, the result and the totals change together, for the first caller only."""
    state = ItemState.DONE if isinstance(outcome, Done) else ItemState.FAILED
    change = _held_by(ticket) | {"state": state, "fault": None}
    amounts = {(state.value, ""): 1.0}
    if isinstance(outcome, Done):
        amounts |= usage_of(outcome.findings.analysis)
        packed = pack(Document(analysis=outcome.findings.analysis), outcome.findings.arrays)
    else:
        change["error"] = outcome.model_dump()
    with store.transaction() as connection:
        if not connection.execute(_CHANGE.values(ended_at=now(connection)), change).rowcount:
            return False
        add_to_totals(connection, amounts)
        if isinstance(outcome, Done):
            if kept := outcome.keep and outcome.keep(connection):
                item = items.update().where(*is_item(ticket.batch_id, ticket.index))
                sound = sound_of(connection, kept.id)
                connection.execute(item.values(recording_id=kept.id, sound=sound))
                if kept.set_aside or kept.replaced:
                    packed = _with_notice(packed, outcome.findings.analysis)
            (number,) = add_analyses(connection, [packed])
            result = {"batch_id": ticket.batch_id, "position": ticket.index, "analysis": number}
            connection.execute(results.insert(), result)
    return True


def sound_of(connection: sa.Connection, recording_id: str) -> str | None:
    """A hash of the recording's waveform, which outlasts new tags and other models."""
    query = sa.select(contents.c.analysis).join(recordings).where(recordings.c.id == recording_id)
    number = connection.scalar(query)
    peaks = None if number is None else read_arrays(connection, number, [PEAKS]).get(PEAKS)
    return hashlib.sha256(peaks.values.tobytes()).hexdigest()[:32] if peaks else None


def _with_notice(packed: Packed, analysis: Analysis) -> Packed:
    notice = Notice(
        code="corrections_set_aside",
        detail="This file no longer holds all the sound that had been corrected in it, so those "
        "corrections were set aside. They apply again wherever that sound is indexed.",
    )
    noted = analysis.model_copy(update={"warnings": [*analysis.warnings, notice]})
    return replace(packed, document=pack_json(Document(analysis=noted)))


def cancel_items(connection: sa.Connection, batch_id: str) -> list[str]:
    """The jobs that have nothing left to do."""
    change = items.update().where(items.c.batch_id == batch_id, items.c.state.in_(UNFINISHED))
    change = change.values(state=ItemState.CANCELLED, fault=None, ended_at=now(connection))
    job_ids = connection.scalars(change.returning(items.c.job_id)).all()
    add_to_totals(connection, {(ItemState.CANCELLED.value, ""): len(job_ids)})
    return [job_id for job_id in job_ids if job_id]


def revive_items(
    store: Store, connection: sa.Connection, owner: str, batch_id: str, *conditions: Condition
) -> int:
    """Queue the failed items whose audio is still there, and count them."""
    failed = items.c.batch_id == batch_id, items.c.state == ItemState.FAILED, *conditions
    at_hand = sa.or_(items.c.has_audio, items.c.source.is_not(None))
    indexes = connection.scalars(sa.select(items.c.position).where(*failed, at_hand)).all()
    revived = 0
    for ticket in tickets_for(connection, owner, batch_id, sorted(indexes)):
        change = items.update().where(*failed[:2], items.c.position == ticket.index)
        change = change.values(state=ItemState.QUEUED, error=None, ended_at=None)
        if connection.execute(change.values(job_id=ticket.job_id, turn=ticket.turn)).rowcount:
            enqueue(store, connection, ticket)
            revived += 1
    if revived:
        store.notify_workers(connection)
    return revived
