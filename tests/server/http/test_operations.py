import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from earmark.errors import InvalidOptionError
from earmark.server.http.auth import Origins
from earmark.settings import read_settings
from support.media import long_silence, tone, wav
from support.serving import (
    Server,
    assert_problem,
    earmark,
    endless_audio,
    eventually,
    needs_proc,
    status_of,
)

SHORT = wav(tone(2))
UNDER_WAY = 'earmark_requests_under_way{kind="requests"}'


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_upload_mb": 1, "max_duration_s": 60, "max_requests": 2, "max_batch_files": 3}
    with Server(
        tmp_path_factory.mktemp("strict"),
        upload_timeout_s=3,
        allowed_origins="https://Tools.example:443/",
        **limits,
    ) as server:
        yield server


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), api_keys="alpha, beta") as server:
        yield server


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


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
    with server.begin_upload(len(endless_audio())) as connection:
        connection.sendall(endless_audio())
        child = eventually(server.busy_child)
        assert server.detect(SHORT).status_code == 200
        assert server.metric(UNDER_WAY) == 1
    eventually(lambda: not child.is_running() and server.metric(UNDER_WAY) == 0)


def test_sigterm_lets_a_request_finish_and_tells_those_that_cannot_to_come_again(tmp_path):
    with Server(tmp_path, drain_timeout_s=3, batch_concurrency=0) as server:
        path = server.submit([("a", SHORT)]).headers["location"]
        waiting = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        waiting.sendall(f"GET {path}?wait=300 HTTP/1.1\r\nHost: test\r\n\r\n".encode())
        quick, unsent = (server.begin_upload(len(SHORT)) for _ in range(2))
        eventually(lambda: server.metric(UNDER_WAY) == 2)
        children = server.children()
        server.process.terminate()
        quick.sendall(SHORT)
        assert [status_of(c) for c in (quick, waiting, unsent)] == [200, 200, 503]
        assert server.process.wait(60) == 0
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
        ("POST", "/retry"),
        ("DELETE", ""),
    ]:
        assert_problem(locked.http.request(method, path + suffix, headers=beta), 404, "not_found")
    assert_problem(locked.http.patch(path, json={"name": "x"}, headers=beta), 404, "not_found")
    assert locked.http.get("/v1/batches", headers=beta).json()["batches"] == []
    assert (
        locked.submit([("a", SHORT)], beta | {"Idempotency-Key": "k"}).headers["location"] != path
    )
    assert locked.http.get(path, headers=alpha).status_code == 200
    stored = [file.read_bytes() for file in locked.folder.glob("data/*.sqlite*")]
    assert not any(b"alpha" in content for content in [*stored, locked.log_file.read_bytes()])


BROWSER = {"User-Agent": "Mozilla/5.0"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
        {"Origin": "https://evil.example", "X-Forwarded-For": "10.0.0.1"},
        {"Host": "evil.example:{port}"},
        {"Host": "evil.example:{port}", **BROWSER},
        {"Host": "evil.example", "Via": "1.1 proxy", "X-Forwarded-Host": "localhost"},
        {"Host": "evil.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "evil.example@localhost"},
        {"Host": "evil.example:{port}", "Origin": "http://evil.example:{port}"},
        {"Host": "evil.example:{port}", "X-Forwarded-For": "10.0.0.1", **BROWSER},
        {"Host": "localhost.evil.example", **BROWSER},
    ],
    ids=str,
)
def test_without_keys_another_sites_page_is_refused(server, locked, headers):
    headers = {name: value.format(port=server.port) for name, value in headers.items()}
    refusal = server.http.get("/v1/batches", headers=headers)
    assert_problem(refusal, 403, "foreign_origin", "EARMARK_ALLOWED_ORIGINS")
    assert locked.http.get("/v1/models", headers=headers | {"X-API-Key": "beta"}).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "api:8000"},
        {"Host": "earmark_api-1"},
        {"Host": "192.168.1.20:{port}"},
        {"Origin": "http://127.0.0.1:{port}", **BROWSER},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Host": "[::1]:{port}", **BROWSER},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Origin": "https://a.example", "Sec-Fetch-Site": "same-origin"},
    ],
    ids=str,
)
def test_addresses_names_without_dots_and_the_servers_own_page_need_no_setting(server, headers):
    headers = {name: value.format(port=server.port) for name, value in headers.items()}
    assert server.http.get("/v1/models", headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("headers", "entry"),
    [
        ({"Host": "myhost.local:8000"}, "http://myhost.local:8000"),
        ({"Host": "Earmark.example", "X-Forwarded-Proto": "https"}, "https://earmark.example"),
        ({"Host": "127.0.0.1:8000", "Origin": "http://nas.lan"}, "http://nas.lan"),
    ],
)
def test_a_refusal_names_the_entry_that_ends_it(monkeypatch, headers, entry):
    connection = HTTPConnection({"type": "http", "headers": Headers(headers).raw})
    assert f"add {entry} to EARMARK_ALLOWED_ORIGINS" in Origins([]).refusal(connection)
    monkeypatch.setenv("EARMARK_ALLOWED_ORIGINS", entry)
    assert Origins(read_settings().allowed_origins).refusal(connection) is None


