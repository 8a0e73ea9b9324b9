import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from media import long_silence, tone, wav
from serving import Server, assert_problem, earmark, eventually, needs_proc

SHORT = wav(tone(2))
LONG = long_silence(10)
UNDER_WAY = 'earmark_requests_under_way{kind="requests"}'


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_upload_mb": 1, "max_duration_s": 60, "max_requests": 2, "max_batch_files": 3}
    with Server(tmp_path_factory.mktemp("strict"), upload_timeout_s=3, **limits) as server:
        yield server


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), api_keys="alpha, beta") as server:
        yield server


def status_of(connection):
    with connection:
        return int(connection.recv(100).split()[1])


def test_the_default_address_is_loopback(server):
    listening = psutil.Process(server.process.pid).net_connections()
    assert {c.laddr.ip for c in listening if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_stated_size_over_the_limit_is_refused_before_the_body(strict):
    assert status_of(strict.begin_upload(2**20 + 1)) == 413
    assert status_of(strict.begin_upload(2**30, "/v1/export", "application/json")) == 413


def test_limits_hold_without_a_stated_size_and_leave_nothing_on_disk(strict):
    assert_problem(
        strict.http.post("/v1/detect", content=iter([bytes(2**20)] * 3)), 413, "too_large", "1 MB"
    )
    assert_problem(strict.detect(bytes(2**20 + 1)), 413, "too_large", "EARMARK_MAX_UPLOAD_MB")
    assert_problem(strict.detect(long_silence(0.5)), 413, "too_long", "60 s")
    assert_problem(
        strict.submit([("a", SHORT), ("big", bytes(2**20 + 1))]), 413, "too_large", "'big'"
    )
    assert_problem(strict.submit([("a", SHORT)] * 4), 413, "too_large", "3 files")
    assert [*strict.temporary.iterdir(), *(strict.folder / "data" / "audio").iterdir()] == []
    assert strict.http.get("/v1/batches").json()["batches"] == []


def test_a_full_server_refuses_with_retry_after_and_stalled_uploads_time_out(strict):
    stalled = [strict.begin_upload(1000) for _ in range(2)]
    eventually(lambda: strict.metric(UNDER_WAY) == 2)
    refusal = strict.detect(SHORT)
    assert_problem(refusal, 503, "busy")
    assert int(refusal.headers["retry-after"]) > 0
    assert [status_of(connection) for connection in stalled] == [408, 408]
    assert strict.detect(SHORT).status_code == 200


@needs_proc
def test_a_long_analysis_blocks_nobody_and_ends_when_its_client_leaves(server):
    with server.begin_upload(len(LONG)) as connection:
        connection.sendall(LONG)
        child = eventually(server.busy_child)
        assert server.detect(SHORT).status_code == 200
        assert server.metric(UNDER_WAY) == 1
    eventually(lambda: not child.is_running() and server.metric(UNDER_WAY) == 0)


@needs_proc
@pytest.mark.parametrize(
    ("fault", "word"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "no progress")]
)
def test_a_decoder_that_crashes_or_hangs_costs_one_request(tmp_path, fault, word):
    with Server(tmp_path, stall_timeout_s=2) as server, ThreadPoolExecutor() as threads:
        reply = threads.submit(server.detect, LONG)
        eventually(server.busy_child).send_signal(fault)
        assert_problem(reply.result(), 422, "decoder_failed", word)
        assert server.detect(SHORT).status_code == 200


def test_sigterm_lets_a_request_finish(tmp_path):
    with Server(tmp_path) as server:
        connection = server.begin_upload(len(SHORT))
        eventually(lambda: server.metric(UNDER_WAY) == 1)
        children = server.children()
        server.process.terminate()
        connection.sendall(SHORT)
        assert (status_of(connection), server.process.wait(60)) == (200, 0)
        assert not any(child.is_running() for child in children)


