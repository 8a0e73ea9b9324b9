"""`earmark.Archive`, as a Python program uses it."""

import json
import shutil

import pytest

import earmark
from support.archives import CLAPPING, eager_bundle, samples, segments, spans, write
from support.media import encode, tone

pytestmark = pytest.mark.slow


@pytest.fixture
def archive(tmp_path):
    write(tmp_path / "in" / "a.wav", 0)
    with earmark.Archive(tmp_path / "store") as archive:
        yield archive


def counts(summary):
    return dict(+summary.counts)


def bundle_with_jingles(folder):
    path = eager_bundle(folder) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text().replace('"laughter"', '"jingle"'))))
    return folder


def test_a_program_indexes_searches_corrects_and_exports(archive, tmp_path):
    write(tmp_path / "in" / "drafts" / "b.wav", 1)
    assert counts(archive.index(tmp_path / "in", exclude="drafts")) == {"new": 1}
    assert archive.search(min={"applause": 1}) == []
    archive.correct(tmp_path / "in" / "a.wav", [{"label": "applause", "start": 0.5, "end": 2.5}])
    (found,) = archive.search(min={"applause": 1})
    assert [(s.name, s.start) for s in archive.segments(label="applause")] == [("a.wav", 0.5)]
    assert archive.report(by="folder")["total"]["totals"]["applause"] == 2
    assert archive.get(found.id[:12]).export("audacity").split() == [
        "0.500000",
        "2.500000",
        "applause",
    ]
    with pytest.raises(earmark.EarmarkError, match="minimum"):
        archive.search(minimum=3)


def test_a_plain_index_goes_on_with_the_bundle_that_a_folder_was_given(archive, tmp_path):
    folder, bundle = tmp_path / "in", bundle_with_jingles(tmp_path / "mine")
    archive.index(folder, bundle=bundle)
    write(folder / "later" / "b.wav", 1)
    write(tmp_path / "else" / "c.wav", 2)
    assert counts(archive.index(folder, tmp_path / "else")) == {"unchanged": 1, "new": 2}
    assert [r.name for r in archive.search(min={"jingle": 1})] == ["a.wav", "later/b.wav"]
    shutil.rmtree(bundle)
    with pytest.raises(earmark.EarmarkError, match="--bundle default"):
        archive.index(folder)
    assert counts(archive.index(folder, bundle="default")) == {"analysed again": 2}
    assert counts(archive.index(folder)) == {"unchanged": 2}


def test_own_labels_are_dropped_only_by_naming_a_bundle(archive, tmp_path, monkeypatch):
    archive.index(tmp_path / "in", bundle=bundle_with_jingles(tmp_path / "mine"))
    monkeypatch.setenv("EARMARK_BUNDLE", str(eager_bundle(tmp_path / "other")))
    summary = archive.index(tmp_path / "in")
    assert counts(summary) == {"left with their own labels": 1}
    assert "(jingle)" in summary.remarks[0]
    (tmp_path / "in").rename(tmp_path / "moved")
    assert counts(archive.index(tmp_path / "moved")) == {"moved": 1}
    assert archive.search(min={"jingle": 1})


def test_an_index_remembers_its_track_and_shows_and_keeps_warnings(archive, tmp_path):
    two = encode(0 * tone(4), samples(0), format="matroska", codec="flac")
    path = write(tmp_path / "screen" / "take.mkv", two)
    remarks = archive.index(path.parent).remarks
    (warning,) = archive.get(path).warnings
    assert remarks == [f"{path}: {warning.detail}"]
    assert not archive.get(path).segments
    assert counts(archive.index(path.parent, track="all")) == {"analysed again": 1}
    assert counts(archive.index(path.parent)) == {"unchanged": 1}
    assert archive.get(path).results[0].totals["speech"] > 2
    with archive.audio(path) as audio:
        assert audio.track == "all"


def test_a_key_that_cannot_be_checked_takes_nothing_away(archive, tmp_path):
    archive.index(tmp_path / "in")
    archive.correct("a.wav", segments(CLAPPING))
    for key in ("mistyped", "right"):
        with earmark.Archive(tmp_path / "store", key=key) as keyed:
            assert counts(keyed.index(tmp_path / "in")) == {"given to this key": 1, "unchanged": 1}
            assert spans(keyed.get("a.wav")) == CLAPPING
            assert len(keyed.corrections()) == 1
            keyed.forget("a.wav")
    assert spans(archive.get("a.wav")) == CLAPPING