def test_an_allowed_origin_may_call_and_read(strict):
    reply = strict.http.get("/v1/models", headers={"Origin": "https://tools.example"})
    assert (
        reply.raise_for_status().headers["access-control-allow-origin"] == "https://tools.example"
    )
    assert strict.http.get("/", headers={"Host": "tools.example:8443"}).is_success
    assert strict.http.get("/", headers={"Host": "a.tools.example"}).status_code == 403
    assert strict.http.get("/", headers={"Origin": "http://tools.example"}).status_code == 403


def test_a_server_is_not_ready_while_sqlites_writer_is_stuck(strict):
    assert strict.http.get("/v1/batches").is_success
    (file,) = strict.folder.glob("data/*.sqlite")
    with closing(sqlite3.connect(file, timeout=30)) as stuck:
        stuck.execute("BEGIN IMMEDIATE")
        assert_problem(strict.http.get("/readyz"), 503, "store_unavailable", "write")
        assert "earmark_batches_ready 0" in strict.http.get("/metrics").text
        assert strict.http.get("/v1/batches").is_success
        assert strict.detect(SHORT).is_success
    eventually(lambda: strict.http.get("/readyz").json().get("status") == "ok")


def test_logs_are_json_and_carry_the_request_id(server):
    given = server.http.get("/v1/models", headers={"X-Request-ID": "trace-7"})
    made = server.http.get("/v1/models", headers={"X-Request-ID": 'no "quotes"'})
    assert (given.headers["x-request-id"], made.headers["x-request-id"].isalnum()) == (
        "trace-7",
        True,
    )
    (line,) = eventually(lambda: [x for x in server.log() if x.get("request_id") == "trace-7"])
    assert (line["path"], line["status"], line["level"]) == ("/v1/models", 200, "info")


def test_several_server_processes_share_their_metrics_and_end_with_their_parent(tmp_path):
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
        with server.begin_upload(100) as connection:
            eventually(lambda: server.metric(UNDER_WAY) == 1)
            client = connection.getsockname()
            (holder,) = (
                child
                for child in server.children()
                if any(c.raddr == client for c in child.net_connections())
            )
            holder.kill()
        server.http.close()  # its connection may have led to that process
        server.http = httpx.Client(base_url=server.url, timeout=120, trust_env=False)
        eventually(lambda: server.metric(UNDER_WAY) == 0)
        family = server.children()
        server.kill()
        eventually(lambda: not any(map(is_alive, family)))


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


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ALLOWED_ORIGINS", "tools.example", "a scheme and a host"),
        ("SOURCES", "https://example.org/audio", "s3://bucket"),
        ("WEBHOOK_HOSTS", "https://example.org/hook", "as a name"),
        ("WEBHOOK_SECRET", "my words", "base64"),
    ],
)
def test_a_malformed_address_or_secret_is_explained(monkeypatch, name, value, message):
    monkeypatch.setenv(f"EARMARK_{name}", value)
    with pytest.raises(InvalidOptionError, match=f"EARMARK_{name}.*{message}"):
        read_settings()


def test_a_port_in_use_is_named(server):
    ended = earmark("serve", "--port", server.port, timeout=60)
    assert (ended.returncode, "Choose another --port" in ended.stderr) == (2, True)
