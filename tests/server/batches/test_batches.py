import csv
import io
import os
import shutil
import sqlite3
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from earmark.server.batches.store import Store
from earmark.settings import Settings
from earmark.store.storage import FolderStorage
from earmark.store.tables import metadata
from support.media import EXAMPLE, ROOT, long_silence, programme, tone, wav
from support.serving import (
    Process,
    Server,
    assert_problem,
    endless_audio,
    eventually,
    needs_proc,
    segments_of,
    states,
)

AUDIO = wav(programme())
SHORT = wav(tone(1))


def stored_audio(server, batch_id):
    # Unlike rglob, os.walk bears folders that vanish while it looks.
    return [
        name
        for _, _, names in os.walk(server.folder / "data" / "audio" / batch_id)
        for name in names
    ]


def unzipped(response):
    return zipfile.ZipFile(io.BytesIO(response.raise_for_status().content))


def index_of(archive):
    return list(csv.DictReader(io.StringIO(archive.read("index.csv").decode())))


@pytest.fixture(scope="module")
def mixed(server):
    files = [
        ("a.wav", AUDIO),
        ("=notes.txt", b"not audio"),
        ("../a.wav", EXAMPLE.read_bytes()),
        ("empty.wav", b""),
    ]
    accepted = server.submit(files, threshold="music:0.6")
    assert accepted.status_code == 202
    assert accepted.headers["location"] == f"/v1/batches/{accepted.json()['id']}"
    return server.finished(accepted.json()["id"])


def test_a_bad_file_fails_its_own_item_and_no_other(server, mixed):
    assert (states(mixed), mixed["progress"]) == (["done", "failed", "done", "failed"], 1)
    assert mixed["items"][1]["error"]["code"] == "not_audio"
    assert_problem(server.http.get(f"/v1/batches/{mixed['id']}/items/1"), 415, "not_audio")
    assert_problem(server.http.get(f"/v1/batches/{mixed['id']}/items/4"), 404, "not_found")


def test_an_item_gives_what_detect_gives_in_any_format(server, mixed):
    path = f"/v1/batches/{mixed['id']}/items/0"
    direct = server.detect(AUDIO, "a.wav", threshold="music:0.6").json()
    item = server.http.get(path).json()
    assert (item["audio"], segments_of(item)) == (direct["audio"], segments_of(direct))
    for options in ({"format": "csv"}, {"format": "rttm", "model": "gmm"}):
        expected = server.detect(AUDIO, "a.wav", threshold="music:0.6", **options).text
        assert server.http.get(path, params=options).text == expected


def test_the_archive_holds_every_result_under_a_safe_name_and_an_index(server, mixed):
    path = f"/v1/batches/{mixed['id']}"
    archive = unzipped(server.http.get(f"{path}/results?format=srt"))
    assert archive.namelist() == ["00000-a.srt", "00002-a.srt", "index.csv"]
    assert archive.read("00002-a.srt") == server.http.get(f"{path}/items/2?format=srt").content
    rows = index_of(archive)
    assert [row["state"] for row in rows] == states(mixed)
    assert (rows[1]["name"], "not an audio" in rows[1]["error"]) == ("'=notes.txt", True)
    assert_problem(server.http.get(f"{path}/results?model=nope"), 422, "invalid_option")
    totals = server.http.get(f"{path}/items/2").json()["results"][0]["totals"]
    assert {label: float(rows[2][f"{label}_seconds"]) for label in totals} == totals
    assert (float(rows[2]["duration"]), rows[1]["duration"]) == (pytest.approx(38, abs=10), "")


def test_a_format_that_refuses_one_result_costs_the_zip_only_that_one(server, mixed):
    archive = unzipped(server.http.get(f"/v1/batches/{mixed['id']}/results?format=youtube"))
    first = index_of(archive)[0]
    assert (first["state"], first["result"], bool(first["error"])) == ("done", "", True)


def test_a_zip_can_hold_corrections_which_are_not_stored(server, mixed):
    path = f"/v1/batches/{mixed['id']}"
    before = server.http.get(f"{path}/items/0").json()
    segments = [{"label": "music", "start": s, "end": s + 2, "confidence": 1} for s in (2, 1)]
    change = {"index": 0, "model": "GMM", "segments": segments}

    def download(*changes):
        return server.http.post(f"{path}/results?format=audacity", json={"corrections": changes})

    archive = unzipped(download(change))
    assert archive.read("00000-a.txt").split() == [b"1.000000", b"4.000000", b"music"]
    row = index_of(archive)[0]
    assert (row["model"], float(row["music_seconds"]), float(row["speech_seconds"])) == (
        "gmm",
        3,
        0,
    )
    assert server.http.get(f"{path}/items/0").json() == before
    assert_problem(download(change, change), 422, "invalid_option", "twice")
    assert_problem(download(change | {"model": "nope"}), 422, "invalid_option", "nope")
    assert_problem(download(change | {"index": 9}), 404, "not_found")


