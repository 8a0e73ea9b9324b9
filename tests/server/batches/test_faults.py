"""Only a fault in a file fails its item, and no key's work holds up another's."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from dbos import DBOS

from earmark.detection.bundle import load_bundle
from earmark.server.batches.node import Node
from earmark.server.batches.worker import Worker
from earmark.server.pools import batch_pool
from earmark.settings import Settings
from support.media import ROOT, tone, wav
from support.serving import (
    Process,
    Server,
    assert_problem,
    earmark,
    endless_audio,
    eventually,
    needs_proc,
    states,
)

SHORT = wav(tone(1))
WITHOUT_GMM = ROOT / "tests" / "fixtures" / "bundle-1"
CRASHES = pytest.mark.parametrize(
    ("fault", "word"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "no progress")]
)


@pytest.fixture(scope="module")
def frail(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("frail"), stall_timeout_s=2, takeover_s=2) as server:
        yield server


@contextmanager
def queue_held_up(server):
    blocker = server.submit([("long", endless_audio())] * 2).headers["location"]
    yield
    server.http.delete(blocker).raise_for_status()


def fault_of(server, batch_id):
    return next(filter(None, (item["waiting"] for item in server.batch(batch_id)["items"])), None)


def child_at_work(server, file):
    """Between fork and exec, a new child holds all of the server's files too."""
    child = server.busy_child(file)
    started = child and "earmark.processes.child" in child.cmdline()
    return child if started and child in server.busy_children(file) else None


def test_while_the_audio_folder_is_away_items_wait_and_it_shows(frail):
    folder = frail.folder / "data" / "audio"
    with queue_held_up(frail):
        batch_id = frail.submit([("a", SHORT)] * 6).json()["id"]
        away = folder.rename(folder.with_name("away"))
    try:
        assert eventually(lambda: fault_of(frail, batch_id))["code"] == "store_unavailable"
        assert_problem(frail.http.get("/readyz"), 503, "store_unavailable", "audio folder")
        assert_problem(frail.submit([("a", SHORT)]), 503, "store_unavailable", "mounted")
        eventually(lambda: frail.metric('earmark_faulty_workers{fault="store_unavailable"}'))
        assert frail.metric('earmark_waiting_items{fault="store_unavailable"}') >= 1
        assert frail.metric("earmark_batches_ready") == 0
    finally:
        away.rename(folder)
    assert states(frail.finished(batch_id)) == ["done"] * 6
    eventually(lambda: frail.http.get("/readyz").json() == {"status": "ok"})
    assert frail.metric("earmark_batches_ready") == 1


def test_an_item_whose_audio_is_missing_waits_without_holding_up_the_rest(frail):
    with queue_held_up(frail):
        batch_id = frail.submit([("a", SHORT)] * 5).json()["id"]
        files = [frail.folder / "data" / "audio" / batch_id / str(index) for index in range(3)]
        for file in files:
            file.rename(file.with_suffix(".away"))
    eventually(lambda: states(frail.batch(batch_id)) == ["queued"] * 3 + ["done"] * 2)
    assert frail.http.get("/readyz").json()["status"] == "degraded"
    waiting = frail.http.get(f"/v1/batches/{batch_id}/items/0")
    assert_problem(waiting, 409, "not_ready", "EARMARK_STORAGE_URL")
    for file in files:
        file.with_suffix(".away").rename(file)
    assert states(frail.finished(batch_id)) == ["done"] * 5


@needs_proc
def test_a_process_killed_from_outside_is_never_held_against_the_file(frail):
    batch_id = frail.submit([("long", endless_audio())]).json()["id"]
    for _ in range(3):
        child = eventually(frail.busy_child)
        child.kill()
        eventually(lambda child=child: not child.is_running())
    assert eventually(lambda: fault_of(frail, batch_id))["code"] == "process_unavailable"
    assert states(frail.http.post(f"/v1/batches/{batch_id}/cancel").json()) == ["cancelled"]
    eventually(lambda: not frail.busy_child())


