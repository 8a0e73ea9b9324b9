"""One item, from waiting audio to a stored result.

Only a fault in the file fails its item. After any other, the item goes back to the queue with its
audio, and this worker takes nothing more in its place until the machine is sound again.
"""

import math
import threading
import time
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import BinaryIO

import structlog

from earmark.archive.archive import Archive
from earmark.detection.findings import Findings
from earmark.detection.plan import plan_models
from earmark.errors import (
    Blame,
    BundleError,
    DiskFullError,
    EarmarkError,
    InvalidOptionError,
    ProcessError,
    StoreError,
)
from earmark.processes.findings_job import FindingsJob
from earmark.processes.messages import Job
from earmark.processes.pool import ProcessPool
from earmark.processes.process import AbandonedError
from earmark.processes.runner import outcome_of
from earmark.server.batches import item_states
from earmark.server.batches.queue import Ticket
from earmark.server.batches.roots import Roots
from earmark.server.batches.schemas import ItemError
from earmark.server.batches.store import Store
from earmark.server.batches.webhooks import announce_ended
from earmark.settings import Settings
from earmark.sources.origins import identify

_log = structlog.get_logger(__name__)
_RETRY_S = 1.0
_CANCEL_CHECK_S = 1.0
_OUTAGES = (StoreError, DiskFullError)


class ItemRunner:
    def __init__(self, store: Store, pool: ProcessPool, settings: Settings) -> None:
        self.fault: EarmarkError | None = None  # what keeps this worker from working
        self._store = store
        self._pool = pool
        self._roots = Roots(settings.sources)
        self._max_duration_s = settings.max_duration_s
        self._stopping = threading.Event()
        self._deadline = math.inf

    def stop(self, *, within_s: float) -> None:
        """Start nothing new, and give up what is not done in time."""
        self._deadline = time.monotonic() + within_s
        self._stopping.set()

    def run(self, ticket: Ticket) -> None:
        try:
            if work := item_states.pending_work(self._store, ticket):
                self._end(ticket, work, self._outcome(ticket, work))
        except AbandonedError:
            self._hand_back(ticket, None)
        except Exception as error:  # noqa: BLE001 - whatever it is, it is not the file's fault
            fault = error if isinstance(error, EarmarkError) else _unforeseen(error)
            _log.warning("item waits", batch=ticket.batch_id, item=ticket.index, cause=str(fault))
            self._hand_back(ticket, _described(fault))
            self._wait_until_sound(prove=isinstance(fault, ProcessError))

    def _outcome(self, ticket: Ticket, work: item_states.Work) -> item_states.Done | ItemError:
        try:
            plan_models(self._pool.bundle.manifest, work.options)
        except InvalidOptionError as error:
            raise BundleError(
                f"A worker's bundle cannot run this batch: {error} "
                "Give every server and worker the same EARMARK_BUNDLE."
            ) from error
        outcome = outcome_of(partial(self._result, ticket, work))
        if not isinstance(outcome, EarmarkError):
            return outcome
        if outcome.blame is not Blame.INPUT:
            raise outcome
        return _described(outcome)

    def _result(self, ticket: Ticket, work: item_states.Work) -> item_states.Done:
        if self._stopping.is_set():
            raise AbandonedError
        # The audio is fetched while another item still holds the process.
        with self._audio(ticket, work) as file:
            origin = identify(file, work.source) if work.keep else None
            findings = self._analyse(ticket, file, work)
        archive, manifest = Archive.of(self._store.engine, work.owner), self._pool.bundle.manifest
        keep = (
            archive.keeper(origin, findings, work.options, manifest, work.clock) if origin else None
        )
        return item_states.Done(findings.as_asked(work.options), keep)

    def _audio(self, ticket: Ticket, work: item_states.Work) -> AbstractContextManager[BinaryIO]:
        if work.source:
            return self._roots.reading(work.source)
        return self._store.storage.reading(ticket.batch_id, ticket.index)

    def _analyse(self, ticket: Ticket, file: BinaryIO, work: item_states.Work) -> Findings:
        checked, marked = -math.inf, False

        def abandoned() -> bool:
            """First asked once the child has its task, so that it never waits for the store."""
            nonlocal checked, marked
            if time.monotonic() - checked < _CANCEL_CHECK_S:
                return False
            checked = time.monotonic()
            with suppress(*_OUTAGES):
                if checked > self._deadline:
                    return True
                if marked:
                    return not item_states.pending_work(self._store, ticket)
                marked = item_states.mark_running(self._store, ticket)
                return not marked
            return False

        with self._pool.lease() as process:
            if self._stopping.is_set():
                raise AbandonedError
            job = Job(work.name, work.options, self._max_duration_s)
            return FindingsJob(job, work.keep).run_in(process, file, abandoned=abandoned)

    def _end(
        self, ticket: Ticket, work: item_states.Work, outcome: item_states.Done | ItemError
    ) -> None:
        if not item_states.finish(self._store, ticket, outcome):
            return
        error = outcome.code if isinstance(outcome, ItemError) else None
        _log.info("item ended", batch=ticket.batch_id, item=ticket.index, error=error)
        with suppress(*_OUTAGES):  # the sweep makes up for both
            if work.has_webhook:
                announce_ended(self._store, ticket.batch_id)
            if not (error or work.source):
                self._store.storage.delete(ticket.batch_id, [ticket.index])
        if work.keep and work.source and not error:
            with suppress(*_OUTAGES):  # the next item or index makes up for it
                Archive.of(self._store.engine, work.owner).settle()

    def _hand_back(self, ticket: Ticket, fault: ItemError | None) -> None:
        """If this worker stops first, another one finds the job given up or unfinished."""
        while True:
            try:
                return item_states.hand_back(self._store, ticket, fault)
            except _OUTAGES:
                if self._stopping.wait(_RETRY_S):
                    raise

    def _wait_until_sound(self, *, prove: bool) -> None:
        while not self._stopping.is_set():
            try:
                self._store.storage.check()
                if prove:
                    self._pool.prove()
            except EarmarkError as error:
                self.fault = error
                self._stopping.wait(_RETRY_S)
            else:
                self.fault = None
                return


def _described(error: EarmarkError) -> ItemError:
    return ItemError(code=error.code, detail=str(error).encode(errors="replace").decode())


def _unforeseen(error: Exception) -> ProcessError:
    _log.error("a worker failed", exc_info=error)
    return ProcessError(f"A worker failed ({error!r:.200}). Its log has the cause.")
