"""A slow receiver costs its own key some time, and nobody else."""

import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from earmark.server.batches import webhook_client
from earmark.server.batches.store import WEBHOOK_WORKFLOW, Store
from earmark.server.batches.webhook_client import CallFailedError, call, new_secret
from earmark.settings import Settings
from earmark.store.database import SQLITE_FILE
from earmark.store.tables import batches
from support.media import ROOT, tone, wav
from support.serving import Server, eventually, recording_server


def call_briefly(monkeypatch, url):
    monkeypatch.setattr(webhook_client, "TIMEOUT_S", 0.3)
    with pytest.raises(CallFailedError, match=r"no answer within 0\.3 s"):
        call(urlsplit(url), message_id="msg_1", body="{}", secret=new_secret())


@pytest.mark.parametrize(
    ("scheme", "first", "drip"),
    [
        ("http", b"HTTP/1.1", b" "),
        ("http", b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
        ("https", b"\x16\x03\x03\x30\x00", b"\0"),
    ],
    ids=["status line", "interim replies", "handshake"],
)
def test_a_receiver_that_trickles_is_cut_off(monkeypatch, scheme, first, drip):
    def trickle():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(first)
            for _ in range(600):
                connection.sendall(drip)
                time.sleep(0.05)
            outlasted.set()

    outlasted = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (receiver := threading.Thread(target=trickle)).start()
        call_briefly(monkeypatch, f"{scheme}://127.0.0.1:{listener.getsockname()[1]}")
        receiver.join()
    assert not outlasted.is_set()


def test_a_name_that_does_not_resolve_is_given_up(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait(30) * [])
    call_briefly(monkeypatch, "http://localhost")
    released.set()


@pytest.mark.slow
def test_one_keys_slow_receivers_leave_room_for_another_key(tmp_path):
    released, files = threading.Event(), [("a.wav", wav(tone(0.2)))]

    def answer(request):
        if request.path == "/slow":
            released.wait(60)
        return 200, {}, b""

    with (
        recording_server(answer) as (host, calls),
        Server(tmp_path, api_keys="a,b", key="a", webhook_hosts=host) as server,
    ):
        for _ in range(10):
            server.submit(files, webhook=f"http://{host}/slow", model="tcn", wait=60)
        eventually(lambda: len(calls) >= 8)
        server.submit(files, {"X-API-Key": "b"}, webhook=f"http://{host}/quick", model="tcn")
        eventually(lambda: any(call.path == "/quick" for call in calls))
        assert [call.path for call in calls] == ["/slow"] * 8 + ["/quick"]
        released.set()
        eventually(lambda: len(calls) == 11)


@pytest.mark.slow
def test_a_call_that_waited_in_a_store_of_format_2_is_made(tmp_path):
    (data := tmp_path / "data").mkdir()
    with closing(sqlite3.connect(data / SQLITE_FILE)) as database:
        database.executescript((ROOT / "tests/fixtures/store-2/batches.sql").read_text())
    with recording_server(lambda _: (200, {}, b"")) as (host, calls):
        with closing(Store(Settings(data_dir=data))) as store, store.transaction() as connection:
            hook = batches.update().values(
                webhook_url=f"http://{host}", webhook_secret=new_secret()
            )
            batch_id = connection.scalars(hook.returning(batches.c.id)).all()[0]
            job = {"queue_name": "webhooks", "workflow_name": WEBHOOK_WORKFLOW}
            store.enqueue(connection, job, batch_id, "msg_1", "{}", 1)
        with Server(tmp_path, webhook_hosts=host, retention_days=1e6):
            assert eventually(lambda: calls, 100)[0].headers["webhook-id"] == "msg_1"