@needs_proc
@CRASHES
def test_a_file_that_keeps_breaking_the_decoder_fails_alone_and_can_run_again(frail, fault, word):
    batch_id = frail.submit([("poison", endless_audio()), ("text", b"text")]).json()["id"]
    stored = frail.folder / "data" / "audio" / batch_id / "0"
    for _ in range(3):
        child = eventually(lambda: child_at_work(frail, stored))
        child.send_signal(fault)
        eventually(lambda child=child: not child.is_running())
    assert word in frail.finished(batch_id)["items"][0]["error"]["detail"]
    stored.write_bytes(SHORT)
    assert states(frail.http.post(f"/v1/batches/{batch_id}/retry?index=0").json())[1] == "failed"
    assert states(frail.finished(batch_id)) == ["done", "failed"]
    assert frail.http.get(f"/v1/batches/{batch_id}/items/0").json()["audio"]["duration"] == 1


@needs_proc
@CRASHES
def test_a_decoder_that_crashes_or_hangs_costs_one_request(frail, fault, word):
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(frail.detect, endless_audio())
        eventually(frail.busy_child).send_signal(fault)
        assert_problem(reply.result(), 422, "decoder_failed", word)
    assert frail.detect(SHORT).status_code == 200


def test_a_missing_temporary_folder_is_the_machines_fault(frail):
    frail.detect(SHORT).raise_for_status()
    frail.temporary.rmdir()
    try:
        assert_problem(frail.detect(SHORT), 503, "process_unavailable", "TMPDIR")
    finally:
        frail.temporary.mkdir()


def test_a_batch_is_not_accepted_before_its_audio_is_on_the_disk(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import errno, os\ndef fsync(_): raise OSError(errno.ENOSPC, 'full')\nos.fsync = fsync\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with Server(tmp_path, env={"PYTHONPATH": path}) as server:
        assert server.submit([("a", SHORT)]).status_code == 507
        assert server.http.get("/v1/batches").json()["batches"] == []
        assert list((server.folder / "data" / "audio").iterdir()) == []


def test_a_worker_with_a_damaged_graph_takes_no_work(tmp_path):
    shutil.copytree(WITHOUT_GMM, tmp_path / "bundle")
    (graph,) = tmp_path.glob("bundle/hybrid*.onnx")
    graph.write_bytes(b"damaged")
    env = {"EARMARK_BUNDLE": str(tmp_path / "bundle"), "EARMARK_DATA_DIR": str(tmp_path / "data")}
    ended = earmark("worker", env=env, timeout=120)
    assert (ended.returncode, "hybrid" in ended.stderr) == (2, True), ended.stderr
    assert not (tmp_path / "data").exists()


def test_keys_take_turns_and_work_that_a_bundle_lacks_waits_for_another_worker(tmp_path):
    first, second = {"X-API-Key": "a"}, {"X-API-Key": "b"}
    with Server(tmp_path, batch_concurrency=0, api_keys="a,b", key="a") as server:
        lacking = server.submit([("a", SHORT)], model="gmm").json()["id"]
        many = server.submit([("a", SHORT)] * 20, first, model="tcn").json()["id"]
        one = server.submit([("b", SHORT)], second, model="tcn").json()["id"]
        with Process(tmp_path, "worker", bundle=WITHOUT_GMM, takeover_s=2) as worker:
            server.finished(many)
            assert one in [line["batch"] for line in worker.log() if "ended" in line["event"]][:3]
            assert "gmm" in fault_of(server, lacking)["detail"]
            assert server.http.get("/readyz").json()["faults"] == ["bad_bundle"]
        with Process(tmp_path, "worker", takeover_s=2):
            assert states(server.finished(lacking)) == ["done"]


def test_a_worker_that_fails_to_start_leaves_no_dbos_behind(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("the database went away")

    monkeypatch.setattr(Worker, "_patrol", fail)
    settings = Settings(data_dir=tmp_path)
    with pytest.raises(OSError, match="went away"):
        Node(settings, batch_pool(settings, load_bundle()))
    with pytest.raises(Exception, match="No DBOS was created"):
        DBOS.list_workflows()
