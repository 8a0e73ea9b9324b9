from datetime import UTC, date, datetime, timedelta

import pytest

from earmark.dates import on_the_clock, read_time, zone_name
from earmark.sources.path_times import checked_pattern, looks_dated
from earmark.sources.starts import start_of

BERLIN = "Europe/Berlin"


def started(path, **given):
    start = start_of(path, **{"timezone": BERLIN} | given)
    return start and on_the_clock(start.earliest, start.zone).isoformat()


@pytest.mark.parametrize(
    ("path", "series"),
    [
        ("/log/2025-11-30_23-00-00.mp3", "/log"),
        ("/log/fm1_20251130-2300.mp3", "/log/fm1"),
        ("/log/2025/11/30/23.mp3", "/log"),
        ("/log/2025/11/30/2300.mp3", "/log"),
        ("/log/2025/11/30/fm 2 2025-11-30T23:00:00.mp3", "/log/fm 2"),
        ("/log/2025-11-30/20251130230000.wav", "/log"),
        ("/log/2025-11/fm1/2025113023.wav", "/log/fm1"),
        ("/log/2025/November/Sunday/2025.11.30 23h00 FM.wav", "/log/FM"),
        ("/log/2025-11-30/fm1-23-00-00.mp3", "/log/fm1"),
        ("/log/02/30-11-2025 2300.mp3", "/log/02"),
        ("/log/30Nov2025_2300-0000.mp3", "/log"),
        ("/log/20251130-2300_20251201-0000.mp3", "/log"),
        ("/log/2025-11-30_Sun_23-00-00_1015.mp3", "/log/1015"),
        ("/log/2025-11-30/01/23-00.mp3", "/log/01"),
        ("/log/2025-11-30 23.00.00 Meeting/audio.m4a", "/log/Meeting/audio"),
        ("/log/2025-11-30 at 11.00.00 PM.m4a", "/log"),
        ("/log/2025-11-30T22-00-00Z.ts", "/log"),
        ("/log/2025-11-30_17-00-00-0500.ts", "/log"),
        ("/log/2025-11-30_23-00-00_CET.ts", "/log"),
        ("/copy 2026-01-05_10-00/Радио/2025-11-30_23-00_101.1.mp3", "/copy/Радио/101.1"),
        ("s3://logs/fm1/2025/11/30/23.aac", "s3://logs/fm1"),
    ],
)
def test_a_path_gives_its_one_reading_and_its_series(path, series):
    assert started(path) == "2025-11-30T23:00:00+01:00"
    assert start_of(path, timezone=BERLIN).series == series


@pytest.mark.parametrize(
    "name",
    [
        "03-04-2025_23-00.mp3",
        "03042025-2300.mp3",
        "251130_2300.mp3",
        "show 2025-11-30.mp3",
        "2025-11-30/2025-11-30 show.mp3",
        "2025-11-30/01 Intro.mp3",
        "2025-11-30/IMG_1234.mov",
        "2025-11-30_25-00.mp3",
        "2026-01-05_10-00/music/song.mp3",
        "2026-01-05_10-00/03-04-2025_23-00.mp3",
    ],
)
def test_a_name_that_leaves_doubt_is_not_guessed_at(name):
    assert started(name) is None
    assert looks_dated(name)


@pytest.mark.parametrize(
    ("path", "clock", "expected", "series"),
    [
        ("/a/fm1 03-04-2025 0700.mp3", "%d-%m-%Y %H%M", "2025-04-03T07:00", "/a/fm1"),
        ("/a/fm1 03-04-2025 0700.mp3", "fm1 %m-%d-%Y %H%M.mp3", "2025-03-04T07:00", "/a/fm1"),
        ("/a/3.4.25/fm1_7.mp3", "%d.%m.%y/*_%H", "2025-04-03T07:00", "/a/fm1"),
        ("/a/2025/04/20250403.mp3", "%Y/%m/%Y%m%d", "2025-04-03T00:00", "/a"),
        ("/a/1743656400.mp3", "%s", "2025-04-03T07:00", "/a"),
    ],
)
def test_a_pattern_says_how_to_read_a_path(path, clock, expected, series):
    assert started(path, clock=checked_pattern(clock)).startswith(expected)
    assert start_of(path, clock=clock).series == series


