"""Puts items in the queue so that keys take turns.

Each item gets a turn number, which is its DBOS priority. A key's new items are numbered on from its
own last one, or from the front of the queue if it has none there. So one key's items keep their
order, and those of several keys alternate.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa
from dbos import EnqueueOptions

from earmark.server.batches.schemas import ItemState
from earmark.server.batches.store import ITEM_QUEUE, ITEM_WORKFLOW, Store
from earmark.store.tables import batches, items

# The numbers start again whenever the queue is empty.
_LAST_TURN = 2**31 - 1
_IN_LINE = (items.c.state == ItemState.QUEUED, items.c.fault.is_(None))
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.5, 30.0
# Items whose fault lasts go this far back, or thousands of them would crowd out sound ones.
_TRIES_AT_THE_FRONT, _SETBACK = 3, 1000


@dataclass(frozen=True)
class Ticket:
    """An item's job. Only the job that the item names may run it."""

    batch_id: str
    index: int
    job_id: str
    turn: int = 0
    faults: int = 0  # how often in a row the machine has failed it

    @classmethod
    def new(cls, batch_id: str, index: int, turn: int, faults: int = 0) -> Self:
        job_id = f"{batch_id}-{index}-{secrets.token_hex(4)}"
        return cls(batch_id, index, job_id, min(turn, _LAST_TURN), faults)


def tickets_for(
    connection: sa.Connection, owner: str, batch_id: str, indexes: Sequence[int]
) -> list[Ticket]:
    own = sa.select(items.c.turn).join(batches, batches.c.id == items.c.batch_id)
    own = own.where(*_IN_LINE, batches.c.owner == owner).order_by(items.c.turn.desc())
    last = connection.scalar(own.limit(1)) or _front(connection) - 1
    return [Ticket.new(batch_id, index, last + n) for n, index in enumerate(indexes, 1)]


def next_ticket(connection: sa.Connection, ticket: Ticket, *, after_fault: bool) -> Ticket:
    faults = ticket.faults + 1 if after_fault else 0
    turn = _front(connection) + (_SETBACK if faults > _TRIES_AT_THE_FRONT else 0)
    return Ticket.new(ticket.batch_id, ticket.index, turn, faults)


def enqueue(store: Store, connection: sa.Connection, ticket: Ticket) -> None:
    job = EnqueueOptions(
        queue_name=ITEM_QUEUE,
        workflow_name=ITEM_WORKFLOW,
        workflow_id=ticket.job_id,
        priority=ticket.turn,
    )
    if ticket.faults:
        job["delay_seconds"] = min(
            _LONGEST_DELAY_S, _FIRST_DELAY_S * 2 ** min(ticket.faults - 1, 9)
        )
    store.enqueue(connection, job, ticket.batch_id, ticket.index, ticket.faults)


def _front(connection: sa.Connection) -> int:
    first = sa.select(items.c.turn).where(*_IN_LINE).order_by(items.c.turn).limit(1)
    return max(1, connection.scalar(first) or 0)
