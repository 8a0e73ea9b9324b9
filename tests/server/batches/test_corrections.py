"""An item's corrections are stored, and have one home."""

import csv
import io
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.backends import running_postgres
from support.media import RATE, programme, wav
from support.serving import Server, assert_problem, eventually

pytestmark = pytest.mark.slow

AUDIO = wav(programme())
COUGH = {"label": "cough", "start": 1.0, "end": 2.5}
LAUGH = {"label": "laughter", "start": 12.0, "end": 14.0}


class Door:
    """An item or a recording."""

    def __init__(self, server, path):
        self.http, self.path = server.http, path

    @property
    def etag(self):
        return self.http.get(self.path).headers["etag"]

    def put(self, etag=None, **body):
        headers = {"If-Match": etag or self.etag}
        return self.http.put(f"{self.path}/segments", json=body, headers=headers)

    def labels(self, **query):
        result = self.http.get(self.path, params=query).json()["results"][0]
        return [segment["label"] for segment in result["segments"]]

    def revisions(self, **query):
        return self.http.get(f"{self.path}/corrections", params=query).json()

    def restore(self, revision):
        body, headers = {"revision": revision["id"]}, {"If-Match": self.etag}
        self.http.post(f"{self.path}/restore", json=body, headers=headers).raise_for_status()


def first_item(server, accepted):
    batch = server.finished(accepted.json()["id"])
    return batch, Door(server, f"/v1/batches/{batch['id']}/items/0")


def corrected(server, batch):
    return [item["corrected"] for item in server.batch(batch["id"])["items"]]


def zipped(server, batch, method="GET", body=None, **query):
    """The labels in each file, and the rows of the index."""
    path, params = f"/v1/batches/{batch['id']}/results", {"format": "audacity", **query}
    reply = server.http.request(method, path, params=params, json=body).raise_for_status()
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        *files, index = (archive.read(name).decode() for name in archive.namelist())
    return [text.split()[2::3] for text in files], list(csv.DictReader(io.StringIO(index)))


def test_the_item_and_the_zip_have_the_corrections_and_the_chosen_model(server):
    batch, item = first_item(server, server.submit([("a.wav", AUDIO), ("b.wav", AUDIO)]))
    best, other = (r["model"] for r in server.http.get(item.path).json()["results"][:2])
    item.put(model=other, segments=[COUGH]).raise_for_status()
    assert (item.labels(), corrected(server, batch)) == (["cough"], [True, False])
    assert item.labels(corrections=False) == item.labels(model=best) == ["speech", "music"]
    files, rows = zipped(server, batch)
    assert files == [["cough"], ["speech", "music"]]
    assert [(row["model"], row["cough_seconds"]) for row in rows] == [(other, "1.5"), (best, "")]
    assert zipped(server, batch, corrections=False)[0] == [["speech", "music"]] * 2
    once = {"corrections": [{"index": 1, "model": best, "segments": [LAUGH | {"confidence": 1}]}]}
    assert zipped(server, batch, "POST", once)[0] == [["cough"], ["laughter"]]
    item.put(model=other).raise_for_status()
    assert zipped(server, batch)[1][0]["model"] == other


def test_every_save_is_kept_and_none_overwrites_what_its_writer_has_not_seen(server):
    batch, item = first_item(server, server.submit([("a.wav", AUDIO)]))
    seen = item.etag
    item.put(segments=[COUGH]).raise_for_status()
    assert_problem(item.put(seen, segments=[LAUGH]), 412, "stale")
    assert_problem(server.http.put(f"{item.path}/segments", json={}), 428, "precondition_required")
    assert_problem(item.put(segments=[LAUGH | {"end": 99}]), 422, "invalid_option", "between")
    item.put().raise_for_status()
    assert (item.labels(), corrected(server, batch)) == (["speech", "music"], [False])
    page = item.revisions(limit=1)
    (first,) = item.revisions(cursor=page["next_cursor"])["revisions"]
    assert (page["revisions"][0]["kind"], first["kind"]) == ("reverted", "corrected")
    item.restore(first)
    assert item.labels() == ["cough"]


def test_a_kept_item_and_its_recording_are_one_until_the_sound_differs(tmp_path):
    file = tmp_path / "sources" / "current.wav"
    file.parent.mkdir()
    file.write_bytes(AUDIO)
    with Server(tmp_path, sources=file.parent) as server:

        def kept(**query):
            params, body = {"keep": True, **query}, {"sources": [str(file)]}
            return first_item(server, server.http.post("/v1/batches", params=params, json=body))

        batch, item = kept(label="laughter")
        whole, _ = kept()
        # As release 0.2 left its items.
        with closing(sqlite3.connect(tmp_path / "data" / "batches.sqlite")) as store, store:
            store.execute("UPDATE earmark_items SET sound = NULL WHERE batch_id = ?", [whole["id"]])
        recording = Door(server, f"/v1/recordings/{batch['items'][0]['recording']}")
        item.put(segments=[LAUGH]).raise_for_status()
        assert item.labels() == ["laughter"]
        assert recording.labels() == ["speech", "music", "laughter"]
        seen = item.etag
        recording.put(segments=[COUGH]).raise_for_status()
        assert item.labels() == ["cough"]
        assert (zipped(server, whole)[0], corrected(server, whole)) == ([["cough"]], [True])
        assert_problem(item.put(seen, segments=[]), 412, "stale")
        item.restore(item.revisions()["revisions"][1])
        assert recording.labels() == ["speech", "music", "laughter"]

        file.write_bytes(wav(programme()[::-1][: 20 * RATE].copy()))
        kept()
        before = recording.labels()
        assert (item.labels(), corrected(server, whole)) == (["laughter"], [False])
        item.put(segments=[COUGH]).raise_for_status()
        assert (item.labels(), recording.labels()) == (["cough"], before)


def test_a_batch_with_corrections_outlasts_its_time_and_goes_when_deleted(tmp_path):
    with Server(tmp_path, retention_days=4 / 86_400) as server:
        batch, item = first_item(server, server.submit([("a.wav", AUDIO)]))
        item.put(segments=[COUGH]).raise_for_status()
        _, later = first_item(server, server.submit([("b.wav", AUDIO)]))
        eventually(lambda: server.http.get(later.path).status_code == 404)
        assert item.labels() == ["cough"]
        server.http.delete(f"/v1/batches/{batch['id']}").raise_for_status()
        assert server.http.get(item.path).status_code == 404


def test_of_writers_who_saw_the_same_version_one_wins_on_postgresql(tmp_path):
    with (
        running_postgres() as postgres,
        Server(tmp_path, database_url=postgres.new_database()) as server,
        ThreadPoolExecutor(4) as threads,
    ):
        batch, item = first_item(server, server.submit([("a.wav", AUDIO)]))
        seen = item.etag
        replies = threads.map(lambda x: item.put(seen, segments=[COUGH | {"label": x}]), "abcd")
        assert sorted(reply.status_code for reply in replies) == [200, 412, 412, 412]
        assert (len(item.revisions()["revisions"]), corrected(server, batch)) == (1, [True])
        assert_problem(item.put(segments=[COUGH | {"label": "a\0"}]), 422, "invalid_option")
