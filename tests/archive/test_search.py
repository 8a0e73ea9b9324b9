import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import product

import pytest

from earmark.archive.records import StaleError
from earmark.archive.schemas import Grouping
from earmark.errors import InvalidOptionError
from support.archives import CLAPPING, segments, sound
from support.media import LABELS

GALA, NEWS, SONG = "2024/Gala.wav", "2024/news_1.wav", "2025/Étude [live].wav"
TRUTH = {
    GALA: [("speech", 0, 4), ("music", 2, 5), ("applause", 5, 7.1), ("applause", 8, 9)],
    NEWS: [("speech", 0, 20), ("laughter", 3, 4.5)],
    SONG: [("music", 0, 3), ("speech", 3, 4), ("applause", 4, 4.3)],
}


@pytest.fixture
def shelf(collection):
    """Three recordings, corrected so that no model decides what they hold."""
    collection.add({GALA: sound(0, 10), NEWS: sound(1, 20), SONG: sound(2, 5)})
    for name, day in ((GALA, "2024-03-31T23:59"), (NEWS, "2024-04-01"), (SONG, "2024-03-01")):
        moment = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        os.utime(collection / name, (moment, moment))
    collection.index()
    for name, spans in TRUTH.items():
        collection.correct(name, spans)
    return collection


def names(shelf, **search):
    return [r.name for r in shelf.archive.search(**search)]


def paged(fetch):
    rows, cursor = [], None
    while True:
        page = fetch(cursor)
        rows += page
        if not (cursor := page.next_cursor):
            return rows


def test_bounds_are_seconds_or_shares_and_include_their_value(shelf):
    for search, expected in [
        ({"min": ["applause:3.1"]}, [GALA]),
        ({"min": ["applause:3.1001"]}, []),
        ({"max": ["applause:0.3"]}, [NEWS, SONG]),
        ({"max": ["applause:0"]}, [NEWS]),
        ({"min": ["music:30%"]}, [GALA, SONG]),
        ({"min": ["music:30.001%"]}, [SONG]),
        ({"min": ["speech:100%"], "max": ["speech:100%"]}, [NEWS]),
        ({"min": [" Music : 3 s", "APPLAUSE:0,3"], "max": ["music:30 %"]}, [GALA]),
        ({"min": ["speech:.25min"], "max": ["speech:1h"]}, [NEWS]),
        ({"corrected": False}, []),
        ({"min": {"applause": 3.1, "music": "30%"}}, [GALA]),
        ({"min": ["speech:0:20"], "max": "speech:0:00:20.5"}, [NEWS]),
        ({"min": ["speech:10 sec", "speech > 10", "speech:>=10 Seconds"]}, [NEWS]),
        ({"text": " E [Live]"}, [SONG]),
        ({"text": "_"}, [NEWS]),
        ({"text": "a?a"}, []),
    ]:
        assert names(shelf, **search) == expected, search


def test_a_name_pattern_works_alike_in_both_stores(shelf):
    for pattern, expected in [
        ("*.WAV", [GALA, NEWS, SONG]),
        ("gala.wav", [GALA]),
        ("ala.wav", []),
        ("2024/*", [GALA, NEWS]),
        ("202[!4]/*", [SONG]),
        ("[f-h]a?a*", [GALA]),
        ("e\u0301tude*", [SONG]),
        ("*e [live].wav", [SONG]),
        ("*[2024-03-01]*", []),
        ("*[l*", [SONG]),
        ("gal_.wav", []),
        ("%", []),
        ("gala.wa.", []),
        ("' OR 1=1 -- \\(\0[\\]", []),
    ]:
        assert names(shelf, name=pattern) == expected, pattern


def test_every_order_pages_without_gaps_or_repeats(shelf):
    for sort, expected in [
        ("name", [GALA, NEWS, SONG]),
        ("duration", [NEWS, GALA, SONG]),
        ("date", [NEWS, GALA, SONG]),
        ("Applause", [GALA, SONG, NEWS]),
        ("music%", [SONG, GALA, NEWS]),
    ]:
        for reverse in (False, True):
            search = {"sort": sort, "reverse": reverse}
            found = paged(
                lambda cursor, s=search: shelf.archive.search(**s, limit=1, cursor=cursor)
            )
            assert [r.name for r in found] == expected[:: -1 if reverse else 1], search


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"min": ["aplause:1"]}, "no label 'aplause'. Did you mean 'applause'"),
        ({"min": ["applause"]}, "applause:10"),
        ({"max": ["music:101%"]}, "up to 100%"),
        ({"max": ["music:1,000"]}, "music:1,000"),
        ({"min": ["music:-1"]}, "not valid"),
        ({"min": ["music:<10"]}, "Give it as max"),
        ({"min": ["music:1:30 h"]}, "not valid"),
        ({"sort": "size"}, "no order 'size'"),
    ],
)
@pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)
def test_a_bad_search_says_what_to_write(collection, search, message):
    with pytest.raises(InvalidOptionError, match=message):
        collection.archive.search(**search)


