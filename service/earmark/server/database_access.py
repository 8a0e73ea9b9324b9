"""A child's own way to stored results, for one task. It reaches neither audio nor the queue."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import sqlalchemy as sa

from earmark.archive.archive import Archive
from earmark.settings import Settings
from earmark.store.database import open_database

if TYPE_CHECKING:
    from earmark.server.batches.repository import BatchRepository


@contextmanager
def archive_of(settings: Settings, owner: str) -> Iterator[Archive]:
    with _database(settings) as engine:
        yield Archive.of(engine, owner, may_read=lambda location: False)


@contextmanager
def repository_of(settings: Settings, owner: str) -> Iterator["BatchRepository"]:
    # Imported here, since the queue's library takes a second to load.
    from earmark.server.batches.repository import BatchRepository
    from earmark.server.batches.store import Store

    store = Store.__new__(Store)
    with _database(settings) as store.engine:
        yield BatchRepository(store, owner)


@contextmanager
def _database(settings: Settings) -> Iterator[sa.Engine]:
    url = settings.database_url.get_secret_value() if settings.database_url else None
    engine = open_database(url, settings.data_dir)
    try:
        yield engine
    finally:
        engine.dispose()
