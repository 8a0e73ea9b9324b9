"""The archive keeps the segments of named sounds, and shows them only if they are asked for."""

from contextlib import closing
from dataclasses import replace

import pytest

import earmark
from earmark.archive.cuts import stored_cut
from earmark.audio.file_source import read_samples
from earmark.cutting.options import CutOptions
from earmark.detection.bundle import load_bundle
from earmark.errors import InvalidOptionError
from earmark.processes.pool import ProcessPool
from support.archives import Collection, segments, spans
from support.media import EXAMPLE, LABELS, RATE, wav
from support.sounds import TWINS, UNHEARD, times

# From 30 s on it has applause, which the test's bundle also takes for a dog.
SHOW = read_samples(EXAMPLE)
BARKING, TALKING = wav(SHOW[26 * RATE :]), wav(SHOW[8 * RATE : 14 * RATE])


@pytest.fixture(scope="module")
def pools(sounds_bundle, plain_bundle):
    with (
        closing(ProcessPool(load_bundle(sounds_bundle), size=1)) as new,
        closing(ProcessPool(load_bundle(plain_bundle), size=1)) as old,
    ):
        yield new, old


@pytest.fixture
def collection(tenant, pools, tmp_path):
    return Collection(tenant, pools[0], tmp_path.resolve() / "audio")


@pytest.fixture
def kennel(collection):
    collection.add({"dog.wav": BARKING, "talk.wav": TALKING}).index()
    return collection


def names(page):
    return [row.name for row in page]


def dogs(kennel, **options):
    return times(kennel.analysis("dog.wav", label="dog", **options), "dog")


def test_stored_sounds_are_those_that_detect_finds(kennel, sounds_bundle):
    fresh = earmark.detect(BARKING, model="tcn", label="all", bundle=sounds_bundle)
    stored = kennel.analysis("dog.wav", label="all", scores=True)
    assert (stored.segments, stored.results[0].totals) == (fresh.segments, fresh.results[0].totals)
    assert list(stored.results[0].scores.values) == [*LABELS, "silence"]
    assert dogs(kennel)


def test_what_names_no_sound_is_as_without_them(collection, pools):
    def answers(own):
        own.index()
        archive = own.archive
        return (
            [(r.name, r.totals) for r in archive.search()],
            archive.search().labels,
            [
                (s.label, s.start, s.end)
                for x in ("length", "time")
                for s in archive.segments(sort=x)
            ],
            [archive.report(by=by)["total"] for by in ("folder", "hour")],
            own.analysis("2025-11-30_10-00-00.wav").results[0].totals,
        )

    collection.add({"2025-11-30_10-00-00.wav": BARKING, "2025-11-30_10-00-12.wav": TALKING})
    assert answers(replace(collection, pool=pools[1])) == answers(collection)


def test_a_search_finds_sorts_and_lists_by_a_sound(kennel):
    archive, ((start, end),) = kennel.archive, dogs(kennel)
    found = archive.search(min="dog:1")
    assert (names(found), found.unsearched) == (["dog.wav"], 0)
    assert (found.labels, found[0].totals["dog"]) == (
        [*LABELS, "dog", "silence"],
        pytest.approx(end - start),
    )
    assert [(r.name, r.totals["dog"]) for r in archive.search(max="dog:0")] == [("talk.wav", 0)]
    assert names(archive.search(max="rain:1%", min="rain:0")) == ["dog.wav", "talk.wav"]
    assert names(archive.search(sort="dog", reverse=True)) == ["talk.wav", "dog.wav"]
    for sort in ("length", "time"):
        listed = archive.segments(label="dog", sort=sort, limit=5)
        assert [(s.name, s.label, s.start, s.end) for s in listed] == [
            ("dog.wav", "dog", start, end)
        ]
    assert {"dog", "speech"} <= {s.label for s in archive.segments(label="all")}
    assert {hit.name for hit in archive.similar("dog.wav#t=5,9", label="dog")} == {"dog.wav"}
    with pytest.raises(InvalidOptionError, match="Did you mean 'dog'"):
        archive.search(min="dgo:5")


def test_a_report_sums_the_sounds_that_it_names(kennel):
    ((start, end),) = dogs(kennel)
    report = kennel.archive.report(label="dog")
    assert [row["totals"]["dog"] for row in report["rows"]] == [pytest.approx(end - start), 0]
    assert set(kennel.archive.report(label="all")["labels"]) >= {*TWINS, *UNHEARD}


def test_a_sound_that_runs_from_file_to_file_is_one_cue_and_is_summed(collection):
    parts = {"00": SHOW[26 * RATE : 32 * RATE], "06": SHOW[32 * RATE :]}
    collection.add({f"2025-11-30_10-00-{at}.wav": wav(own) for at, own in parts.items()}).index()
    assert len(collection.archive.segments(label="dog")) == 2
    (cue,) = collection.archive.segments(label="dog", sort="time")
    report = collection.archive.report(by="hour", label="dog")
    assert report["total"]["totals"]["dog"] == pytest.approx(cue.duration)


