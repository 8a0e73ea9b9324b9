"""Large work is a child's, so that it holds up no other request. Small work waits for no child."""

import io
import json
import re
import select
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from earmark.archive.schemas import report_json
from earmark.server.http.openapi import ONLY_JSON
from earmark.server.http.routes.recordings import report_in_pieces
from support.backends import running_postgres
from support.media import ROOT, long_silence, programme, wav
from support.serving import Server, assert_problem, eventually, needs_proc

pytestmark = [pytest.mark.slow, needs_proc]

AUDIO = wav(programme())
SAVED = (ROOT / "tests" / "fixtures" / "release-0.1" / "analysis.json").read_bytes()
OPENAPI = json.loads((ROOT / "openapi.json").read_text())
JSON_ROUTES = [
    (method.upper(), path, own["requestBody"]["content"]["application/json"]["schema"]["$ref"])
    for path, operations in OPENAPI["paths"].items()
    for method, own in operations.items()
    if "application/json" in own.get("requestBody", {}).get("content", {})
]
PADDING = b" " * 1_100_000
HEADERS = {"Content-Type": "application/json", "If-Match": "*"}
MANY = [
    {"label": f"own {n % 25}", "start": n // 25 / 50, "end": (n // 25 + 0.5) / 50}
    | {"confidence": n * 7919 % 997 / 1000}
    for n in range(25_000)
]
UNDER_WAY = 'earmark_requests_under_way{kind="requests"}'


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("large"), concurrency=1) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield request.getfixturevalue("own")
        else:
            url = stack.enter_context(running_postgres()).new_database()
            yield stack.enter_context(Server(tmp_path, database_url=url))


def kept(server, name="a.wav", audio=AUDIO, **options):
    """The paths of a new batch and of its recording."""
    accepted = server.submit([(name, audio)], model="tcn", **{"keep": True} | options)
    batch = server.finished(accepted.json()["id"])
    return f"/v1/batches/{batch['id']}", f"/v1/recordings/{batch['items'][0]['recording']}"


def sent(server, method, path, body=None, *, by_child, **headers):
    """A child that does nothing writes nothing."""

    def written():
        return sum(child.io_counters().write_chars for child in server.children())

    before = written()
    content = json.dumps(body) if isinstance(body, dict) else body
    reply = server.http.request(method, path, content=content, headers=HEADERS | headers)
    assert (written() > before) == by_child, (method, path, reply.text[:200])
    return reply


@contextmanager
def children_stopped(server):
    children = server.children()
    for child in children:
        child.suspend()
    try:
        yield
    finally:
        for child in children:
            child.resume()


def test_others_are_answered_while_a_large_export_stands_still(own):
    path, headers = "/v1/export?format=csv", HEADERS | {"X-Request-ID": "large"}
    with ThreadPoolExecutor() as threads, children_stopped(own):
        large = threads.submit(own.http.post, path, content=SAVED + PADDING, headers=headers)
        eventually(lambda: own.http.get("/v1/progress/large").is_success)
        own.http.get("/healthz").raise_for_status()
        small = own.http.post(path, content=SAVED, headers=HEADERS).raise_for_status()
        assert not large.done()
    assert large.result().content == small.content
    assert large.result().headers["content-disposition"] == small.headers["content-disposition"]


@pytest.fixture(scope="module")
def small_store(own):
    batch, recording = kept(own, "small.wav")
    segments = {"segments": [{"label": "cough", "start": 1, "end": 2}]}
    own.http.put(f"{recording}/segments", json=segments, headers=HEADERS).raise_for_status()
    return batch, recording, own.http.get(f"{recording}/corrections").json()["revisions"][0]["id"]


@pytest.mark.parametrize(("method", "path", "schema"), JSON_ROUTES)
def test_a_large_body_gets_the_answer_of_a_small_one(own, small_store, method, path, schema):
    batch, recording, revision = small_store
    path = path.replace("/v1/batches/{id}", batch).replace("/v1/recordings/{id}", recording)
    path, name = path.replace("{index}", "0"), schema.rpartition("/")[2]
    others = {"Restoration": {"revision": revision}, "Marks": {"label": "a", "present": [[1, 2]]}}
    body = others.get(name) or OPENAPI["components"]["schemas"][name]["examples"][0]

    def answer(content, by_child):
        reply = sent(own, method, path, content, by_child=by_child)
        if reply.headers["content-type"] == "application/zip":
            return reply.status_code, files_in(reply)
        return reply.status_code, re.sub('"etag":"[^"]*"', "", reply.text)

    for content, status in (json.dumps(body).encode(), 200), (b'{"a": 1', 422), (b"[]", 422):
        small = answer(content, by_child=False)
        assert small[0] == (422 if name == "BatchSources" else status)  # it has no sources
        assert answer(PADDING + content, by_child=True)[0] == small[0]
        if content != b'{"a": 1':  # that error names a column
            assert answer(content + PADDING, by_child=True) == small