def test_a_batch_has_a_name_which_its_zip_takes(server):
    batch = server.submit([('f/say "hi"\0.wav', SHORT)], name=" Week 52 ", wait=60).json()
    assert (batch["name"], batch["state"]) == ("Week 52", "done")
    assert batch["items"][0]["name"].startswith('f/say "hi"')
    path = f"/v1/batches/{batch['id']}"
    assert server.http.patch(path, json={"name": "1/2 v1.0\0"}).json()["name"] == "1/2 v1.0\ufffd"
    assert server.http.get("/v1/batches").json()["batches"][0]["name"] == "1/2 v1.0\ufffd"
    assert '"1-2_v1.0_.zip"' in server.http.get(f"{path}/results").headers["content-disposition"]
    assert server.http.patch(path, json={"name": None}).json()["name"] is None


def test_lists_of_batches_and_items_are_paged(server, mixed):
    made = [server.submit([("a", SHORT)]).json()["id"] for _ in range(3)]
    seen, params = [], {"limit": 2}
    while params.get("cursor", True):
        page = server.http.get("/v1/batches", params=params).json()
        seen += [batch["id"] for batch in page["batches"]]
        params["cursor"] = page["next_cursor"]
    assert (seen[:3], len(set(seen)), mixed["id"] in seen) == (made[::-1], len(seen), True)
    part = server.http.get(f"/v1/batches/{mixed['id']}?offset=1&limit=2").json()
    assert [item["index"] for item in part["items"]] == [1, 2]


def test_a_repeated_request_makes_one_batch_even_when_both_run_at_once(server):
    def submit(content=SHORT, **options):
        return server.submit([("a", content)], {"Idempotency-Key": "monday"}, **options)

    with ThreadPoolExecutor() as threads:
        (batch_id,) = {reply.json()["id"] for reply in threads.map(submit, [SHORT] * 4)}
    assert_problem(submit(AUDIO), 422, "idempotency_key_reused")
    assert_problem(submit(model="gmm"), 422, "idempotency_key_reused")
    quoted = server.submit([("a", SHORT)], {"Idempotency-Key": '"monday"'}, wait=60).json()
    assert (quoted["id"], states(quoted)) == (batch_id, ["done"])
    eventually(lambda: not stored_audio(server, batch_id))


@needs_proc
def test_cancelling_stops_the_work_and_keeps_finished_results(server):
    batch_id = server.submit([("short", SHORT)]).json()["id"]
    server.finished(batch_id)
    assert states(server.http.post(f"/v1/batches/{batch_id}/cancel").json()) == ["done"]
    batch_id = server.submit([("long", endless_audio())] * 3).json()["id"]
    child, path = eventually(server.busy_child), f"/v1/batches/{batch_id}"
    assert_problem(server.http.get(f"{path}/items/2"), 409, "not_ready")
    assert server.http.get(f"{path}?wait=0.1").json()["state"] == "running"
    assert server.detect(SHORT).status_code == 200  # single requests do not queue behind it
    assert server.metric('earmark_queue_depth{state="queued"}') == 2
    assert states(server.http.post(f"{path}/cancel").json()) == ["cancelled"] * 3
    eventually(lambda: not child.is_running())
    assert_problem(server.http.get(f"{path}/items/0"), 409, "cancelled")
    assert server.http.delete(path).status_code == 204
    assert_problem(server.http.get(path), 404, "not_found")
    assert stored_audio(server, batch_id) == []


def test_an_upload_that_breaks_off_leaves_no_batch_and_no_audio(server):
    before = server.http.get("/v1/batches").json()["batches"]
    folder = server.folder / "data" / "audio"
    kept = set(folder.iterdir())
    with server.begin_upload(10**8, "/v1/batches", "multipart/form-data; boundary=b") as connection:
        connection.sendall(
            b'--b\r\nContent-Disposition: form-data; name="files"\r\n\r\n' + bytes(2**21)
        )
        (draft,) = eventually(lambda: set(folder.iterdir()) - kept)
    eventually(lambda: not draft.exists())
    assert len(server.http.get("/v1/batches").json()["batches"]) == len(before)


def test_after_kill_9_every_item_ends_exactly_once(tmp_path):
    files = [(f"{n}.wav", wav(programme()[n * 8000 :])) for n in range(12)]
    with Server(tmp_path, takeover_s=2) as server:
        batch_id = server.submit([("slow", long_silence(0.5)), *files], model="tcn").json()["id"]
        eventually(lambda: "running" in states(server.batch(batch_id)))
        server.kill()
    with Server(tmp_path, takeover_s=2) as server:
        assert states(server.finished(batch_id)) == ["done"] * 13
        assert server.metric('earmark_batch_items_total{state="done"}') == 13
        for index, (_, content) in enumerate(files, 1):
            item = server.http.get(f"/v1/batches/{batch_id}/items/{index}").json()
            assert segments_of(item) == segments_of(server.detect(content, model="tcn").json())


