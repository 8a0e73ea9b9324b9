"""One process's part in the batch system: the store, the sweep and, if it has slots, a worker."""

from earmark.processes.pool import ProcessPool
from earmark.server.batches.repository import BatchRepository
from earmark.server.batches.roots import Roots
from earmark.server.batches.schemas import QueueStatus
from earmark.server.batches.store import Store
from earmark.server.batches.sweep import sweep
from earmark.server.batches.totals import read_status
from earmark.server.batches.worker import Worker
from earmark.server.periodic import Periodic
from earmark.settings import Settings

_SWEEP_EVERY_S = 30.0


class Node:
    def __init__(self, settings: Settings, pool: ProcessPool) -> None:
        self.store = Store(settings)
        self.roots = Roots(settings.sources)
        self._retention_days = settings.retention_days
        every_s = min(_SWEEP_EVERY_S, max(1, settings.retention_days * 86_400 / 2))
        self._sweeper = Periodic(self._sweep, every_s=every_s)
        self._worker = Worker(self.store, settings, pool) if settings.batch_concurrency else None
        try:
            if self._worker:
                self._worker.start()
            self._sweeper.start()
        except BaseException:
            self.stop()  # or a DBOS without a heartbeat would go on taking items
            raise

    def repository(self, owner: str) -> BatchRepository:
        return BatchRepository(self.store, owner)

    def status(self) -> QueueStatus:
        return read_status(self.store)

    def check(self) -> None:
        """Raise what keeps this process from storing or analysing audio."""
        self.store.storage.check()
        if self._worker and (fault := self._worker.fault):
            raise type(fault)(str(fault))

    def wake(self) -> None:
        """Look for new items now, without waiting for the next poll."""
        if self._worker:
            self._worker.wake()

    def stop(self) -> None:
        self._sweeper.stop()
        if self._worker:
            self._worker.stop()
        self.store.close()

    def _sweep(self) -> None:
        sweep(self.store, retention_days=self._retention_days)
