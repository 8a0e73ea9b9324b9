"""Several processes that share PostgreSQL, and a folder or a bucket."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import psycopg
import pytest
import sqlalchemy as sa

from earmark.errors import StoreError
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options
from earmark.server.batches.repository import BatchRepository
from earmark.server.batches.schemas import NewItem, Order
from earmark.server.batches.store import Store
from earmark.settings import Settings
from earmark.store import postgres as connections
from earmark.store.database import open_database, transaction
from support.backends import running_postgres, running_s3
from support.media import long_silence, programme, wav
from support.serving import (
    Process,
    Server,
    assert_problem,
    endless_audio,
    eventually,
    free_port,
    segments_of,
    states,
)

AUDIO = wav(programme())


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as running:
        yield running


@pytest.fixture
def shared(postgres, tmp_path):
    return {
        "database_url": postgres.new_database(),
        "storage_url": tmp_path / "shared",
        "takeover_s": 3,
    }


def test_a_live_worker_takes_over_a_dead_ones_items(shared, tmp_path):
    with (
        Process(tmp_path / "first", "worker", **shared) as first,
        Server(tmp_path / "api", batch_concurrency=0, **shared) as server,
    ):
        files = [("slow", long_silence(1)), *[("a", AUDIO)] * 8]
        batch_id = server.submit(files, {"Idempotency-Key": "k"}, model="tcn").json()["id"]
        eventually(lambda: server.batch(batch_id)["items"][0]["state"] == "running")
        first.kill()
        with Process(tmp_path / "second", "worker", **shared) as second:
            assert server.finished(batch_id)["counts"]["done"] == 9
            assert any("taking over" in line["event"] for line in second.log())
        assert server.metric('earmark_batch_items_total{state="done"}') == 9
        assert server.submit(files, {"Idempotency-Key": "k"}, model="tcn").json()["id"] == batch_id
        item = server.http.get(f"/v1/batches/{batch_id}/items/8").json()
        assert segments_of(item) == segments_of(server.detect(AUDIO, model="tcn").json())
        assert_problem(server.http.get("/v1/batches/%00"), 404, "not_found")


def test_a_stopped_or_frozen_database_is_reported_and_loses_nothing(postgres, shared, tmp_path):
    with Server(tmp_path, **shared) as server:
        batch_id = server.submit(
            [("slow", long_silence(0.5)), *[("a", AUDIO)] * 4], model="tcn"
        ).json()["id"]
        postgres.stop()
        try:
            assert_problem(server.http.get("/readyz"), 503, "store_unavailable")
            assert_problem(server.submit([("a", AUDIO)]), 503, "store_unavailable")
            assert (
                server.detect(AUDIO).status_code == server.http.get("/metrics").status_code == 200
            )
        finally:
            postgres.start()
        assert server.finished(batch_id)["counts"]["done"] == 5
        assert server.http.get("/readyz").status_code == 200
        with postgres.frozen(), ThreadPoolExecutor(50) as threads:
            # More than the server has threads.
            refusals = threads.map(server.http.get, ["/readyz", *["/v1/batches"] * 49])
            assert server.detect(AUDIO, model="tcn").status_code == 200
            for refusal in refusals:
                assert_problem(refusal, 503, "store_unavailable", "has not answered")
            assert server.metric("earmark_batches_ready") == 0
        eventually(lambda: server.http.get("/readyz").is_success)


def test_a_worker_that_is_told_to_stop_while_the_database_is_down_ends(postgres, shared, tmp_path):
    with (
        Process(tmp_path / "first", "worker", drain_timeout_s=1, **shared) as worker,
        Server(tmp_path / "api", batch_concurrency=0, **shared) as server,
    ):
        batch_id = server.submit([("long", endless_audio())], model="tcn").json()["id"]
        eventually(lambda: states(server.batch(batch_id)) == ["running"])
        postgres.stop()
        try:
            worker.process.terminate()
            assert worker.process.wait(120) == 0
        finally:
            postgres.start()
        (tmp_path / "shared" / batch_id / "0").write_bytes(AUDIO)
        with Process(tmp_path / "second", "worker", **shared):
            assert states(server.finished(batch_id)) == ["done"]


def test_a_statement_to_a_frozen_database_ends(postgres, tmp_path, monkeypatch):
    engine = open_database(postgres.new_database(), tmp_path)
    monkeypatch.setattr(connections, "ANSWER_S", 0.5)
    with (
        pytest.raises(StoreError, match="no answer came"),
        transaction(engine) as connection,
        postgres.frozen(),
    ):
        connection.execute(sa.select(1))
    engine.dispose()


def end_other_sessions(url):
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid != pg_backend_pid()"
        )


def test_a_connection_that_the_database_has_just_ended_is_replaced(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "_TRUSTED_S", 3600)
    engine = open_database(url := postgres.new_database(), tmp_path)
    end_other_sessions(url)
    with transaction(engine) as connection:
        assert connection.scalar(sa.select(1)) == 1
    engine.dispose()


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "behind PgBouncer"])
def test_an_idle_transaction_is_bounded_and_no_other_clients_is(postgres, tmp_path, pooled):
    url, patience = postgres.new_database(), "SHOW idle_in_transaction_session_timeout"
    with postgres.behind_pgbouncer(url) if pooled else nullcontext(url) as url:
        engine = eventually(lambda: opened_or_none(url, tmp_path))
        for _ in range(2):
            with transaction(engine) as connection:
                assert connection.scalar(sa.text(patience)) == "10s"
        with psycopg.connect(url, autocommit=True) as other:
            assert {other.execute(patience).fetchone() for _ in range(4)} == {("0",)}
        engine.dispose()


def opened_or_none(url, folder):
    with suppress(StoreError):  # PgBouncer is still starting
        return open_database(url, folder)


def test_workers_hear_of_a_new_batch_and_again_after_the_database_was_away(postgres, tmp_path):
    url, heard, stop = postgres.new_database(), threading.Event(), threading.Event()
    with closing(Store(Settings(data_dir=tmp_path, database_url=url))) as store:
        repository = BatchRepository(store, "owner")

        def submit_and_hear():
            batch_id = repository.begin(Order(Options(), Format.JSON, TimecodeOptions()))
            repository.accept(batch_id, [NewItem("a")], None)
            return heard.wait(0.2)

        store.listen(heard.set, every_s=0.05, until=stop)
        try:
            eventually(submit_and_hear)
            end_other_sessions(url)
            heard.clear()
            eventually(submit_and_hear)
        finally:
            stop.set()


def test_batches_run_behind_pgbouncer_and_past_a_host_that_is_down(postgres, shared, tmp_path):
    with postgres.behind_pgbouncer(shared["database_url"]) as url:
        shared["database_url"] = url.replace("@", f"@127.0.0.1:{free_port()},")
        with Server(tmp_path, **shared) as server:
            batch = server.submit([("a", AUDIO)] * 15, model="tcn", keep=True).raise_for_status()
            assert states(server.finished(batch.json()["id"])) == ["done"] * 15
            assert [line for line in server.log() if line["level"] != "info"] == []


@pytest.mark.parametrize("grant", ["CONNECT ON DATABASE {name}", "ALL ON SCHEMA public"])
def test_a_user_without_rights_is_told_what_to_grant(postgres, tmp_path, grant):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"CREATE USER {name}; REVOKE ALL ON SCHEMA public FROM PUBLIC")
        owner.execute(f"GRANT {grant.format(name=name)} TO {name}")
        settings = Settings(data_dir=tmp_path, database_url=url.replace("tester", name))
        with pytest.raises(StoreError, match="GRANT CREATE ON DATABASE"):
            Store(settings)
        owner.execute(f"GRANT CREATE ON DATABASE {name} TO {name}")
        owner.execute(f"GRANT ALL ON SCHEMA public TO {name}")
    Store(settings).close()


def test_workers_fetch_audio_from_a_bucket_and_delete_only_uploads(shared, tmp_path):
    with running_s3(tmp_path) as (s3, variables):
        shared |= {
            "storage_url": "s3://audio/earmark",
            "env": variables,
            "sources": "s3://audio/radio/",
        }

        def keys():
            return [
                found["Key"] for found in s3.list_objects_v2(Bucket="audio").get("Contents", [])
            ]

        with Server(tmp_path / "api", batch_concurrency=0, **shared) as server:
            kept, dropped = (
                server.submit([("a", AUDIO), ("b", b"text")]).json()["id"] for _ in "12"
            )
            assert server.http.delete(f"/v1/batches/{dropped}").status_code == 204
            assert keys() == [f"earmark/{kept}/0", f"earmark/{kept}/1"]
            with Process(tmp_path / "worker", "worker", **shared):
                assert [item["state"] for item in server.finished(kept)["items"]] == [
                    "done",
                    "failed",
                ]
                # The failed item's audio stays, so that it can run again.
                eventually(lambda: keys() == [f"earmark/{kept}/1"])
                named = ["radio/in/a b+ü%41.wav", "radio/notes.txt", "radio-2/b.wav"]
                for key in named:
                    s3.put_object(Bucket="audio", Key=key, Body=AUDIO)
                for source in ("radio-2", "radio/../radio-2/b.wav"):
                    refusal = server.http.post(
                        "/v1/batches", json={"sources": [f"s3://audio/{source}"]}
                    )
                    assert_problem(refusal, 422, "invalid_option", "outside")
                body = {"sources": ["s3://audio/radio", f"s3://audio/{named[0]}"]}
                batch = server.http.post("/v1/batches?keep=true&wait=100", json=body).json()
                (found,) = batch["items"]
                assert (found["name"], found["state"]) == ("in/a b+ü%41.wav", "done")
            item = server.http.get(f"/v1/batches/{kept}/items/0").json()
            assert segments_of(item) == segments_of(server.detect(AUDIO).json())
            for batch_id in (kept, batch["id"]):
                server.http.delete(f"/v1/batches/{batch_id}").raise_for_status()
            assert sorted(keys()) == sorted(named)