@needs_proc
def test_a_stopped_worker_hands_back_its_items_at_once(tmp_path):
    with Server(tmp_path, batch_concurrency=0) as server:
        batch_id = server.submit([("slow", long_silence(2))] * 2, model="tcn").json()["id"]
        # Nobody would take them over for an hour.
        with Process(tmp_path, "worker", drain_timeout_s=0, takeover_s=3600) as worker:
            eventually(worker.busy_child)
            worker.process.terminate()
            assert worker.process.wait(60) == 0
        assert "running" not in states(server.batch(batch_id))
        with Process(tmp_path, "worker"):
            assert states(server.finished(batch_id)) == ["done", "done"]


def test_results_expire(tmp_path):
    with Server(tmp_path, retention_days=2 / 86_400) as server:
        batch_id = server.submit([("a", SHORT)]).json()["id"]
        server.finished(batch_id)
        eventually(lambda: server.http.get(f"/v1/batches/{batch_id}").status_code == 404)


def test_a_full_disk_refuses_clearly_and_leaves_earlier_work_whole(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]
    can_mount = os.geteuid() == 0 and not subprocess.run(mount, capture_output=True).returncode
    if not can_mount:
        pytest.skip("needs the right to mount a small disk")
    try:
        with Server(tmp_path) as server:
            earlier = server.submit([("a", AUDIO)]).json()["id"]
            assert_problem(
                server.submit([("a", bytes(2**23))] * 3), 507, "disk_full", "Free some space"
            )
            assert states(server.finished(earlier)) == ["done"]
            assert_problem(server.detect(bytes(2**25)), 507, "disk_full")
            assert states(server.finished(server.submit([("b", AUDIO)]).json()["id"])) == ["done"]
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store, store.transaction() as connection:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), metadata) == []


@pytest.fixture
def old_store(tmp_path):
    """A store of format 1: one finished batch, and one whose two items still wait."""
    fixture = ROOT / "tests" / "fixtures" / "store-1"
    shutil.copytree(fixture / "audio", tmp_path / "data" / "audio")
    with closing(sqlite3.connect(tmp_path / "data" / "batches.sqlite")) as database:
        database.executescript((fixture / "batches.sql").read_text())
    return tmp_path


def test_a_store_of_format_1_opens_whole_and_its_waiting_items_run(old_store):
    # DBOS has given up one of the two jobs. Its item must neither fail nor wait for ever.
    one = "SELECT min(workflow_uuid) FROM workflow_status WHERE status = 'ENQUEUED'"
    given_up = f"UPDATE workflow_status SET status = ? WHERE workflow_uuid = ({one})"
    with closing(sqlite3.connect(old_store / "data" / "batches.sqlite")) as database, database:
        assert database.execute(given_up, ["MAX_RECOVERY_ATTEMPTS_EXCEEDED"]).rowcount == 1
    with Server(old_store, retention_days=1e6) as server:
        waiting, finished = (
            batch["id"] for batch in server.http.get("/v1/batches").json()["batches"]
        )
        assert states(server.batch(finished)) == ["done", "failed"]
        # Format 1 kept no audio of a failed item.
        assert states(server.http.post(f"/v1/batches/{finished}/retry").json())[1] == "failed"
        stored = server.http.get(f"/v1/batches/{finished}/items/0?format=audacity").text
        assert stored == (ROOT / "tests" / "fixtures" / "store-1" / "item-0.txt").read_text()
        assert states(server.finished(waiting)) == ["done", "done"]
        item = server.http.get(f"/v1/batches/{waiting}/items/1").json()
        assert (list(segments_of(item)), item["audio"]["name"]) == (["gmm"], "second.wav")


def test_a_store_from_a_newer_release_is_refused_and_single_requests_go_on(old_store):
    with closing(sqlite3.connect(old_store / "data" / "batches.sqlite")) as database, database:
        database.execute("UPDATE earmark_format SET version_num = '99'")
    with Server(old_store) as server:
        assert_problem(server.http.get("/v1/batches"), 503, "store_unavailable", "newer Earmark")
        assert server.detect(SHORT).status_code == 200
        assert server.http.get("/readyz").json()["faults"] == ["store_unavailable"]


def test_deleting_a_batch_leaves_no_audio_while_a_worker_deletes_too(tmp_path):
    storage = FolderStorage(tmp_path)
    (tmp_path / "batch").mkdir()
    for index in range(2000):
        (tmp_path / "batch" / str(index)).touch()
    with ThreadPoolExecutor() as threads:
        worker = threads.submit(lambda: [storage.delete("batch", [n]) for n in range(0, 2000, 2)])
        storage.delete_batch("batch")
        worker.result()
    assert list(tmp_path.iterdir()) == []
