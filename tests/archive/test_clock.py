"""How an index puts files on the clock, and keeps up with a logger."""

import queue
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from earmark import Archive, detect
from earmark.archive.index import watch
from earmark.errors import InvalidOptionError, StoreError
from earmark.sources.listing import Listing
from support.archives import samples, sound, write
from support.backends import running_postgres
from support.cuts import written
from support.media import LABELS, RATE, bext, programme, tone, wav, with_chunks


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "store") as archive:
        yield archive


def starts(archive):
    return {
        r.name: (r.started_at and r.started_at.isoformat(), r.started_from)
        for r in archive.search()
    }


def test_starts_come_from_paths_and_headers_and_flags_hold_without_a_new_analysis(
    archive, tmp_path, monkeypatch
):
    folder = tmp_path / "log"
    write(folder / "2025-11-30_23-00-00.wav", 0)
    write(folder / "03-04-2025 0700.wav", 1)
    write(folder / "take.wav", with_chunks(sound(2), before=bext(7200 * RATE + RATE // 2)))
    tagged = written(
        samples(3)[None], "matroska", "flac", RATE,
        prepare=lambda own: own.metadata.update(creation_time="2024-06-01T10:00:00Z"),
    )  # fmt: skip
    write(folder / "phone.mka", tagged)
    summary = archive.index(folder, timezone="europe/berlin", jobs=1)
    assert starts(archive) == {
        "2025-11-30_23-00-00.wav": ("2025-11-30T23:00:00+01:00", "path"),
        "03-04-2025 0700.wav": (None, None),
        "take.wav": ("2020-01-02T02:00:00.500000+01:00", "bwf"),
        "phone.mka": ("2024-06-01T12:00:00+02:00", "container"),
    }
    assert any("03-04-2025" in remark and "--clock" in remark for remark in summary.remarks)

    with monkeypatch.context() as patch:
        patch.setattr("earmark.archive.index.indexer.Indexer", None)
        assert +archive.index(folder, clock="%d-%m-%Y %H%M").counts == {"unchanged": 4}
        assert starts(archive)["03-04-2025 0700.wav"] == ("2025-04-03T07:00:00+02:00", "clock")
        archive.index(folder, timezone="UTC-5")
        assert starts(archive)["take.wav"][0] == "2020-01-02T02:00:00.500000-05:00"
        archive.index(folder / "take.wav", started_at="1 May 2021 9:30")
        assert archive.index(folder).remarks == []
    write(folder / "new" / "05-04-2025 0800.wav", 0)
    archive.index(folder / "new", jobs=1)
    assert starts(archive)["05-04-2025 0800.wav"] == ("2025-04-05T08:00:00-05:00", "clock")
    assert starts(archive)["take.wav"] == ("2021-05-01T09:30:00-05:00", "given")
    archive.index(folder, clock="default")
    assert starts(archive)["03-04-2025 0700.wav"] == (None, None)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"timezone": "Berlin"}, "Europe/Berlin"),
        ({"clock": "%H"}, "the year"),
        ({"started_at": "2025-11-30"}, "time of day"),
        ({"started_at": "2025-11-30 10:00"}, "one file"),
        ({"threshold": {"music": 0.3}}, "that of silence"),
    ],
)
def test_a_bad_flag_is_refused(archive, tmp_path, given, message):
    with pytest.raises(InvalidOptionError, match=message):
        archive.index(tmp_path, **given)


def test_dead_air_is_searched_at_the_level_that_was_set_and_outlasts_corrections(archive, tmp_path):
    quiet = np.concatenate([tone(2), np.zeros(2 * RATE), tone(2) / 100, tone(1)])
    path = write(tmp_path / "log" / "a.wav", wav(quiet.astype(np.float32)))
    archive.index(path, jobs=1)
    assert list(archive.get(path).results[0].totals) == LABELS
    archive.correct(path, [{"label": "speech", "start": 0, "end": 1}])
    (dead,) = archive.segments(min={"silence": 1})
    assert (dead.start, dead.end) == pytest.approx((2, 4), abs=0.1)
    assert [m.label for m in archive.segments()] == ["speech"]
    assert archive.report()["total"]["unlabelled"] == pytest.approx(4, abs=0.2)
    louder = archive.get(path, label="silence", threshold={"silence": -40}, scores=True)
    assert louder.segments[0].end == pytest.approx(6, abs=0.1)
    assert list(louder.results[0].scores.values) == ["silence"]
    assert +archive.index(path, threshold="silence:-40").counts == {"unchanged": 1}
    assert archive.search()[0].totals["silence"] == pytest.approx(4, abs=0.2)
    assert archive.get(path, label="silence").segments == louder.segments