@pytest.mark.parametrize(
    ("clock", "message"), [("%H%M", "the year"), ("DD-MM-YYYY", "the year"), ("%Y%m%d%Q", "%Q")]
)
def test_a_pattern_that_can_give_no_date_is_refused(clock, message):
    with pytest.raises(ValueError, match=message):
        checked_pattern(clock)


def test_each_source_of_a_start_yields_to_the_one_before():
    path, header = "/2025-01-02_03-00.wav", {"recorded_at": "2024-01-01T10:00:00"}
    for name, given, origin in [
        (path, header | {"clock": "%Y-%d-%m", "started_at": "2020-01-01T00:00"}, "given"),
        (path, header | {"clock": "%Y-%d-%m"}, "clock"),
        (path, header | {"clock": "%d.%m.%Y"}, "path"),
        ("/a.wav", header, "bwf"),
        ("/a.m4a", {"recorded_at": "2024-01-01T10:00:00+00:00"}, "container"),
    ]:
        assert start_of(name, **given).started_from == origin


def test_the_hours_of_daylight_saving():
    doubled = start_of("2025-10-26_02-30.mp3", timezone=BERLIN)
    assert doubled.latest - doubled.earliest == 3_600_000
    assert started("2025-10-26_02-30_CET.mp3") == "2025-10-26T02:30:00+01:00"
    assert started("2025-10-26_02-30_CEST.mp3") == "2025-10-26T02:30:00+02:00"
    assert started("2025-03-30_02-00.mp3") == "2025-03-30T03:00:00+02:00"


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("2025-03-04", "2025-03-04T00:00:00", "2025-03-05T00:00:00"),
        ("20250304", "2025-03-04T00:00:00", "2025-03-05T00:00:00"),
        (" 4 march 2025", "2025-03-04T00:00:00", "2025-03-05T00:00:00"),
        ("30.11.2025", "2025-11-30T00:00:00", "2025-12-01T00:00:00"),
        ("11/30/2025", "2025-11-30T00:00:00", "2025-12-01T00:00:00"),
        ("2025-11", "2025-11-01T00:00:00", "2025-12-01T00:00:00"),
        ("Nov 2025", "2025-11-01T00:00:00", "2025-12-01T00:00:00"),
        ("2025", "2025-01-01T00:00:00", "2026-01-01T00:00:00"),
        ("Nov 30, 2025 11pm", "2025-11-30T23:00:00", None),
        ("2025-11-30_23-00-00", "2025-11-30T23:00:00", None),
        ("2025-11-30 24:00", "2025-12-01T00:00:00", None),
        ("2025-11-30T23:00:00.5Z", "2025-11-30T23:00:00.500000+00:00", None),
        ("2025-11-30T23:00:00 01:00", "2025-11-30T23:00:00+01:00", None),
        ("2025-11-30 23:00 UTC+2", "2025-11-30T23:00:00+02:00", None),
    ],
)
def test_dates_are_read_as_people_type_them(typed, start, end):
    found = read_time(typed)
    assert (found.start.isoformat(), found.end.isoformat()) == (start, end or start)


def test_words_count_back_from_now():
    now = datetime.now(UTC)
    assert abs(read_time("2 hours ago").start + timedelta(hours=2) - now) < timedelta(minutes=1)
    evening = read_time("Yesterday 18:30").start
    assert (evening.hour, evening.minute) == (18, 30)
    assert 1 <= (date.today() - read_time("last monday").start.date()).days <= 8


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("03/04/2025", "3 April or 4 March"),
        ("soon", "Write it as"),
        ("", "Write it as"),
        ("12", "Write it as"),
        ("2025-02-30", "Write it as"),
        ("2025-11-30 23:00 IST", "Write it as"),
        ("9999-12-31", "Give a year"),
    ],
)
def test_a_date_in_doubt_is_refused(typed, message):
    with pytest.raises(ValueError, match=message):
        read_time(typed)


def test_a_zone_is_a_name_in_any_case_or_an_offset():
    typed = ["america/new york", "utc", "UTC+1", "-0330"]
    assert list(map(zone_name, typed)) == ["America/New_York", "UTC", "+01:00", "-03:30"]
    with pytest.raises(ValueError, match="such as Europe/Paris"):
        zone_name("paris")
