"""Feeds, cue sheets and reports by time."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from earmark import Archive
from earmark.clock import STEP_SECONDS
from earmark.errors import InvalidOptionError
from earmark.options import Options
from support.archives import segments
from support.feeds import log, segments_in, sound_of

HOUR = 3600
on_sqlite = pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)


@pytest.fixture
def archive(tenant):
    return Archive.of(tenant.engine, tenant.owner)


@pytest.fixture
def night(tenant, archive):
    """A song over midnight and a lost hour on one station, talk on another, and a stray file."""
    first = [("speech", 0, 1200), ("silence", 1200, 1224), ("music", 3480, HOUR)]
    log(tenant, "one/2025/11/30/23.mp3", sound_of(HOUR, first))
    log(tenant, "one/2025/12/01/00.mp3", sound_of(HOUR, [("music", 0, 60), ("speech", 48, 120)]))
    log(tenant, "one/2025/12/01/02.mp3", sound_of(HOUR, [("music", 0, 12)]))
    log(tenant, "two/20251130-2330.mp3", sound_of(HOUR, [("speech", 0, HOUR)]))
    log(tenant, "stray.mp3", sound_of(60, [("music", 12, 24)]))
    return archive


def cues(archive, **search):
    # A rule's smoothing may start a segment a step early.
    return [
        (
            m.label,
            m.started_at and f"{m.started_at + timedelta(seconds=1):%d %H:%M}",
            round(m.duration),
        )
        for m in archive.segments(sort="time", **search)
    ]


def rows(archive, by, *fields, **search):
    found = archive.report(by=by, **search)["rows"]
    return [(r["group"], *(round((r | r["totals"])[x]) for x in fields)) for r in found]


def test_the_cue_sheet_follows_the_clock_and_a_song_across_two_files_is_one_row(night):
    song = ("music", "30 23:58", 180)
    sheet = [("speech", "30 23:00", 1200), ("speech", "30 23:30", HOUR), song]
    sheet += [("speech", "01 00:00", 72), ("music", "01 02:00", 12), ("music", None, 12)]
    assert cues(night) == sheet
    assert cues(night, label="silence") == [("silence", "30 23:20", 24)]
    assert cues(night, since="1 Dec 2025", until="2025-12-01 00:00:30", feed="one") == [song]
    assert cues(night, name="00.mp3", label="music") == [song]
    assert cues(night, label="music", min_length=150) == [song]
    assert song not in cues(night, label="music", max_length=150)
    found, cursor = [], None
    while (page := night.segments(sort="time", limit=1, cursor=cursor)).next_cursor:
        found, cursor = [*found, *page], page.next_cursor
    assert [*found, *page] == night.segments(sort="time")


def test_searches_take_a_range_of_the_clock(night):
    found = night.search(since="2025-12-01", sort="time")
    assert [r.started_at.isoformat() for r in found] == [
        f"2025-{day}:00+01:00" for day in ("11-30T23:30", "12-01T00:00", "12-01T02:00")
    ]
    assert len(night.search(until="2025-11-30")) == 2
    longest = night.segments(since="2025-11-30 23:30", feed="one", limit=1)
    assert [(m.label, round(m.duration)) for m in longest] == [("music", 120)]


def test_a_report_splits_at_midnight_and_keeps_stations_apart(night):
    assert rows(night, "day", "duration", "uncovered", "music", "silence", "recordings") == [
        ("2025-11-30", HOUR, 23 * HOUR, 120, 24, 1),
        ("2025-12-01", 2 * HOUR, 22 * HOUR, 72, 0, 2),
        ("2025-11-30", 1800, 23.5 * HOUR, 0, 0, 1),
        ("2025-12-01", 1800, 23.5 * HOUR, 0, 0, 1),
        ("undated", 60, 0, 12, 0, 1),
    ]
    report = night.report(by="day")
    assert [row["feed"] for row in report["rows"]] == ["/log/one"] * 2 + ["/log/two"] * 2 + [None]
    assert report["total"]["recordings"] == 5
    shares = report["rows"][0]["shares"]
    assert (shares["speech"], shares["unlabelled"]) == pytest.approx((1 / 3, 0.6267), abs=1e-3)
    assert rows(night, "month", "duration", "music_under_speech") == [
        ("2025-11", 5400, 0),
        ("2025-12", 9000, 12),
        ("undated", 60, 0),
    ]
    assert rows(night, "month", "duration", file_date=True) == [("1970-01", 4 * HOUR + 60)]


def test_an_hour_without_a_file_has_its_row(night):
    assert rows(night, "hour", "uncovered", feed="one")[1:] == [
        ("2025-12-01T00:00+01:00", 0),
        ("2025-12-01T01:00+01:00", HOUR),
        ("2025-12-01T02:00+01:00", 0),
    ]
    lost = {"since": "2025-12-01 01:10", "until": "2025-12-01 01:50"}
    assert rows(night, "hour", "uncovered", **lost) == [("2025-12-01T01:00+01:00", 2400)]
    assert len(rows(night, "hour", feed="one", since="2025-12-01", until="2025-12-01")) == 24
    assert rows(night, "day", since="2026") == []


def test_dayparts_have_a_default_and_can_be_set_to_the_minute(night):
    assert rows(night, "daypart", "duration", feed="two") == [
        ("overnight", 1800),
        ("evening", 1800),
    ]
    own = ["Late show = 11:59pm - 0:20", "22-23:59"]
    assert rows(night, "daypart", "music", feed="one", daypart=own) == [
        ("Late show", 120),
        ("22-23:59", 60),
        ("other", 12),
    ]


def test_a_report_follows_a_correction_and_a_forgotten_file(night):
    assert rows(night, "day", "music", feed="one") == [("2025-11-30", 120), ("2025-12-01", 72)]
    night.correct("one/2025/12/01/00.mp3", segments([("music", 1, 30)]))
    assert rows(night, "day", "music", "silence", feed="one")[1] == ("2025-12-01", 41, 0)
    assert len(cues(night, label="music", feed="one")) == 3
    night.forget("one/2025/12/01/02.mp3")
    assert rows(night, "day", "music", feed="one")[1] == ("2025-12-01", 29)


@on_sqlite
@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"since": "03/04/2025"}, "3 April or 4 March"),
        ({"since": "2025-12-02", "until": "2025-12-01"}, "later end"),
        ({"by": "daypart", "daypart": ["a=6-10", "b=9-12"]}, "overlap"),
        ({"by": "daypart", "daypart": "breakfast"}, "breakfast=06:00-10:00"),
        ({"by": "day", "daypart": "a=6-10"}, "by daypart"),
        ({"by": "day", "file_date": True}, "by month"),
    ],
)
def test_a_bad_report_says_what_to_write(night, search, message):
    with pytest.raises(InvalidOptionError, match=message):
        night.report(**search)


@pytest.mark.parametrize("second", ["02-00-00_1", "02-00-00 (2)", "02-00-00_CET", "02-00-00+0100"])
@on_sqlite
def test_the_hour_that_autumn_doubles_comes_twice(tenant, archive, second):
    for name in (second, "03-00-00", "02-00-00", "01-00-00"):
        log(tenant, f"fm_2025-10-26_{name}.mp3", sound_of(HOUR, [("music", 0, HOUR)]))
    hours = ["01:00+02:00", "02:00+02:00", "02:00+01:00", "03:00+01:00"]
    assert rows(archive, "hour", "music") == [(f"2025-10-26T{hour}", HOUR) for hour in hours]
    assert rows(archive, "day", "uncovered") == [("2025-10-26", 21 * HOUR)]
    assert cues(archive) == [("music", "26 01:00", 4 * HOUR)]


@on_sqlite
def test_a_files_date_tells_which_of_the_doubled_hours_it_holds(tenant, archive):
    closed = datetime(2025, 10, 26, 2, tzinfo=UTC).timestamp()
    log(tenant, "2025-10-26_02-00.mp3", sound_of(HOUR), modified_at=closed)
    assert archive.search()[0].started_at.isoformat() == "2025-10-26T02:00:00+01:00"


@on_sqlite
def test_the_hour_that_spring_skips_is_no_gap(tenant, archive):
    for name in ("01", "03"):
        log(tenant, f"2025-03-30_{name}.mp3", sound_of(HOUR, [("music", 0, HOUR)]))
    assert rows(archive, "hour", "uncovered") == [
        ("2025-03-30T01:00+01:00", 0),
        ("2025-03-30T03:00+02:00", 0),
    ]
    assert rows(archive, "day", "uncovered") == [("2025-03-30", 21 * HOUR)]
    assert cues(archive) == [("music", "30 01:00", 2 * HOUR)]


def random_sound(rng, seconds, usual_s):
    spans = []
    for label in ("speech", "music", "applause", "silence"):
        end = 0
        while end < seconds:
            start = end + rng.expovariate(1 / usual_s)
            spans.append((label, start, end := start + rng.expovariate(1 / usual_s)))
    return sound_of(seconds, spans)


def log_steps(tenant, sound, began, first, end, **settings):
    start = began + timedelta(seconds=first * STEP_SECONDS)
    log(tenant, f"{start:%Y-%m-%d_%H-%M-%S.%f}Z.mp3", sound[first:end], **settings)


@pytest.mark.parametrize("seed", range(4))
def test_however_a_day_is_cut_into_files_all_reports_add_up_alike(tenant, archive, seed):
    rng = random.Random(seed)
    zone, began = [
        ("Europe/Berlin", datetime(2025, 10, 25, 12)),
        ("Asia/Kathmandu", datetime(2025, 11, 30, 3)),
        ("Australia/Lord_Howe", datetime(2025, 10, 4, 1)),
        ("America/Havana", datetime(2025, 11, 1, 9)),
    ][seed]
    sound = random_sound(rng, 24 * HOUR, 600)
    covered, first = np.zeros(len(sound), bool), 0
    while first < len(sound):
        end = min(first + rng.randint(10, 120_000), len(sound))
        log_steps(tenant, sound, began, first, end, timezone=zone)
        covered[first:end] = True
        overlap, gap = rng.randint(1, end - first - 1), rng.randint(1, 30_000)
        first = end + rng.choice([0, 5, -overlap * (end < len(sound)), gap])
    odd = {"daypart": ["a=05:07-13:41", "b=22:10-01:03"]}
    reports = [archive.report(by=by) for by in ("hour", "day", "month", "daypart", "hour")]
    reports.append(archive.report(by="daypart", **odd))
    total = reports[0]["total"]
    fields = ["duration", "unlabelled", "music_alone", "music_under_speech", *total["totals"]]
    for report in reports:
        for field in fields:
            own = sum((row | row["totals"])[field] for row in report["rows"])
            assert own == pytest.approx((total | total["totals"])[field], abs=1e-6)
    assert total["duration"] == pytest.approx(covered.sum() * STEP_SECONDS)
    silent = (sound[:, 4] & covered).sum() * STEP_SECONDS
    assert total["totals"]["silence"] == pytest.approx(silent, abs=3)
    assert all(row["duration"] + row["uncovered"] <= HOUR + 1e-6 for row in reports[0]["rows"])


@on_sqlite
@pytest.mark.parametrize("seed", range(3))
def test_each_rule_acts_across_a_join_as_it_does_within_a_file(tenant, archive, seed):
    rng, began = random.Random(seed), datetime(2025, 11, 30, 22, 58)
    sound = random_sound(rng, 400, 2.5)
    cuts = [0, *sorted(rng.sample(range(50, len(sound) - 50, 50), 30)), len(sound)]
    for first, end in pairwise(cuts):
        log_steps(tenant, sound, began, first, end)
    for label in ("speech", "music", "applause"):
        zero = began.replace(tzinfo=UTC)
        found = [
            [(moment - zero).total_seconds() for moment in (cue.started_at, cue.ended_at)]
            for cue in archive.segments(sort="time", label=label)
        ]
        whole = [[s.start, s.end] for s in segments_in(sound) if s.label == label]
        assert np.array(found) == pytest.approx(np.array(whole), abs=0.2)


@on_sqlite
@pytest.mark.parametrize(
    ("strong", "expected"),
    [((90, 95), [(80, 120)]), ((105, 110), [(80, 120)]), ((10, 15), [(10, 15)])],
    ids=["before the join", "after the join", "elsewhere"],
)
def test_faint_music_runs_on_across_a_join_only_from_strong_music(
    tenant, archive, strong, expected
):
    faint, loud = (sound_of(200, [("music", *span)]) for span in ((80, 120), strong))
    sound, began = np.maximum(0.5 * faint, loud), datetime(2025, 11, 30, 22, tzinfo=UTC)
    options = Options.checked(threshold=["music:0.7"], sustain=["music:0.3"])
    for first, end in pairwise([0, len(sound) // 2, len(sound)]):
        log_steps(tenant, sound, began, first, end, options=options)
    found = [
        [(moment - began).total_seconds() for moment in (cue.started_at, cue.ended_at)]
        for cue in archive.segments(sort="time", label="music")
    ]
    assert np.array(found) == pytest.approx(np.array(expected), abs=1)
