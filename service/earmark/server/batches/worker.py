"""A process that takes jobs from the queues, and takes over those of dead workers."""

import secrets
import socket
import threading
from contextlib import suppress

import sqlalchemy as sa
import structlog
from dbos import DBOS, DBOSConfig, WorkflowStatus
from dbos import error as dbos_errors

from earmark.errors import EarmarkError
from earmark.processes.pool import ProcessPool
from earmark.server.batches import item_states, webhooks
from earmark.server.batches.queue import Ticket
from earmark.server.batches.runner import ItemRunner
from earmark.server.batches.schemas import ItemError
from earmark.server.batches.store import (
    APPLICATION,
    APPLICATION_VERSION,
    ITEM_QUEUE,
    ITEM_WORKFLOW,
    WEBHOOK_QUEUE,
    WEBHOOK_WORKFLOW,
    Store,
)
from earmark.server.periodic import Periodic
from earmark.settings import Settings
from earmark.store.database import now, upsert
from earmark.store.tables import workers

_log = structlog.get_logger(__name__)
_POLL_S = 0.5
_REFILL_AFTER_S = (0.02, 0.05, 0.1)
# A slow receiver costs a thread and no CPU. DBOS deals free slots to the keys in random order.
_WEBHOOKS_AT_ONCE, _WEBHOOKS_PER_KEY = 128, 8
# After this many deaths of its workers, an item is queued anew, with a fault to show.
_MAX_RECOVERIES = 20
_GIVEN_UP = ItemError(
    code="worker_failed", detail="Workers kept dying or failing on this item. See their logs."
)


class Worker:
    """At most one per process, because DBOS is global."""

    def __init__(self, store: Store, settings: Settings, pool: ProcessPool) -> None:
        self._store = store
        self._settings = settings
        self._id = f"{socket.gethostname()}-{secrets.token_hex(6)}"
        self._pool = pool
        self._runner = ItemRunner(store, pool, settings)
        self._claims = 0
        self._started_items = 0
        self._stopping = threading.Event()
        self._duties = [
            Periodic(duty, every_s=settings.takeover_s / 4) for duty in (self._beat, self._patrol)
        ]

    @property
    def fault(self) -> EarmarkError | None:
        return self._runner.fault

    def start(self) -> None:
        """Call `stop` even if this fails."""

        @DBOS.workflow(name=ITEM_WORKFLOW, max_recovery_attempts=_MAX_RECOVERIES)
        def analyse_item(batch_id: str, index: int, faults: int = 0) -> None:
            self._started_items += 1
            self._runner.run(Ticket(batch_id, index, str(DBOS.workflow_id), faults=faults))
            threading.Thread(target=self._refill, args=(self._started_items,)).start()

        @DBOS.workflow(name=WEBHOOK_WORKFLOW)
        def call_webhook(batch_id: str, message_id: str, body: str, tries: int) -> None:
            webhooks.deliver(self._store, self._settings, batch_id, message_id, body, tries)

        self._beat()
        config = DBOSConfig(
            name=APPLICATION,
            application_version=APPLICATION_VERSION,
            executor_id=self._id,
            system_database_engine=self._store.engine,
            system_database_url=self._store.engine.url.render_as_string(hide_password=False),
            run_migrations=False,
            use_listen_notify=False,  # nothing here waits for a message, and PgBouncer has none
            log_level="WARNING",
        )
        DBOS(config=config)
        DBOS.launch()
        self._patrol()
        DBOS.register_queue(
            WEBHOOK_QUEUE,
            worker_concurrency=_WEBHOOKS_AT_ONCE,
            partition_worker_concurrency=_WEBHOOKS_PER_KEY,
            polling_interval_sec=_POLL_S,
            on_conflict="always_update",
        )
        for duty in self._duties:
            duty.start()
        self._store.listen(self.wake, every_s=_POLL_S, until=self._stopping)
        _log.info("worker started", worker=self._id, slots=self._settings.batch_concurrency)

    def wake(self) -> None:
        if not self._stopping.is_set():
            with suppress(dbos_errors.DBOSException):  # it has stopped this very moment
                DBOS.wake_queue(ITEM_QUEUE)

    def stop(self) -> None:
        """Finish the running items if that is quick, and hand back the rest."""
        self._stopping.set()
        drain_s = self._settings.drain_timeout_s
        heartbeat, patrol = self._duties
        patrol.stop()
        self._runner.stop(within_s=drain_s)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=drain_s + 3)
        heartbeat.stop()
        self._pool.close()

    def _refill(self, started_items: int) -> None:
        """The queue has room only once DBOS has stored a job's end, and it does not say when."""
        for pause_s in _REFILL_AFTER_S:
            if self._stopping.wait(pause_s) or self._started_items != started_items:
                return
            self.wake()

    def _beat(self) -> None:
        fault = self.fault
        with self._store.transaction() as connection:
            alive = {
                "alive_until": now(connection) + self._settings.takeover_s,
                "fault": fault and fault.code,
            }
            row = upsert(connection, workers).values(
                id=self._id, slots=self._settings.batch_concurrency, **alive
            )
            connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=alive))

    def _patrol(self) -> None:
        # Claims are read before heartbeats, so a worker that has just joined is never thought dead.
        claimed = self._store.dbos.list_workflows(
            status="PENDING", load_input=False, load_output=False
        )
        with self._store.transaction() as connection:
            # A worker that froze during its heartbeat still has its row locked.
            silent = sa.select(workers.c.id).where(workers.c.alive_until < now(connection))
            silent = silent.with_for_update(skip_locked=True)
            connection.execute(workers.delete().where(workers.c.id.in_(silent)))
            beating = sa.select(workers).where(workers.c.alive_until >= now(connection))
            live = {row.id: row.slots for row in connection.execute(beating)}
        if dead := {job.executor_id for job in claimed if job.executor_id} - {*live, self._id}:
            _log.warning("taking over the items of silent workers", workers=sorted(dead))
            DBOS.recover_workflows(sorted(dead))
        self._size_queue(max(self._settings.batch_concurrency, *live.values(), 1))
        for job in self._store.dbos.list_workflows(
            status=["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        ):
            self._replace(job)

    def _size_queue(self, slots: int) -> None:
        """DBOS has one limit for all workers. It lets the largest keep its next items at hand."""
        if (claims := slots + (slots + 1) // 2) != self._claims:
            DBOS.register_queue(
                ITEM_QUEUE,
                worker_concurrency=claims,
                polling_interval_sec=_POLL_S,
                on_conflict="always_update",
            )
            self._claims = claims

    def _replace(self, job: WorkflowStatus) -> None:
        """Nothing may wait for a job that DBOS has given up."""
        assert job.input is not None
        batch_id, *rest = job.input["args"]
        _log.error("a job was given up", batch=batch_id, cause=str(job.error or job.status))
        if job.name == ITEM_WORKFLOW:
            ticket = Ticket(batch_id, rest[0], job.workflow_id)
            item_states.hand_back(self._store, ticket, _GIVEN_UP)
        else:
            with self._store.transaction() as connection:
                webhooks.enqueue_try(self._store, connection, batch_id, *rest)
        self._store.delete_jobs([job.workflow_id])