def test_older_recordings_are_not_said_to_lack_a_sound_until_they_are_indexed_again(kennel, pools):
    archive = kennel.add({"old.wav": wav(SHOW[27 * RATE :])}).archive
    replace(kennel, pool=pools[1]).index(kennel / "old.wav")
    assert names(archive.search(max="dog:0")) == ["talk.wav"]
    assert "dog" not in archive.search(sort="dog", name="old.wav")[0].totals
    counts = [
        archive.search(min="dog:1").unsearched,
        archive.segments(label="dog").unsearched,
        archive.segments(label="dog", sort="time").unsearched,
        archive.report(label="dog")["unsearched"],
    ]
    assert counts == [1] * 4
    assert archive.search(min="speech:1").unsearched == 0
    assert archive.search(min="dog:1", name="dog.wav").unsearched == 0
    with pytest.raises(InvalidOptionError, match=r"not analysed for dog|no label 'dog'"):
        archive.get("old.wav", label="dog")
    assert kennel.index() == {"unchanged": 2, "analysed again": 1}
    found = archive.search(min="dog:1")
    assert (names(found), found.unsearched) == (["dog.wav", "old.wav"], 0)


def test_other_rules_shape_a_stored_sound_but_a_threshold_is_refused(kennel):
    ((start, end),) = dogs(kennel)
    assert dogs(kennel, pad=0.25) == [(round(start - 0.25, 3), round(end + 0.25, 3))]
    assert (dogs(kennel, min_duration=20), dogs(kennel, min_gap=9)) == ([], [(start, end)])
    assert dogs(kennel, threshold={"speech": 0.1}) == [(start, end)]
    with pytest.raises(InvalidOptionError, match="no scores of dog"):
        dogs(kennel, threshold=0.1)


def test_a_cut_takes_a_sound_from_the_archive(kennel):
    with stored_cut(kennel.archive, "dog.wav", CutOptions.checked(keep=["Dog"])) as cut:
        assert cut.found.by_label["dog"] == dogs(kennel)
    sparing = CutOptions.checked(remove=["applause"], unless=["dog"])
    with stored_cut(kennel.archive, "dog.wav", sparing) as cut:
        assert cut.found.by_label["dog"][0][0] < dogs(kennel)[0][0]


@pytest.mark.parametrize("label", [(), [*LABELS, "dog"]], ids=["without", "with the dogs"])
@pytest.mark.parametrize("confirmed", [False, True])
def test_correcting_other_labels_neither_wipes_nor_freezes_a_sound(kennel, pools, label, confirmed):
    before, shown = dogs(kennel), kennel.analysis("dog.wav", label=label)
    given = [*shown.segments, *segments([("laughter", 1, 2)])]
    saved = kennel.archive.correct("dog.wav", given, sounds=label[4:], confirmed=confirmed)
    assert (list(saved.results[0].totals), dogs(kennel)) == (list(LABELS), before)
    assert names(kennel.archive.search(min="dog:1")) == ["dog.wav"]
    replace(kennel, pool=pools[1]).index()
    later = kennel.analysis("dog.wav", label="all")
    assert (times(later, "laughter"), times(later, "dog")) == ([(1, 2)], [])


def test_a_sound_can_be_corrected_emptied_and_reverted(kennel):
    archive, before, own = kennel.archive, dogs(kennel), kennel.analysis("dog.wav").segments
    saved = archive.correct("dog.wav", [*own, *segments([("DOG", 1, 2)])])
    assert times(saved, "dog") == dogs(kennel) == [(1, 2)]
    assert (names(archive.search(min="dog:1.1")), dogs(kennel, corrections=False)) == ([], before)
    archive.correct("dog.wav", kennel.analysis("dog.wav", corrections=False).segments)
    assert (kennel.corrected(), dogs(kennel)) == ([], before)
    archive.correct("dog.wav", own, sounds="dog")
    assert (kennel.corrected(), dogs(kennel)) == (["dog.wav"], [])
    assert archive.corrections("dog.wav")[0].totals["dog"] == 0


def test_marks_correct_a_sound_only_where_they_lie(kennel, pools):
    archive, before = kennel.archive, dogs(kennel)
    marked = archive.mark("dog.wav", "dog", present=[(1, 2)])
    assert times(marked, "dog") == [(1, 2), *before]
    archive.correct("dog.wav", [*marked.segments, *segments([("laughter", 1, 2)])])
    assert dogs(kennel) == [(1, 2), *before]
    replace(kennel, pool=pools[1]).index()
    assert [own for own in spans(kennel.analysis("dog.wav")) if own[0] == "dog"] == [("dog", 1, 2)]
