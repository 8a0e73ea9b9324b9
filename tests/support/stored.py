"""A bundle and a store in today's formats, with the results that they must keep.

To pin a format, run this module in the checkout of its first release, with its Python:
`PYTHONPATH=tests python -m support.stored bundle-2 store-3`.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import earmark
from earmark.detection.bundle import load_bundle
from earmark.store.database import SQLITE_FILE
from earmark_training.models.background import load_background, pack_background
from earmark_training.models.saving import TrainedModel, content_name, save_bundle
from support.archives import CLAPPING, segments, write
from support.corpora import show_with_siren, siren
from support.media import CLIPS, EXAMPLE, FIXTURES, RATE, clip, flac, wav
from support.serving import Server

# A store holds its files' paths, and hashes of them.
HOME = Path("/tmp/old-radio")
BEFORE_MIDNIGHT, AFTER_MIDNIGHT = "30-11-2025_235953.flac", "01-12-2025_000000.flac"
KEY = "ours"
SERVER = {"key": KEY, "api_keys": KEY, "retention_days": 1e6}


def scores_of(bundle):
    results = earmark.detect(EXAMPLE, bundle=bundle, scores=True).results
    return {result.model: result.scores.values for result in results}


def segments_of(bundle):
    """By label, so that their order holds if one moves a little."""
    results = earmark.detect(show_with_siren(), RATE, bundle=bundle, label="all").results
    return {r.model: sorted([s.label, s.start, s.end] for s in r.segments) for r in results}


def pin_bundle(folder):
    """The open net with little of its background, and the smallest classic model."""
    opened, default = load_bundle("open"), load_bundle()
    net = TrainedModel.load(opened, opened.manifest.net)
    background = pack_background(load_background(opened.folder / net.entry.background)[::100])
    name = content_name("tcn-background", background, ".npz")
    net = replace(net, entry=net.entry.model_copy(update={"background": name}))
    (hybrid,) = (entry for entry in default.manifest.models if entry.name == "hybrid")
    models = [replace(net, background=background), TrainedModel.load(default, hybrid)]
    save_bundle(folder, opened.manifest.labels, models)
    _save(folder / "expected-scores.json", scores_of(folder))
    _save(folder / "expected-segments.json", segments_of(folder))


def _add_corrections(archive):
    """Some stay in place, and the others are set aside, shifted or passed to another file."""
    clips = {
        "2023/talk": "speech-vm-opts",
        "2023/old": "speech-demo-thanks",
        "2023/song": "music-reno_project-system",
        "2024/talk": "speech-conf-invalid",
    }
    for name, own in clips.items():
        write(HOME / f"{name}.flac", (CLIPS / f"{own}.flac").read_bytes())
    edited = clip("speech-dir-usingkeypad")
    take = write(HOME / "2024/take.wav", wav(edited))
    write(HOME / "2024/broken.wav", b"junk\n")
    years = [HOME / "2023", HOME / "2024"]
    archive.index(years, jobs=1)
    archive.correct("old.flac", archive.get("old.flac").segments, confirmed=True)
    for name in ("2023/talk.flac", "old.flac", "song.flac", "take.wav"):
        archive.correct(name, segments(CLAPPING))
    take.unlink()
    (HOME / "2023/song.flac").unlink()
    write(HOME / "2024/edit.flac", flac(np.concatenate([clip("applause-gcompris"), edited])))
    archive.index(years, prune=True, jobs=1)


def _add_feed(archive):
    """Its music crosses midnight and a join. Each file has the siren, and the last ends silent."""
    music, alarm = clip("music-macroform-cold_day")[: 7 * RATE], siren(100)[: 3 * RATE]
    first = np.concatenate([alarm, music[: 4 * RATE]])
    second = np.concatenate([music[4 * RATE :], alarm, np.zeros(2 * RATE, "f4")])
    write(HOME / "logs" / BEFORE_MIDNIGHT, flac(first))
    last = write(HOME / "logs" / AFTER_MIDNIGHT, flac(second))
    clock = {"clock": "%d-%m-%Y_%H%M%S", "timezone": "Europe/Berlin", "feed": "fm1"}
    archive.index(HOME / "logs", threshold="silence:-40", jobs=1, **clock)
    archive.mark(last, "welcome", present=[(0.5, 2)], absent=[(6, 7)])
    archive.mark(last, "siren", absent=[(5.5, 6.5)])


def _json(reply):
    return reply.raise_for_status().json()


def _add_finished_batches(server):
    """One is in the archive and has a failed item. The other has a corrected item."""
    upload = "upload.wav", wav(siren(1)[:RATE])
    options = {"label": ["speech", "siren"], "scores": True, "peaks": True}
    kept = server.submit([upload, ("notes.wav", b"junk\n")], name="Monday", keep=True, **options)
    plain = server.submit([upload], model=["tcn", "hybrid"], sustain=0.1)
    ids = [server.finished(_json(reply)["id"])["id"] for reply in (kept, plain)]
    item = f"/v1/batches/{ids[1]}/items/0"
    for change in ({"model": "hybrid"}, {"segments": [{"label": "bell", "start": 0, "end": 1}]}):
        etag = {"If-Match": server.http.get(item).headers["ETag"]}
        _json(server.http.put(f"{item}/segments", json=change, headers=etag))
    return ids


def _replies(server, batches):
    requests = [
        "/v1/recordings?sort=duration",
        "/v1/recordings?min=siren:1&feed=fm1&since=2025-12-01",
        "/v1/moments",
        "/v1/moments?sort=time&label=all&feed=fm1",
        "/v1/report?by=folder",
        "/v1/report?by=day&label=siren",
        "/v1/report?by=hour&feed=fm1",
        "/v1/corrections",
        "/v1/corrections?detached=true",
    ]
    for batch in (f"/v1/batches/{own}" for own in batches):
        ends = ("", "/items/0", "/items/0?corrections=false", "/items/0/corrections")
        requests += [batch + end for end in ends]
    for own in _json(server.http.get("/v1/recordings"))["recordings"]:
        ends = ["?label=all", "/corrections"] if own["corrected"] else [""]
        if own["name"] == "old.flac":
            ends += ["?corrections=false&scores=true&peaks=true&threshold=0.4"]
        requests += [f"/v1/recordings/{own['id']}{end}" for end in ends]
    for own in _json(server.http.get("/v1/corrections?detached=true"))["revisions"]:
        requests += [f"/v1/corrections/{own['id']}"]
    return {request: _json(server.http.get(request)) for request in requests}


def pin_store(folder):
    HOME.mkdir()
    try:
        data = HOME / "data"
        with earmark.Archive(data, key=KEY) as archive:
            _add_corrections(archive)
            _add_feed(archive)
        with Server(HOME, **SERVER) as server:
            replies = _replies(server, _add_finished_batches(server))
        with Server(HOME, batch_concurrency=0, **SERVER) as server:
            on_air = {"started_at": "2025-12-02 07:00", "timezone": "Asia/Tokyo", "feed": "fm2"}
            late = [("late.wav", wav(siren(2)[: RATE // 10]))]
            _json(server.submit(late, model="tcn", label="all", keep=True, **on_air))
        shutil.copytree(data / "audio", folder / "audio")
        with closing(sqlite3.connect(data / SQLITE_FILE)) as database:
            (folder / "batches.sql").write_text("\n".join(database.iterdump()) + "\n")
        _save(folder / "replies.json", replies)
    finally:
        shutil.rmtree(HOME)


def _save(path, value):
    path.write_text(json.dumps(value) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        pin = {"bundle": pin_bundle, "store": pin_store}[name.partition("-")[0]]
        shutil.rmtree(FIXTURES / name, ignore_errors=True)
        pin(FIXTURES / name)
