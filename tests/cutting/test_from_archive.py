"""Cuts by the segments that the archive holds."""

import numpy as np
import pytest

from earmark import Archive, EarmarkError, cut
from earmark.detection.analyser import Analyser
from support import serving
from support.cuts import read, segments, source_spans
from support.media import RATE, encode, programme, wav

pytestmark = pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    "options",
    [{"remove": "music", "unless": "speech"}, {"keep": "speech", "clips": True, "max_segment": 2}],
)
def test_the_cut_is_that_of_a_new_analysis_without_making_one(
    collection, tmp_path, monkeypatch, options
):
    collection.add({"show.wav": wav(programme())}).index()
    fresh = cut(collection / "show.wav", tmp_path / "fresh", **options)
    monkeypatch.delattr(Analyser, "analyse_file")
    stored = cut("show.wav", tmp_path / "stored", from_archive=collection.archive, **options)
    assert [p.read_bytes() for p in stored.paths] == [p.read_bytes() for p in fresh.paths]


def test_corrections_count_and_the_cuts_rules_apply_to_them(collection, tmp_path):
    collection.add({"show.wav": wav(programme())}).index()
    id = collection.correct(
        "show.wav", [("laughter", 1, 2), ("laughter", 2.5, 3), ("laughter", 9, 10)]
    )
    options = {"keep": "laughter", "min_gap": 1, "longest": 1, "lead": 0.5}
    result = cut(id, tmp_path / "out", from_archive=collection.archive, **options)
    assert source_spans(result) == [[(0.5, 3)]]


def test_the_track_that_was_indexed_is_the_one_that_is_cut(collection, tmp_path):
    talk = programme()[: 9 * RATE]
    collection.add({"a.mkv": encode(np.zeros(9 * RATE), talk, format="matroska", codec="flac")})
    collection.archive.index(collection.folder, track=1, jobs=1)
    result = cut("a.mkv", tmp_path, keep="speech", format="wav", from_archive=collection.archive)
    assert read(*result.paths)[0].std() > 0.01


def test_a_file_that_changed_since_is_not_cut_by_the_old_segments(collection, tmp_path):
    collection.add({"show.wav": 0}).index()
    collection.add({"show.wav": 1})
    with pytest.raises(EarmarkError, match="has changed since it was analysed"):
        cut("show.wav", tmp_path / "out", keep="speech", from_archive=collection.archive)


@pytest.mark.slow
def test_the_command_takes_folders_and_ids_and_names_what_is_not_indexed(
    tenant, tmp_path, monkeypatch
):
    monkeypatch.setenv("EARMARK_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "old.wav").write_bytes(wav(programme()))
    with Archive() as archive:
        archive.index(tmp_path / "in", jobs=1)
        id = archive.correct("old.wav", segments(("applause", 1, 2))).id
    (tmp_path / "in" / "new.wav").write_bytes(wav(programme()))
    (tmp_path / "in" / "notes.txt").write_text("no sound")
    flags = ["--from-archive", "--keep", "applause", "--output-dir"]
    done = serving.earmark("cut", "in", *flags, "all", cwd=tmp_path)
    assert (done.stdout, done.returncode) == ("all/old-applause.wav\n", 1)
    assert done.stderr.splitlines()[0].startswith("in/new.wav: It is not in the archive")
    assert done.stderr.splitlines()[1:] == ["1 cut, 1 failed"]
    done = serving.earmark("cut", id[:12], *flags, "one", cwd=tmp_path)
    assert read(tmp_path / done.stdout.strip())[0].shape == (1, RATE)