def test_segments_are_of_the_wanted_labels_and_come_longest_first(shelf):
    def found(**search):
        moments = shelf.archive.segments(**search)
        return [(m.name, m.label, m.start, m.end) for m in moments]

    assert found(min=["applause:1"]) == [(GALA, "applause", 5, 7.1), (GALA, "applause", 8, 9)]
    assert found(min=["applause:1"], label=["Music"]) == [(GALA, "music", 2, 5)]
    assert found(min_length=4) == [(NEWS, "speech", 0, 20), (GALA, "speech", 0, 4)]
    assert found(min_length=2.1, max_length=2.1) == [(GALA, "applause", 5, 7.1)]
    assert found(label="speech", max_length=4) == [(GALA, "speech", 0, 4), (SONG, "speech", 3, 4)]
    assert found(name="none") == []
    with pytest.raises(InvalidOptionError, match="at least min_length, which is 3"):
        found(min_length=3, max_length=2)


def test_pages_of_segments_equal_a_plain_sort_of_every_segment(collection, monkeypatch):
    monkeypatch.setattr("earmark.archive.query.segments._RECORDINGS_PER_QUERY", 2)
    rng, truth = random.Random(0), []
    collection.add({f"{n}.wav": sound(0, 20) for n in range(9)}).index()
    for name in collection.recordings():
        starts = [(x, s) for x in LABELS for s in rng.sample(range(0, 20, 4), rng.randint(0, 3))]
        spans = [(label, start, start + rng.choice([1, 1, 2, 3])) for label, start in starts]
        collection.correct(name, spans)
        truth += [(name, *span) for span in spans]
    for limit in (1, 7):
        found = paged(lambda cursor, n=limit: collection.archive.segments(limit=n, cursor=cursor))
        assert sorted((m.name, m.label, m.start, m.end) for m in found) == sorted(truth)
        assert [m.duration for m in found] == sorted((t[3] - t[2] for t in truth), reverse=True)
    everything = collection.archive.segments()[:]
    for limit, most, labels in product((1, 3), (0.5, 1, 2.5), (LABELS, LABELS[:2])):
        ask = partial(collection.archive.segments, limit=limit, max_length=most, label=list(labels))
        expected = [m for m in everything if m.duration <= most and m.label in labels]
        assert paged(lambda cursor, ask=ask: ask(cursor=cursor)) == expected


def test_a_report_sums_each_group_and_tells_music_alone_from_music_under_speech(shelf):
    def rows(by, **filters):
        report = shelf.archive.report(by=by, **filters)
        return [
            (
                r["group"],
                r["recordings"],
                r["duration"],
                r["totals"]["applause"],
                r["music_alone"],
                r["music_under_speech"],
            )
            for r in [*report["rows"], report["total"]]
        ]

    total = ("total", 3, 35, 3.4, 4, 2)
    gala, news, song = (1, 10, 3.1, 1, 2), (1, 20, 0, 0, 0), (1, 5, 0.3, 3, 0)
    assert rows(Grouping.RECORDING) == [(GALA, *gala), (NEWS, *news), (SONG, *song), total]
    months = [("2024-03", 2, 15, 3.4, 4, 2), ("2024-04", *news), total]
    assert rows(Grouping.MONTH, file_date=True) == months
    assert rows(Grouping.MONTH) == [("undated", *total[1:]), total]
    folders = [(str(shelf / "2024"), 2, 30, 3.1, 1, 2), (str(shelf / "2025"), *song)]
    assert rows(Grouping.FOLDER) == [*folders, total]
    assert rows(Grouping.MONTH, name="none") == [("total", 0, 0, 0, 0, 0)]


def test_corrections_lie_beside_the_models_result_and_its_own_list_undoes_them(collection):
    collection.add({"a.wav": 0}).index()
    own = collection.spans("a.wav")
    collection.correct("a.wav", [*own, ("Applause", 0.5, 2), ("applause", 1.5, 2.5)])
    assert sorted(collection.spans("a.wav")) == sorted(own + CLAPPING)
    assert collection.spans("a.wav", corrections=False) == own
    eager = collection.spans("a.wav", threshold=0, min_duration=0, pad={"applause": 0.5})
    assert eager == [("applause", 0, 3), ("laughter", 0, 4), ("music", 0, 4), ("speech", 0, 4)]
    collection.correct("a.wav", own)
    assert collection.corrected() == []


def test_of_writers_that_read_the_same_revision_exactly_one_wins(collection):
    collection.add({"a.wav": 0}).index()
    stored = collection.analysis("a.wav")

    def attempt(number):
        given = [("laughter", 0, 1 + number / 4)]
        try:
            collection.archive.correct(stored.id, segments(given), etags=[stored.etag])
        except StaleError:
            return []
        return given

    with ThreadPoolExecutor(8) as threads:
        written = [span for spans in threads.map(attempt, range(8)) for span in spans]
    assert collection.spans("a.wav") == written