def files_in(reply):
    with zipfile.ZipFile(io.BytesIO(reply.content)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def test_a_childs_refusal_keeps_its_code(own, small_store):
    batch, body = small_store[0], b"{}" + PADDING
    stale = sent(own, "PUT", f"{batch}/items/0/segments", body, by_child=True, **{"If-Match": "0"})
    assert_problem(stale, 412, "stale", "Read it again")
    unsure = sent(own, "PUT", f"{batch}/items/0/segments", body, by_child=True, **{"If-Match": ""})
    assert_problem(unsure, 428, "precondition_required")
    flood = dict.fromkeys(range(100_000), 0)
    assert_problem(sent(own, "POST", "/v1/segments", flood, by_child=True), 413, "too_large")


def test_a_child_sees_only_the_results_of_the_requests_key(tmp_path):
    with Server(tmp_path, api_keys="a,b", key="a") as server:
        batch, recording = kept(server)
        for path in f"{batch}/items/0/segments", f"{recording}/segments":
            body = b'{"segments": []}' + PADDING
            foreign = sent(server, "PUT", path, body, by_child=True, **{"X-API-Key": "b"})
            assert_problem(foreign, 404, "not_found")
            sent(server, "PUT", path, body, by_child=True).raise_for_status()


def test_stored_results_are_a_childs_work_only_once_they_are_large(either):
    batch, recording = kept(either, "growing.wav")
    item = f"{batch}/items/0"
    reads = [f"{recording}?scores=true", item, f"{item}/corrections", f"{batch}/results"]
    for path in reads:
        sent(either, "GET", path, by_child=False).raise_for_status()

    saved = sent(either, "PUT", f"{recording}/segments", {"segments": MANY}, by_child=True)
    assert len(saved.json()["results"][0]["segments"]) == len(MANY)
    revision = either.http.get(f"{recording}/corrections").json()["revisions"][0]["id"]
    replies = [sent(either, "GET", path, by_child=True).raise_for_status() for path in reads]
    assert replies[0].headers["etag"] == saved.headers["etag"]
    assert files_in(replies[-1])["00000-growing.json"] == replies[1].content
    table = sent(either, "GET", f"/v1/corrections/{revision}?format=csv", by_child=True)
    assert len(table.text.splitlines()) == len(MANY) + 1

    for method, path, body in (
        ("POST", f"{recording}/marks", {"label": "cough", "present": [[1, 2]]}),
        ("PUT", f"{recording}/segments", {"segments": []}),
        ("POST", f"{recording}/restore", {"revision": revision}),
        ("DELETE", recording, None),
    ):
        sent(either, method, path, body, by_child=True).raise_for_status()


def test_an_items_own_large_save_and_many_scores_are_a_childs_work(own):
    item = kept(own, keep=False)[0] + "/items/0"
    sent(own, "PUT", f"{item}/segments", {"segments": MANY}, by_child=True).raise_for_status()
    sent(own, "PUT", f"{item}/segments", {}, by_child=True).raise_for_status()
    sent(own, "GET", item, by_child=False).raise_for_status()
    assert len(sent(own, "GET", f"{item}/corrections", by_child=True).json()["revisions"]) == 2

    batch = kept(own, "a.flac", long_silence(0.7), keep=False, label="all", scores=True)[0]
    scores = sent(own, "GET", f"{batch}/items/0", by_child=True).json()["results"][0]["scores"]
    assert len(scores["values"]["speech"]) == pytest.approx(26_250, abs=1)


def test_a_large_save_is_made_though_its_client_has_left(own):
    recording = kept(own, "left.wav")[1]
    body = b'{"segments": []}' + PADDING
    head = f"PUT {recording}/segments HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    head += "".join(f"\r\n{name}: {value}" for name, value in HEADERS.items())
    with children_stopped(own):
        with socket.create_connection(("127.0.0.1", own.port), timeout=60) as connection:
            connection.sendall(f"{head}\r\n\r\n".encode() + body)
            eventually(lambda: any(map(has_unread_task, own.children())))
        assert own.metric(UNDER_WAY) == 1
    eventually(lambda: own.metric(UNDER_WAY) == 0)
    assert own.http.get(recording).json()["results"][0]["segments"] == []


def has_unread_task(child):
    with open(f"/proc/{child.pid}/fd/0", "rb") as orders:
        return bool(select.select([orders], [], [], 0)[0])


@pytest.mark.parametrize(("lines", "by_child"), [(10, False), (10_000, True)])
def test_only_a_long_label_file_is_read_by_a_child(own, lines, by_child):
    text = "".join(f"{n}\t{n + 1}\tspeech\n" for n in range(lines))
    reply = sent(own, "POST", "/v1/labels?name=a.txt", text, by_child=by_child)
    assert [segment["start"] for segment in reply.json()["segments"]] == list(range(lines))
    refusal = sent(own, "POST", "/v1/labels?name=a.txt", f"{text}2\t1\ta\n", by_child=by_child)
    assert_problem(refusal, 422, "bad_labels", f"{lines + 1}")


def test_a_long_text_is_quoted_whole(own):
    analysis = json.loads(SAVED)
    analysis["results"][0]["segments"] = [s | {"label": s["label"] + '"音楽' * 9} for s in MANY]
    path = "/v1/export?format=audacity"
    plain = sent(own, "POST", path, analysis, by_child=True)
    assert sent(own, "POST", path, analysis, by_child=True, Accept=ONLY_JSON).json() == plain.text


@pytest.mark.parametrize("count", [0, 1000, 2001])
def test_a_report_written_in_pieces_is_the_same(count):
    rows = [{"group": f'"rows":[] {n}', "totals": {"rows": n / 7}} for n in range(count)]
    report = {"by": "recording", "labels": ['"rows":[]'], "rows": rows, "total": {"rows": 1}}
    assert report_in_pieces(report) == report_json(report)


def test_a_short_body_that_makes_many_segments_is_a_childs_work_or_refused(own):
    body = {"model": "tcn", "label": "speech", "threshold": 0.5, "scores": [0.9] * 40}
    body |= {"duration": 1e9, "max_segment": 1}
    assert len(sent(own, "POST", "/v1/segments", body, by_child=False).json()["segments"]) < 10
    many = sent(own, "POST", "/v1/segments", body | {"pad": 16_000}, by_child=True)
    assert len(many.json()["segments"]) > 16_000
    endless = own.http.post("/v1/segments", json=body | {"pad": 1e9})
    assert_problem(endless, 413, "too_large", "1,000,000 segments")
