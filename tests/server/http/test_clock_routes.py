"""The broadcaster's clock, from an upload to the replies and the commands' output."""

import csv
import io
import json

import numpy as np
import pytest

from support.media import RATE, tone, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow

FALLING_SILENT = wav(np.concatenate([tone(3), np.zeros(3 * RATE, "f4")]))
COMING_BACK = wav(np.concatenate([np.zeros(2 * RATE, "f4"), tone(4)]))
FILES = [("files", ("a.wav", FALLING_SILENT)), ("files", ("b.wav", COMING_BACK))]
STARTS = ["2025-11-30T23:59:54+05:30", "2025-12-01T00:00:00+05:30"]


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("station")) as server:
        query = {"keep": True, "started_at": STARTS, "feed": "fm", "wait": 120, "model": "tcn"}
        batch = server.http.post("/v1/batches", params=query, files=FILES, timeout=130).json()
        assert batch["counts"]["done"] == 2, batch
        yield server


def test_uploads_take_their_starts_and_become_a_feed(station):
    found = station.http.get("/v1/recordings?sort=time").json()["recordings"]
    assert [(r["started_at"], r["started_from"]) for r in found] == [(x, "given") for x in STARTS]
    (dead,) = station.http.get("/v1/moments?sort=time&label=silence").json()["moments"]
    assert dead["started_at"].startswith("2025-11-30T23:59:57")
    assert dead["duration"] == pytest.approx(5, abs=0.2)
    text = station.http.get("/v1/report?by=day&format=csv&since=30 Nov 2025").text
    days = list(csv.DictReader(io.StringIO(text)))
    assert [(row["day"], row["feed"]) for row in days] == [
        ("2025-11-30", "fm"),
        ("2025-12-01", "fm"),
    ]
    assert [float(row["silence_share"]) for row in days] == pytest.approx([1 / 2, 1 / 3], abs=0.03)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"started_at": STARTS}, "keep=true"),
        ({"keep": True, "started_at": STARTS[:1]}, "one for each file"),
        ({"keep": True, "timezone": "Mars"}, "Give a zone"),
    ],
)
def test_a_batch_whose_clock_is_unclear_is_refused(station, query, message):
    reply = station.http.post("/v1/batches", params=query, files=FILES)
    assert (reply.status_code, message in reply.json()["detail"]) == (422, True)


def test_the_commands_print_the_same_by_the_machines_zone(tmp_path):
    env = {"EARMARK_DATA_DIR": str(tmp_path / "store"), "TZ": "Asia/Kolkata"}
    (folder := tmp_path / "fm").mkdir()
    (folder / "20251130-235954.wav").write_bytes(FALLING_SILENT)
    (folder / "20251201-000000.wav").write_bytes(COMING_BACK)
    indexed = earmark("index", folder, "--jobs", 1, "--format", "json", env=env)
    assert sorted(json.loads(line)["started_at"] for line in indexed.stdout.splitlines()) == STARTS
    assert "2 from the path (Asia/Kolkata)" in indexed.stderr
    sheet = earmark("search", "--segments", "--sort", "time", "--label", "silence", env=env)
    (row,) = sheet.stdout.splitlines()[1:]
    assert row.split()[:3] == ["2025-11-30", "23:59:57.1", "00:00:01.9"]
    report = earmark("report", "--by", "hour", "--until", "2025-11-30", env=env)
    assert "2025-11-30T23:00+05:30" in report.stdout.splitlines()[-2]
