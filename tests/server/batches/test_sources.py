"""Batches that name their files, keep their results, and call back."""

import json
import os

import pytest
from standardwebhooks import Webhook

from earmark.errors import InvalidOptionError, SourceUnavailableError, UnreadableFileError
from earmark.server.batches.roots import Roots
from earmark.server.batches.webhook_client import allowed_address, new_secret
from support.media import programme, tone, wav
from support.serving import (
    Server,
    assert_problem,
    eventually,
    recording_server,
    segments_of,
    states,
)

AUDIO = wav(programme())
SHORT = wav(tone(1))


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("sources").resolve()
    for name in ("root/week/a.wav", "root/week/in/b.WAV", "root/week/.c.wav", "root-2/d.wav"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(AUDIO)
    (top / "root/week/notes.txt").write_text("notes")
    (top / "root/week/again").symlink_to(top / "root/week")
    (top / "root/same.wav").symlink_to(top / "root/week/a.wav")
    (top / "root/leaky").mkdir()
    (top / "root/leaky/out.wav").symlink_to(top / "root-2/d.wav")
    os.mkfifo(top / "root/pipe.wav")
    return top


@pytest.fixture(scope="module")
def open_server(top):
    with Server(top / "server", sources=top / "root", webhook_hosts="127.0.0.1") as server:
        yield server


def submit(server, *sources, headers=None, **params):
    body = {"sources": list(map(str, sources))}
    return server.http.post("/v1/batches", json=body, params=params, headers=headers)


def test_sources_are_analysed_where_they_lie_and_can_be_kept(open_server, top):
    week = top / "root/week"
    request = {"headers": {"Idempotency-Key": "k"}, "keep": True, "model": "tcn", "wait": 100}
    batch = submit(open_server, week, top / "root/same.wav", **request).json()
    assert [(item["name"], item["source"], item["state"]) for item in batch["items"]] == [
        ("a.wav", f"{week}/a.wav", "done"),
        ("in/b.WAV", f"{week}/in/b.WAV", "done"),
    ]
    assert submit(open_server, week, top / "root/same.wav", **request).json()["id"] == batch["id"]
    path = f"/v1/batches/{batch['id']}"
    item = open_server.http.get(f"{path}/items/0").json()
    assert segments_of(item) == segments_of(open_server.detect(AUDIO, model="tcn").json())
    assert ("peaks" in item, "scores" in item["results"][0]) == (False, False)
    assert list((top / "server/data/audio").iterdir()) == []
    open_server.http.delete(path).raise_for_status()
    assert (week / "a.wav").read_bytes() == AUDIO
    kept = open_server.http.get(f"/v1/recordings/{batch['items'][0]['recording']}").json()
    assert segments_of(kept) == segments_of(item)


def test_an_upload_is_kept_only_when_asked(open_server):
    plain, kept = (
        open_server.submit([("a.wav", SHORT)], keep=keep, wait=100).json() for keep in (False, True)
    )
    assert [bool(batch["items"][0]["recording"]) for batch in (plain, kept)] == [False, True]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{top}/root-2/d.wav", "outside"),
        ("{top}/root-2/missing.wav", "outside"),
        ("{top}/root/../root-2/d.wav", "outside"),
        ("{top}/root/leaky/out.wav", "outside"),
        ("{top}/root/leaky", "out.wav"),
        ("{top}/root/batches.sqlite-wal", "outside"),
        ("s3://audio/a.wav", "outside"),
        ("{top}/root/missing.wav", "no audio or video file"),
        ("{top}/root/pipe.wav", "no audio or video file"),
        ("{top}/root/a\0.wav", "no source"),
        ("week/a.wav", "absolute path"),
        ("file://{top}/root/week/a.wav", "no source"),
    ],
)
def test_what_is_no_file_under_a_root_is_refused(open_server, top, source, words):
    before = open_server.http.get("/v1/batches").json()
    refusal = submit(open_server, top / "root/week", source.format(top=top))
    assert_problem(refusal, 422, "invalid_option", words)
    assert open_server.http.get("/v1/batches").json() == before


