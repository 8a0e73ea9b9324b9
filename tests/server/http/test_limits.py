"""No client can take all of a server's memory, descriptors or time."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from support.media import ROOT, tone, wav
from support.serving import Server, assert_problem, endless_audio, eventually, needs_proc, status_of

SHORT = wav(tone(1))
SAVED = json.loads((ROOT / "tests" / "fixtures" / "release-0.1" / "analysis.json").read_text())
SEGMENT = {"label": "speech", "start": 0, "end": 1, "confidence": 1}
SCORES = b'{"model": "tcn", "label": "speech", "threshold": 0.5, "scores": [%s0]}'
UNDER_WAY = 'earmark_requests_under_way{kind="requests"}'


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    settings = {"concurrency": 1, "batch_concurrency": 0, "max_requests": 4, "api_keys": "a,b"}
    with Server(tmp_path_factory.mktemp("small"), key="b", **settings) as server:
        yield server


def post(server, path, body):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return server.http.post(path, content=content, headers={"Content-Type": "application/json"})


def analysis(name="a.wav", **result):
    return SAVED | {
        "audio": SAVED["audio"] | {"name": name},
        "results": [SAVED["results"][0] | result],
    }


@pytest.mark.parametrize(
    ("value", "count", "status", "code", "words"),
    [
        (b"2,", 900_000, 422, "invalid_option", "scores=2"),
        (b"2,", 8_000_000, 413, "too_large", "4,000,000"),
        (b"[],", 500_000, 413, "too_large", "400,000"),
    ],
)
def test_a_flood_of_bad_scores_gets_one_short_answer(server, value, count, status, code, words):
    refusal = post(server, "/v1/segments", SCORES % (value * count))
    assert_problem(refusal, status, code, words)
    assert refusal.text.count("not valid") <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "n" * 100_000}, "audio.name"),
        ({"model": "m" * 201}, "model's name"),
        ({"segments": [SEGMENT | {"label": "l" * 201}]}, "in a label"),
        ({"segments": [SEGMENT | {"label": str(n)} for n in range(1001)]}, "labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_export_cannot_be_made_to_swell(server, change, words):
    assert_problem(
        post(server, "/v1/export?format=csv", analysis(**change)), 413, "too_large", words
    )


def test_a_flood_of_unknown_fields_is_refused_unexamined(server):
    refusal = post(server, "/v1/segments", dict.fromkeys(range(2001), 0))
    assert_problem(refusal, 413, "too_large", "2,000 fields")


def test_odd_values_in_an_export_are_no_server_error(server):
    assert_problem(post(server, "/v1/export", analysis("\ud800")), 422, "invalid_option", "UTF-8")
    huge = [SEGMENT | {"start": n, "end": n + 1, "confidence": 1e308} for n in range(3)]
    assert post(server, "/v1/export?format=labelstudio&x=1", analysis(segments=huge)).is_success
    named = server.http.post("/v1/detect?name=a%00b&format=textgrid", content=SHORT)
    assert "\0" not in named.raise_for_status().text
    assert len(post(server, "/v1/export", analysis(totals={"k" * 10**6: "x"})).text) < 1000
    refusal = post(server, "/v1/export", analysis(segments=[{}] * 5000))
    assert_problem(refusal, 422, "invalid_option", "label is missing")


@pytest.mark.parametrize(("size", "status"), [(60_000, 200), (70_000, 431), (5_000_000, 431)])
def test_a_head_is_bounded(server, size, status):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(b"GET /healthz HTTP/1.1\r\nX: %s\r\n\r\n" % (b"x" * size))
    assert status_of(connection) == status


def test_a_key_cannot_take_every_place_and_trickles_give_way(small):
    with ExitStack() as stack:
        silent = stack.enter_context(socket.create_connection(("127.0.0.1", small.port), 60))
        slow = [stack.enter_context(small.begin_upload(10**6, key="a")) for _ in range(3)]
        eventually(lambda: small.metric(UNDER_WAY) == 3)
        for connection in slow:  # so far they keep up
            connection.sendall(bytes(200_000))
        eventually(lambda: small.metric(UNDER_WAY) == 3)
        assert status_of(small.begin_upload(10**6, key="a")) == 503
        assert small.detect(SHORT).status_code == 200

        def admitted():
            for connection in slow:
                connection.sendall(b".")
            return small.http.post(
                "/v1/detect", content=SHORT, headers={"X-API-Key": "a"}
            ).is_success

        eventually(admitted)
        assert status_of(slow[0]) == 408
        assert silent.recv(1) == b""  # closed, since it never sent a request


@needs_proc
def test_a_short_request_does_not_wait_for_long_ones(small):
    with ExitStack() as stack:
        eventually(lambda: small.metric(UNDER_WAY) == 0)
        long = [
            stack.enter_context(small.begin_upload(len(endless_audio()), key="a")) for _ in "12"
        ]
        for connection in long:
            connection.sendall(endless_audio())
        # Held still, they last for as long as the test needs.
        busy = eventually(lambda: len(found := small.busy_children()) == 2 and found)
        for child in busy:
            child.suspend()
        with ThreadPoolExecutor() as threads:
            assert threads.submit(small.detect, SHORT).result(50).status_code == 200
        assert small.metric(UNDER_WAY) == 2


@needs_proc
def test_idle_connections_cannot_use_up_the_descriptors(small):
    psutil.Process(small.process.pid).rlimit(psutil.RLIMIT_NOFILE, (200, 200))
    with ExitStack() as stack:
        for _ in range(250):
            stack.enter_context(socket.create_connection(("127.0.0.1", small.port), 60))
        connection = small.begin_upload(len(SHORT), key="b")
        connection.sendall(SHORT)
        assert status_of(connection) == 200
        assert psutil.Process(small.process.pid).num_fds() < 150
