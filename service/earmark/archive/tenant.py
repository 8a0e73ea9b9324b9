"""One owner's archive in the store."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from earmark.store.database import transaction
from earmark.store.tables import recordings

WHOLE = ""  # the `part` of a recording that was analysed from end to end, with its channels mixed
_POSTGRES_LOCK = 0x41726368
# Other writers wait for no more than this many rows.
_PER_CHUNK = 200

Item = TypeVar("Item")


@dataclass(frozen=True)
class Tenant:
    engine: sa.Engine
    owner: str

    @property
    def owned(self) -> sa.ColumnElement[bool]:
        return recordings.c.owner == self.owner

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return transaction(self.engine)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with transaction(self.engine) as connection:
            take_turn(connection)
            yield connection


def take_turn(connection: sa.Connection) -> None:
    """Writers take turns, so what a transaction reads from here on stays true until it ends."""
    if connection.dialect.name == "sqlite":  # any write takes the lock, even one of no rows
        connection.exec_driver_sql(f"DELETE FROM {recordings.name} WHERE 0")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))


def in_chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[first : first + _PER_CHUNK] for first in range(0, len(items), _PER_CHUNK))


def starts_with(source: sa.ColumnElement[bytes], prefix: str) -> sa.ColumnElement[bool]:
    encoded = os.fsencode(prefix)
    return sa.func.substr(source, 1, len(encoded), type_=sa.LargeBinary) == encoded
