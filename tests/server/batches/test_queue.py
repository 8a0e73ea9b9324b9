"""The queue and the totals, on both databases, without a worker."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
import sqlalchemy as sa

from earmark.archive.schemas import Change, Kept
from earmark.detection.findings import Findings
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options
from earmark.results import Analysis
from earmark.server.batches import item_states
from earmark.server.batches.queue import Ticket
from earmark.server.batches.repository import BatchRepository
from earmark.server.batches.schemas import ItemError, NewItem, Order
from earmark.server.batches.store import Store
from earmark.server.batches.totals import fold_increments, read_status
from earmark.settings import Settings
from earmark.store.tables import items
from support.backends import running_postgres
from support.media import ROOT

SAVED = json.loads((ROOT / "tests" / "fixtures" / "release-0.1" / "analysis.json").read_text())
DONE = item_states.Done(Findings(Analysis.model_validate(SAVED), {}))


@pytest.fixture(scope="module", params=["SQLite", "PostgreSQL"])
def store(request, tmp_path_factory):
    with nullcontext() if request.param == "SQLite" else running_postgres() as postgres:
        url = postgres and postgres.new_database()
        settings = Settings(data_dir=tmp_path_factory.mktemp("store"), database_url=url)
        with closing(Store(settings)) as opened:
            yield opened


def submit(store, owner, count):
    repository = BatchRepository(store, owner)
    batch_id = repository.begin(Order(Options(), Format.JSON, TimecodeOptions()))
    return repository.accept(batch_id, [NewItem("a")] * count, None)


def ticket_of(store, batch_id, index):
    with store.transaction() as connection:
        query = sa.select(items.c.job_id).where(*item_states.is_item(batch_id, index))
        return Ticket(batch_id, index, connection.scalar(query))


def in_line(store, *batch_ids):
    jobs = sorted(store.dbos.list_queued_workflows(), key=lambda j: (j.priority, j.created_at))
    return [job.input["args"][0] for job in jobs if job.input["args"][0] in batch_ids]


def test_keys_alternate_each_keeps_its_order_and_ended_batches_leave_no_jobs(store):
    a1, a2, b = submit(store, "a", 3), submit(store, "a", 1), submit(store, "b", 2)
    assert in_line(store, a1, a2, b) == [a1, b, a1, b, a1, a2]
    BatchRepository(store, "a").delete(a1)
    BatchRepository(store, "b").cancel(b)
    assert in_line(store, a1, a2, b) == [a2]


def test_an_item_counts_once_and_only_its_newest_job_may_end_it(store):
    def done():
        return read_status(store).totals.get(("done", ""), 0)

    batch_id, before = submit(store, "c", 1), done()
    old = ticket_of(store, batch_id, 0)
    item_states.hand_back(store, old, ItemError(code="bad_bundle", detail="x"))
    assert read_status(store).waiting_items == {"bad_bundle": 1}
    new = ticket_of(store, batch_id, 0)
    assert [item_states.finish(store, t, DONE) for t in (old, new, new)] == [False, True, False]
    assert (done(), read_status(store).waiting_items) == (before + 1, {})
    for _ in range(2):
        fold_increments(store)
        assert done() == before + 1


def test_a_worker_frozen_while_it_ends_an_item_holds_up_no_other(store):
    if store.engine.dialect.name == "sqlite":
        pytest.skip("SQLite has one writer at a time")
    batch_id, frozen, thaw = submit(store, "d", 2), threading.Event(), threading.Event()

    def freeze(connection):
        patience = connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout"))
        frozen.set()
        assert (thaw.wait(60), patience) == (True, "10s")
        return Kept("recording", Change.NEW)

    with ThreadPoolExecutor() as threads:
        outcome = item_states.Done(DONE.findings, freeze)
        first = threads.submit(item_states.finish, store, ticket_of(store, batch_id, 0), outcome)
        assert frozen.wait(60)
        assert item_states.finish(store, ticket_of(store, batch_id, 1), DONE)
        fold_increments(store)
        thaw.set()
        assert first.result()  # so the second did not wait for its transaction to time out