def test_a_url_is_never_fetched(open_server):
    with recording_server(lambda _: (200, {}, SHORT)) as (host, requests):
        assert_problem(submit(open_server, f"http://{host}/a.wav"), 422, "invalid_option")
    assert requests == []


def test_without_the_settings_sources_and_webhooks_are_refused(server, top):
    assert_problem(submit(server, top / "root/week"), 422, "invalid_option", "EARMARK_SOURCES")
    refusal = server.submit([("a", SHORT)], webhook=f"{server.url}/hook")
    assert_problem(refusal, 422, "invalid_option", "EARMARK_WEBHOOK_HOSTS")


def test_a_worker_tells_a_deleted_source_from_a_disk_that_is_away(top, tmp_path):
    disk = tmp_path.resolve() / "disk"
    disk.mkdir()

    def read(name, root=tmp_path):
        with Roots([str(root)]).reading(str(disk / name)) as file:
            return file.read()

    with pytest.raises(UnreadableFileError, match="mounted"):
        read("a.wav")
    (disk / "b.wav").write_bytes(b"b")
    (disk / "swapped.wav").symlink_to(top / "root-2/d.wav")
    assert read("b.wav") == b"b"
    for name in ("a.wav", "swapped.wav"):
        with pytest.raises(SourceUnavailableError, match=name):
            read(name)
    with pytest.raises(UnreadableFileError, match="same EARMARK_SOURCES"):
        read("b.wav", root=top)


def test_a_webhook_is_signed_tried_again_and_never_redirected(open_server):
    replies = iter([(307, {"Location": "/elsewhere"}, b""), (204, {}, b""), (410, {}, b"")])
    with recording_server(lambda _: next(replies)) as (host, calls):
        files = [("a", SHORT), ("text", b"text")]
        batch = open_server.submit(files, webhook=f"http://{host}/hook?a=1", name="Monday").json()
        eventually(lambda: open_server.batch(batch["id"])["webhook"]["state"] == "delivered")
        open_server.http.post(f"/v1/batches/{batch['id']}/retry").raise_for_status()
        eventually(lambda: open_server.batch(batch["id"])["webhook"]["state"] == "failed")
    assert [call.path for call in calls] == ["/hook?a=1"] * 3
    first, second, third = (call.headers["webhook-id"] for call in calls)
    assert first == second != third
    event = Webhook(batch["webhook"]["secret"]).verify(calls[1].body, dict(calls[1].headers))
    data = event["data"]
    assert (event["type"], data["id"], data["name"]) == ("batch.done", batch["id"], "Monday")
    assert (data["counts"]["done"], data["counts"]["failed"]) == (1, 1)


def test_a_webhook_outlives_a_kill_and_can_use_the_operators_secret(tmp_path):
    status, secret = 503, new_secret()
    with recording_server(lambda _: (status, {}, b"")) as (host, calls):
        settings = {"webhook_hosts": host, "webhook_secret": secret, "takeover_s": 2}
        with Server(tmp_path, **settings) as server:
            batch = server.submit([("a", SHORT)], webhook=f"http://{host}").json()
            eventually(lambda: calls)
        status = 200
        with Server(tmp_path, **settings) as server:
            eventually(lambda: server.batch(batch["id"])["webhook"]["state"] == "delivered")
            assert states(server.batch(batch["id"])) == ["done"]
    assert batch["webhook"]["secret"] is None
    assert Webhook(secret).verify(calls[-1].body, dict(calls[-1].headers)) == json.loads(
        calls[0].body
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/",
        "https://hooks.example.other.example/",
        "https://hooks.example@other.example/",
        "https://other.example\\@hooks.example/",
        "https://other.example#hooks.example",
        "https://hooks.example/\r\nHost: other.example",
        "https://hooks.example:99999/",
        "https://ported.example/",
        "ftp://hooks.example/",
        "",
    ],
)
def test_a_webhook_reaches_only_the_listed_hosts(url):
    hosts = ["hooks.example", "ported.example:8443"]
    assert allowed_address("HTTPS://Ported.example:8443/a@b", hosts).port == 8443
    with pytest.raises(InvalidOptionError, match=r"not valid|EARMARK_WEBHOOK_HOSTS"):
        allowed_address(url, hosts)