@pytest.mark.parametrize(
    "path", ["/v1/models", "/v1/batches", "/metrics", "/static/../v1/models/x"]
)
@pytest.mark.parametrize("headers", [{}, {"X-API-Key": "wrong"}, {"Authorization": "Basic alpha"}])
def test_routes_need_a_key(locked, path, headers):
    assert_problem(locked.http.get(path, headers=headers), 401, "unauthorized", "Bearer")


def test_the_key_is_checked_before_the_body_is_read(locked):
    assert status_of(locked.begin_upload(10**6)) == 401


@pytest.mark.parametrize(
    "path", ["/", "/healthz", "/readyz", "/docs", "/openapi.json", "/static/main.js"]
)
def test_health_and_static_pages_need_no_key(locked, path):
    assert locked.http.get(path).status_code == 200


def test_a_batch_is_visible_only_to_its_key(locked):
    alpha, beta = {"Authorization": "Bearer alpha"}, {"X-API-Key": "beta"}
    path = locked.submit([("a", SHORT)], alpha | {"Idempotency-Key": "k"}).headers["location"]
    for method, suffix in [
        ("GET", ""),
        ("GET", "/items/0"),
        ("GET", "/results"),
        ("POST", "/cancel"),
        ("DELETE", ""),
    ]:
        assert_problem(locked.http.request(method, path + suffix, headers=beta), 404, "not_found")
    assert locked.http.get("/v1/batches", headers=beta).json()["batches"] == []
    assert (
        locked.submit([("a", SHORT)], beta | {"Idempotency-Key": "k"}).headers["location"] != path
    )
    assert locked.http.get(path, headers=alpha).status_code == 200
    stored = [file.read_bytes() for file in locked.folder.glob("data/*.sqlite*")]
    assert not any(b"alpha" in content for content in [*stored, locked.log_file.read_bytes()])


def test_logs_are_json_and_carry_the_request_id(server):
    given = server.http.get("/v1/models", headers={"X-Request-ID": "trace-7"})
    made = server.http.get("/v1/models", headers={"X-Request-ID": 'no "quotes"'})
    assert (given.headers["x-request-id"], made.headers["x-request-id"].isalnum()) == (
        "trace-7",
        True,
    )
    (line,) = eventually(lambda: [x for x in server.log() if x.get("request_id") == "trace-7"])
    assert (line["path"], line["status"], line["level"]) == ("/v1/models", 200, "info")


def test_metrics_add_up_over_several_server_processes(tmp_path):
    with Server(tmp_path, "--workers", 2) as server, ThreadPoolExecutor(6) as threads:
        url = f"{server.url}/v1/detect?model=tcn"
        list(
            threads.map(
                lambda _: httpx.post(url, content=SHORT, timeout=60, trust_env=False), range(12)
            )
        )
        server.finished(server.submit([("a", SHORT)] * 3).json()["id"])
        series = 'earmark_requests_total{method="POST",route="/v1/detect",status="200"}'
        eventually(lambda: server.metric(series) == 12)
        assert server.metric("earmark_audio_seconds_total") == 24
        assert server.metric("earmark_batch_audio_seconds_total") == 6
        assert server.metric('earmark_stage_seconds_total{model="tcn",stage="inference"}') > 0


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("EARMARK_MAX_UPLOAD_MB", "lots", "EARMARK_MAX_UPLOAD_MB='lots' is not valid"),
        ("EARMARK_API_KEYS", " , ", "at least one key"),
        ("EARMARK_DATABASE_URL", "mysql://user:secret@host/db", "postgresql://"),
        ("EARMARK_BUNDLE", "nowhere", "nowhere/manifest.json"),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(name, value, message):
    ended = earmark("serve", "--port", 0, env={name: value}, timeout=60)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1), ended.stderr
    assert message in ended.stderr
    assert "secret" not in ended.stderr


def test_a_port_in_use_is_named(server):
    ended = earmark("serve", "--port", server.port, timeout=60)
    assert (ended.returncode, "Choose another --port" in ended.stderr) == (2, True)
