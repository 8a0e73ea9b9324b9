"""The database, the audio storage and the DBOS queues, opened together."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, EnqueueOptions, WorkflowSerializationFormat
from dbos import error as dbos_errors

from earmark.errors import StoreError
from earmark.settings import Settings
from earmark.store.database import autocommit, explained, migrating, open_database, transaction
from earmark.store.storage import open_storage
from earmark.store.tables import workers

# These names are part of the store's format. DBOS runs only the work of its own application
# version, so that version must not follow Earmark's.
APPLICATION, APPLICATION_VERSION = "earmark", "1"
ITEM_QUEUE, ITEM_WORKFLOW = "items", "analyse_item"
# A store of format 2 also lists the queue "webhooks", whose calls name no key. DBOS works it off.
WEBHOOK_QUEUE, WEBHOOK_WORKFLOW = "webhooks_by_key", "call_webhook"
AT_ONCE = 1000
_NEW_ITEMS = "earmark_items"


class Store:
    def __init__(self, settings: Settings) -> None:
        url = settings.database_url.get_secret_value() if settings.database_url else None
        self.storage = open_storage(settings.storage_url or str(settings.data_dir / "audio"))
        self.engine = open_database(url, settings.data_dir)
        self._closed = False
        sa.event.listen(self.engine, "handle_error", self._end_retries)
        try:
            # On PostgreSQL, DBOS has a lock of its own.
            with explained() if url else migrating(self.engine):
                DBOS.migrate(self.engine.url.render_as_string(hide_password=False))
            self.dbos = DBOSClient(
                system_database_engine=self.engine,
                application_name=APPLICATION,
                retry_connection_errors=False,
            )
        except BaseException as error:
            self.engine.dispose()
            if isinstance(error, dbos_errors.DBOSException):
                raise StoreError(f"The queue cannot be opened ({error}).") from error
            raise

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        return transaction(self.engine)

    def autocommit(self) -> AbstractContextManager[sa.Connection]:
        return autocommit(self.engine)

    def notify_workers(self, connection: sa.Connection) -> None:
        """After the commit, those who listen look for items without waiting for their poll."""
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"NOTIFY {_NEW_ITEMS}")

    def listen(
        self, on_items: Callable[[], None], *, every_s: float, until: threading.Event
    ) -> None:
        """In the background. It only saves time: a worker that hears nothing still polls."""
        if self.engine.dialect.name == "postgresql":
            from earmark.store.postgres import listen

            duty = partial(listen, self.engine, _NEW_ITEMS, on_items, every_s=every_s, until=until)
            threading.Thread(target=duty, daemon=True).start()

    def enqueue(self, connection: sa.Connection, job: EnqueueOptions, *arguments: object) -> None:
        """In the caller's transaction, so that nothing waits without its job."""
        job["app_version"] = APPLICATION_VERSION
        job["serialization_type"] = WorkflowSerializationFormat.PORTABLE
        # Out of sight of a workflow that calls this: the transaction makes it safe to repeat.
        contextvars.Context().run(self.dbos.enqueue_in_transaction, connection, job, *arguments)

    def delete_jobs(self, job_ids: Sequence[str]) -> None:
        with explained():
            for start in range(0, len(job_ids), AT_ONCE):
                self.dbos.delete_workflows(list(job_ids[start : start + AT_ONCE]))

    def check(self) -> None:
        with self.autocommit() as connection:
            connection.exec_driver_sql("SELECT 1")

    def check_writable(self) -> None:
        """Waits for SQLite's one writer as any save would, and changes nothing."""
        with self.transaction() as connection:
            connection.execute(workers.delete().where(sa.false()))

    def close(self) -> None:
        self._closed = True
        self.dbos.destroy()
        self.engine.dispose()

    def _end_retries(self, _: sa.engine.ExceptionContext) -> None:
        """DBOS would try a lost database for ever, on threads that keep the process from ending."""
        if self._closed:
            raise StoreError("The store has been closed. Another worker takes over what is left.")
