"""Several processes that share PostgreSQL, and a folder or a bucket."""

import pytest

from backends import running_postgres, running_s3
from media import long_silence, programme, wav
from serving import Process, Server, assert_problem, eventually, segments_of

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


def test_a_database_outage_is_reported_and_loses_nothing(postgres, shared, tmp_path):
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


def test_workers_fetch_audio_from_a_bucket_and_leave_it_empty(shared, tmp_path):
    with running_s3(tmp_path) as (s3, variables):
        shared |= {"storage_url": "s3://audio/earmark", "env": variables}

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
                eventually(lambda: not keys())
            item = server.http.get(f"/v1/batches/{kept}/items/0").json()
            assert segments_of(item) == segments_of(server.detect(AUDIO).json())
