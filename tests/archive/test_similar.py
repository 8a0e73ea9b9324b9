import json
import shutil
from itertools import pairwise

import numpy as np
import pytest

from earmark import Archive
from earmark.audio.array_source import ArraySource
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.spool import Spool
from earmark.detection.vectors import PREFIX, VectorCollector, pooled
from earmark.errors import InvalidOptionError, NotAudioError, NotFoundError
from earmark.options import Options
from support.archives import write
from support.examples import AIRINGS, JINGLE_S, assert_airings, broadcasts, jingle, part
from support.media import RATE, ROOT, encode, tone, wav

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def archive(collection):
    collection.add(broadcasts()).index()
    return collection.archive


@pytest.fixture
def example(tmp_path):
    return write(tmp_path / "jingle.wav", wav(jingle()))


@pytest.fixture
def clapping(tmp_path):
    return write(tmp_path / "clapping.wav", wav(part("applause-libreoffice", 2)))


def vectors_of(folder, **options):
    options = Options.checked(**options)
    source = ArraySource([jingle()], RATE, options)
    found = Analyser(load_bundle(folder)).find(source, name="", options=options, keep=True)
    return {name: x.values for name, x in found.arrays.items() if name.startswith(PREFIX)}, found


def test_every_airing_ranks_first_and_a_threshold_lists_no_more(archive, example):
    hits = archive.similar(example)
    assert_airings(hits[:3])
    assert [hit.label for hit in hits[:4]] == ["airing"] * 3 + ["similar"]
    assert hits[3].name == "wednesday.wav"
    assert hits[3].end > 10
    assert hits[0].duration == pytest.approx(JINGLE_S, abs=0.1)
    assert [x.similarity for x in hits] == sorted((x.similarity for x in hits), reverse=True)
    assert archive.similar(example, min_similarity=0.9) == hits[:3]
    assert hits.unsearched == 0


def test_a_stretch_of_a_recording_or_a_file_or_a_hit_finds_the_same(archive, collection):
    monday = collection.recordings()["monday.wav"]
    hit = archive.similar(f"{monday.source}#t=5.23,9.23")[0]
    for given in (f"{monday.id[:12]}#t=5.23,9.23", "monday.wav#t=0:05.23,0:09.23", hit):
        assert_airings(archive.similar(given, min_similarity=0.9))


def test_a_sound_of_the_kind_is_one_hit_and_no_hits_overlap(archive, clapping):
    hits = archive.similar(clapping)
    best = hits[0]
    assert (best.name, best.label) == ("monday.wav", "similar")
    # The applause dies away, so a hit need not reach its end.
    assert best.start == pytest.approx(15.23, abs=1.5)
    assert 20 < best.end < 24.5
    in_order = sorted(hits, key=lambda hit: (hit.name, hit.start))
    assert all(a.end <= b.start for a, b in pairwise(in_order) if a.name == b.name)


def test_a_counter_example_is_left_out_and_its_kind_falls(archive, example, clapping):
    both = archive.similar([clapping, example])
    music = next(x for x in both if x.name == "wednesday.wav" and x.end > 10)
    without = archive.similar([clapping, example], unlike=[music, both[0]])
    places = [(x.name, x.start) for x in without]
    assert (music.name, music.start) not in places
    assert (both[0].name, both[0].start) not in places
    assert without[2].name == "monday.wav"
    assert 14 < without[2].start < 18


def test_filters_choose_the_recordings_and_the_stretches(archive, example):
    assert_airings(archive.similar(example, name="*.mp3", min_similarity=0.9), AIRINGS[1:])
    assert {x.name for x in archive.similar(example, min={"applause": 3})} == {"monday.wav"}
    assert all(x.duration >= 5 for x in archive.similar(example, min_length=5)[:])
    assert all(x.duration <= 2 for x in archive.similar(example, max_length=2)[:])
    archive.mark("wednesday.wav", "theme", present=[(8, 14)])
    (hit,) = archive.similar(example, label="theme")
    assert hit.name == "wednesday.wav"
    assert hit.start > 6


def test_pages_follow_each_other(archive, example):
    first = archive.similar(example, limit=2)
    second = archive.similar(example, limit=3, cursor=first.next_cursor)
    assert [*first, *second] == archive.similar(example)[:5]


def test_a_key_searches_only_its_own_recordings(archive, collection, example):
    other = Archive.of(collection.tenant.engine, "another")
    assert not other.similar(example)
    with pytest.raises(NotFoundError):
        other.similar(archive.similar(example)[0])


@pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("content", "range", "error", "message"),
    [
        (wav(np.zeros(RATE)), "", InvalidOptionError, "is silent"),
        (wav(tone(0.4)), "", InvalidOptionError, "lasts 0.40 s"),
        (wav(tone(70, rate=1000), 1000), "", InvalidOptionError, "over a minute"),
        (wav(tone(2)), "#t=1,1.2", InvalidOptionError, "half a second"),
        (wav(tone(2)), "#t=2,1", InvalidOptionError, "does not end after"),
        (wav(tone(2)), "#t=one,two", InvalidOptionError, "cannot be read"),
        (wav(tone(2)), "#t=5,7", InvalidOptionError, "ends at 2.00 s"),
        (b"Notes on the gala", "", NotAudioError, "example '.*x.wav' cannot be used"),
        (b"", ".gone", NotFoundError, "neither a file nor a recording"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_example_is_refused(collection, tmp_path, content, range, error, message):
    with pytest.raises(error, match=message):
        collection.archive.similar(f"{write(tmp_path / 'x.wav', content)}{range}")


def test_a_recording_of_half_a_second_can_be_an_example_and_a_hit(collection):
    clip = wav(part("applause-gcompris", 0.5, start=1))
    collection.add({"a.wav": clip, "b.wav": clip}).index()
    assert [hit.name for hit in collection.archive.similar("a.wav")] == ["a.wav", "b.wav"]


@pytest.mark.slow
def test_vectors_of_different_nets_are_never_compared(tmp_path, example):
    for name, content in broadcasts().items():
        write(tmp_path / ("old" if name < "w" else "new") / name, content)
    with Archive(tmp_path / "store") as archive:
        archive.index(tmp_path / "old", bundle=FIXTURES / "release-0.1" / "shipped", jobs=1)
        archive.index(tmp_path / "new", jobs=1)
        hits = archive.similar(example)
        assert_airings(hits[:3])
        assert hits.unsearched == 1
        assert "wednesday.wav" not in {hit.name for hit in hits}
        assert archive.similar("wednesday.wav#t=8,12").unsearched == 2
        with pytest.raises(InvalidOptionError, match="different nets"):
            archive.similar(["monday.wav", "wednesday.wav"])


def test_an_extended_bundle_makes_the_vectors_of_its_base(tmp_path):
    base = FIXTURES / "release-0.2" / "shipped"
    extended = shutil.copytree(base, tmp_path / "extended")
    shutil.copytree(FIXTURES / "release-0.2" / "extended", extended, dirs_exist_ok=True)
    assert json.loads((extended / "manifest.json").read_text())["labels"][4:]
    np.testing.assert_equal(vectors_of(extended)[0], vectors_of(base)[0])


def test_vectors_are_kept_when_another_model_is_asked_for():
    vectors, found = vectors_of(None, model=["gmm"])
    assert [result.model for result in found.analysis.results] == ["gmm"]
    assert [own.shape for own in vectors.values()] == [(4, 64)]
    np.testing.assert_equal(vectors, vectors_of(None)[0])


@pytest.mark.parametrize("steps", [1, 10, 14, 15, 43, 96])
def test_the_size_of_blocks_does_not_change_the_vectors(steps):
    projection = Analyser(load_bundle()).projection
    embeddings = np.random.default_rng(steps).random((steps, 128), np.float32)
    collector = VectorCollector(projection, Spool(), start_s=0)
    for first in range(0, steps, 7):
        collector.push(embeddings[first : first + 7])
    (found,) = collector.finish().values()
    np.testing.assert_allclose(found.values, projection(pooled(embeddings)), atol=1)


def test_every_airing_of_a_counter_example_is_left_out(archive, example):
    def overlapping(hits):
        return [
            x for x in hits for name, at in AIRINGS if x.name == name and x.start < at + 2 < x.end
        ]

    other_music = "wednesday.wav#t=8,12"
    assert len(overlapping(archive.similar(other_music))) == len(AIRINGS)
    assert not overlapping(archive.similar(other_music, unlike=example))


def test_hits_have_their_time_on_air_and_a_range_of_time_chooses_among_them(collection, example):
    collection.add({"2025-11-30_23-00-00.mp3": broadcasts()["tuesday.mp3"]}).index()
    (hit,) = collection.archive.similar(example, since="2025-11-30 23:00:12", min_similarity=0.9)
    assert f"{hit.started_at:%H:%M:%S}" == "23:00:16"


def test_a_files_track_can_be_chosen(archive, tmp_path):
    tracks = encode(
        part("applause-libreoffice", JINGLE_S), jingle(), format="matroska", codec="flac"
    )
    example = write(tmp_path / "two.mkv", tracks)
    assert not archive.similar(example, min_similarity=0.9)
    assert_airings(archive.similar(example, track=1, min_similarity=0.9))