@pytest.mark.slow
def test_files_that_follow_one_another_give_the_segments_of_the_unbroken_sound(archive, tmp_path):
    whole, cuts = np.tile(programme(), 4), [0, 7, 11, 19, 24, 31, 36, 43, 48, 57, 70, 80]
    for first, end in pairwise(cuts):
        name = f"{datetime(2025, 11, 30) + timedelta(seconds=first):%Y%m%d-%H%M%S}.wav"
        write(tmp_path / "log" / name, wav(whole[first * RATE : end * RATE]))
    early = sorted((tmp_path / "log").iterdir())[:3]
    archive.index(early, timezone="UTC", jobs=1)
    archive.index(tmp_path / "log", timezone="UTC", jobs=1)
    zero, unbroken = datetime(2025, 11, 30, tzinfo=UTC), detect(wav(whole), model="tcn")
    for label in LABELS:
        cues = archive.segments(sort="time", label=label)
        found = [(at - zero).total_seconds() for c in cues for at in (c.started_at, c.ended_at)]
        expected = [at for s in unbroken.segments if s.label == label for at in (s.start, s.end)]
        assert found == pytest.approx(expected, abs=0.5)
    assert archive.get(early[1]).segments == detect(early[1], model="tcn").segments


@contextmanager
def running(target, stop):
    (thread := threading.Thread(target=target)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.slow
def test_a_watch_takes_a_file_once_it_has_stopped_growing(archive, tmp_path):
    (folder := tmp_path / "log").mkdir()
    stop, finished, content = threading.Event(), queue.Queue(), sound(0)
    options = {"watch": True, "settle": 1.5, "stop": stop, "jobs": 1}
    told = {"on_recording": lambda *own: finished.put(own)}
    with running(lambda: archive.index(folder, **options, **told), stop):
        with write(folder / "2025/11/30/23.wav", b"").open("ab", buffering=0) as file:
            for first in range(0, len(content), 10_001):
                file.write(content[first : first + 10_001])
                time.sleep(0.2)
        recording, change = finished.get(timeout=25)
    assert (recording.duration, recording.started_at.hour, change) == (4, 23, "new")
    assert finished.empty()


@pytest.mark.slow
def test_a_watch_goes_on_when_its_database_is_back(tmp_path):
    stop, finished, remarks = threading.Event(), queue.Queue(), queue.Queue()
    write(tmp_path / "a.wav", 0)
    options = {"watch": True, "settle": 0, "stop": stop, "jobs": 1}
    options["on_recording"] = lambda recording, _: finished.put(recording.name)
    options["on_summary"] = lambda summary: remarks.put(" ".join(summary.remarks))
    with (
        running_postgres() as postgres,
        Archive(postgres.new_database()) as archive,
        running(lambda: archive.index(tmp_path, **options), stop),
    ):
        assert (finished.get(timeout=60), remarks.get(timeout=60)) == ("a.wav", "")
        postgres.stop()
        write(tmp_path / ".b.wav", 1).rename(tmp_path / "b.wav")
        assert "The watch goes on" in remarks.get(timeout=60)
        postgres.start()
        assert finished.get(timeout=60) == "b.wav"


@pytest.mark.slow
def test_a_watch_outlasts_a_disk_that_is_away_and_sends_no_events(tmp_path, monkeypatch):
    monkeypatch.setattr(watch.watchfiles, "watch", lambda *_, **__: ())  # as a network disk
    folder, stop, rounds, faults = tmp_path / "log", threading.Event(), queue.Queue(), []

    def index(listing):
        if listing.files and not faults:
            raise StoreError("The database is away.")
        rounds.put([file.name for file in listing.files.values()])
        return not listing.failures

    watcher = watch.Watcher(lambda: Listing([folder]), index, faults.append, 0, stop, 0.2)
    with running(watcher.run, stop):
        assert rounds.get(timeout=10) == []
        write(folder / "a.wav", 0)
        while not (names := rounds.get(timeout=10)):
            pass
    assert (names, len(faults)) == (["a.wav"], 1)
