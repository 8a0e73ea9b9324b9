"""Training pieces and their manifest."""

import json
import shutil

import pandas
import pytest
import soundfile

from earmark import EarmarkError, cut
from support import serving
from support.cuts import noise, read, segments, written
from support.media import programme, resampled, wav

SPEECH = segments(("speech", 0.5, 1), ("speech", 1.5, 2.5))


@pytest.fixture
def run(tmp_path):
    def run(name="a.wav", **options):
        if not (tmp_path / name).exists():
            (tmp_path / name).write_bytes(written(noise(3), "wav", "pcm_s16le"))
        options = {"keep": "speech", "segments": SPEECH, "manifest": True} | options
        return cut(tmp_path / name, tmp_path / "out", **options)

    return run


@pytest.fixture
def manifest(tmp_path):
    return tmp_path / "out" / "manifest.jsonl"


def rows_in(manifest):
    return pandas.read_json(manifest, lines=True).to_dict("records")


@pytest.mark.slow
def test_a_folder_becomes_pieces_despite_a_bad_file_and_a_rerun_resumes(tmp_path, manifest):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    talk = wav(resampled(programme(), 44_100), 44_100)
    files = {"a.wav": talk, "bad.mp3": b"<html>", "quiet.wav": wav(programme()[:16_000])}
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    flags = "--keep speech --min-duration 1 --max-segment 3 --sample-rate 8000 --mono --manifest"
    command = ["cut", "in", *flags.split(), "--output-dir", "out"]
    first = serving.earmark(*command, cwd=tmp_path)
    assert first.stderr.splitlines()[-1] == "1 cut, 1 failed, 1 without a match"
    made = {path: path.stat().st_mtime_ns for path in manifest.parent.glob("*.wav")}

    (tmp_path / "in" / "bad.mp3").unlink()
    (tmp_path / "in" / "deep" / "犬.wav").write_bytes(talk)
    second = serving.earmark(*command, cwd=tmp_path)
    assert second.stderr.splitlines()[-1] == "1 cut, 1 done before, 1 without a match"
    assert (first.returncode, second.returncode) == (1, 0)
    assert {path: path.stat().st_mtime_ns for path in made} == made
    rows = rows_in(manifest)
    assert len(rows) == 2 * len(made) == len(list(manifest.parent.rglob("*.wav"))) > 2
    for row in rows:
        piece = soundfile.info(manifest.parent / row["audio_filepath"])
        assert (piece.samplerate, piece.channels, row["label"]) == (8000, 1, "speech")
        assert piece.duration == pytest.approx(row["duration"])
        assert 1 <= piece.duration <= 3
        assert soundfile.info(row["source"]).duration == 20


def test_a_line_leads_to_the_same_samples_in_the_source(run, manifest):
    run()
    for row in rows_in(manifest):
        piece, rate, _ = read(manifest.parent / row["audio_filepath"])
        start = round(row["source_offset"] * rate)
        assert (piece == read(row["source"])[0][:, start : start + piece.shape[1]]).all()
    assert [row["duration"] for row in rows_in(manifest)] == [0.5, 1]


def test_a_rerun_completes_what_a_killed_run_left_and_replaces_nothing_else(run, manifest):
    edited, lost = run().paths
    whole = lost.read_bytes(), manifest.read_bytes()
    edited.write_bytes(b"mine")
    lost.write_bytes(b"")
    manifest.unlink()
    (hidden := manifest.parent / ".earmark-killed").mkdir()
    (hidden / "locked").touch()
    assert not run().resumed
    assert (edited.read_bytes(), lost.read_bytes(), manifest.read_bytes()) == (b"mine", *whole)
    assert not hidden.exists()
    manifest.unlink()
    assert (run().resumed, manifest.read_bytes()) == (True, whole[1])


def test_other_options_or_content_are_not_taken_for_done(run, tmp_path, manifest):
    run()
    with pytest.raises(EarmarkError, match=r"other content, segments or options.*--force"):
        run(mono=True)
    (tmp_path / "a.wav").write_bytes(written(noise(3, seed=1), "wav", "pcm_s16le"))
    with pytest.raises(EarmarkError, match="other content"):
        run()
    run(longest=1, force=True)
    assert [(row["audio_filepath"], row["source_offset"]) for row in rows_in(manifest)] == [
        ("a-001-speech.wav", 1.5)
    ]


def test_what_a_user_added_to_the_manifest_stays(run, tmp_path, manifest):
    run()
    manifest.write_text("".join(json.dumps(x | {"text": "hi"}) + "\n" for x in rows_in(manifest)))
    shutil.copy(tmp_path / "a.wav", tmp_path / "b.wav")
    run("b.wav"), run(), run(force=True)
    assert [row["text"] == "hi" for row in rows_in(manifest)] == [True, True, False, False]


def test_a_file_that_is_no_manifest_is_left_alone(run, manifest):
    manifest.parent.mkdir()
    manifest.write_text("my notes\n")
    with pytest.raises(EarmarkError, match=r"Line 1 of .* no JSON object"):
        run(force=True)
    assert [path.read_text() for path in manifest.parent.iterdir()] == ["my notes\n"]
