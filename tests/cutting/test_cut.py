"""What a cut selects, how it names its files, and what it leaves alone."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark import EarmarkError, cut, detect
from earmark.exports import EXPORTS, Format
from earmark.intervals import union, without
from support import serving
from support.analyses import analysis, export
from support.cuts import concert, label_track, loud, noise, read, segments, source_spans, written
from support.media import RATE, encode, long_silence, programme, wav

SHOW = [
    ("music", 0, 6),
    ("speech", 4, 9),
    ("laughter", 8, 10),
    ("music", 12, 16),
    ("speech", 17, 18),
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("cut") / "show.wav"
    path.write_bytes(written(noise(20, 8000, 1), "wav", "pcm_s16le", 8000))
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": "Speech"}, {"speech": [(4, 9), (17, 18)]}),
        ({"keep": ["speech", "laughter"]}, {"speech-laughter": [(4, 10), (17, 18)]}),
        ({"keep": "speech", "unless": "music"}, {"speech": [(6, 9), (17, 18)]}),
        ({"keep": "speech", "pad": 2.5}, {"speech": [(1.5, 11.5), (14.5, 20)]}),
        ({"keep": "speech", "min_duration": 2}, {"speech": [(4, 9)]}),
        ({"keep": "speech", "min_gap": {"speech": 9}}, {"speech": [(4, 18)]}),
        ({"keep": "speech", "start": 5, "end": 17.5}, {"speech": [(5, 9), (17, 17.5)]}),
        ({"remove": "music"}, {"without-music": [(6, 12), (16, 20)]}),
        ({"remove": "music", "unless": "speech"}, {"without-music": [(4, 12), (16, 20)]}),
        ({"remove": "music", "end": 17}, {"without-music": [(6, 12), (16, 17)]}),
        (
            {"remove": "music", "clips": True},
            {"without-music-001": [(6, 12)], "without-music-002": [(16, 20)]},
        ),
        (
            {"keep": ["laughter", "speech"], "clips": True},
            {"001-speech": [(4, 9)], "002-laughter": [(8, 10)], "003-speech": [(17, 18)]},
        ),
        (
            {"keep": "speech", "unless": "music", "min_duration": 0.5},
            {"speech": [(6, 9), (17, 18)]},
        ),
        (
            {"keep": "music", "unless": "speech", "min_duration": {"music": 4}, "end": 15},
            {"music": [(0, 4)]},
        ),
        (
            {"keep": "speech", "unless": "laughter", "min_duration": 3, "clips": True},
            {"001-speech": [(4, 8)]},
        ),
        (
            {"remove": "music", "clips": True, "max_segment": 4, "min_duration": 3.5},
            {"without-music-001": [(16, 20)]},
        ),
        ({"keep": ["speech", "music"], "longest": 2}, {"speech-music": [(0, 9)]}),
        ({"keep": "music", "unless": "speech", "longest": 1}, {"music": [(0, 4)]}),
        ({"keep": "speech", "lead": 5}, {"speech": [(0, 9), (12, 18)]}),
        (
            {"keep": "laughter", "unless": "speech", "lead": 3, "clips": True},
            {"001-laughter": [(6, 10)]},
        ),
        (
            {"keep": "laughter", "lead": 5, "max_segment": 4, "clips": True},
            {"001-laughter": [(6, 10)]},
        ),
        ({"remove": "music", "longest": 1}, {"without-music": [(6, 20)]}),
        ({"split_at": "laughter"}, {"01": [(0, 9)], "02": [(10, 20)]}),
    ],
)
def test_options_choose_the_pieces_and_the_names(source, out, options, expected):
    result = cut(source, out, segments=segments(*SHOW), **options)
    assert [path.name for path in result.paths] == [f"show-{name}.wav" for name in expected]
    assert source_spans(result) == list(expected.values())
    for path, spans in zip(result.paths, expected.values(), strict=True):
        assert read(path)[0].shape == (1, 8000 * sum(end - start for start, end in spans))
    assert names_in(out) == sorted(path.name for path in [*result.paths, result.map_path])


def test_the_source_may_be_bytes_and_the_range_may_start_late(source, out):
    result = cut(source.read_bytes(), out, keep="speech", start=15, segments=segments(*SHOW))
    assert result.paths == [out / "audio-speech.wav"]
    assert (read(*result.paths)[0] == read(source)[0][:, 17 * 8000 : 18 * 8000]).all()


def test_max_segment_bounds_the_clips_and_loses_nothing(source, out):
    options = {"keep": "speech", "clips": True, "max_segment": 2}
    result = cut(source, out, segments=segments(("speech", 4, 9)), **options)
    assert max(file.duration for file in result.files) <= 2
    rejoined = np.concatenate([read(path)[0] for path in result.paths], axis=1)
    assert (rejoined == read(source)[0][:, 4 * 8000 : 9 * 8000]).all()


def test_the_time_map_leads_every_sample_back_to_its_source(source, out):
    result = cut(source, out, remove="music", segments=segments(*SHOW))
    ((found,), _, _), ((original,), _, _) = read(*result.paths), read(source)
    (file,) = json.loads(result.map_path.read_text())["files"]
    assert file["pieces"] == [
        {"start": 0, "end": 6, "source_start": 6, "source_end": 12},
        {"start": 6, "end": 10, "source_start": 16, "source_end": 20},
    ]
    for sample in range(100, len(found), 997):
        back = result.files[0].source_time(sample / 8000)
        assert found[sample] == original[round(back * 8000)] or abs(sample - 48_000) <= 40


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)), max_size=8))
def test_removing_leaves_exactly_the_rest(holes):
    left = without((5, 35), union((start, start + length) for start, length in holes))
    covered = {t for start, length in holes for t in range(start, start + length)}
    assert [t for a, b in left for t in range(a, b)] == sorted(set(range(5, 35)) - covered)


def test_a_lull_is_no_song_and_bridged_music_still_splits(source, out):
    concert = [("applause", 2, 3), ("music", 3, 15), ("applause", 7, 9.5), ("applause", 14, 18)]
    result = cut(source, out, split_at="applause", segments=segments(*concert))
    assert source_spans(result) == [[(3, 7)], [(9.5, 15)]]


def test_songs_parted_by_brief_applause_come_apart(tmp_path, out):
    path = tmp_path / "concert.wav"
    path.write_bytes(wav(concert()))
    assert len(detect(path, model="tcn", label="music", min_gap=5).segments) == 1
    result = cut(path, out, split_at="applause")
    assert [spans[0] for spans in source_spans(result)] == [
        pytest.approx((start, start + 12), abs=1.3) for start in (0, 14.5, 29)
    ]


def test_removing_music_spares_the_words_over_it(tmp_path, out):
    mix = loud("music-reno_project-system", 20) / 2
    words = loud("speech-vm-opts", 5)
    mix[8 * RATE : 13 * RATE] = mix[8 * RATE : 13 * RATE] / 2 + words
    first_s, last_s = 8 + np.flatnonzero(np.abs(words) > np.abs(words).max() / 100)[[0, -1]] / RATE
    (path := tmp_path / "bed.wav").write_bytes(wav(mix))
    (spans,) = source_spans(cut(path, out, remove="music", unless="speech"))
    assert any(start <= first_s and end >= last_s for start, end in spans)
    assert sum(end - start for start, end in spans) < 10


@pytest.mark.parametrize(
    "format",
    [
        "json",
        "csv",
        "audacity",
        "rttm",
        "textgrid",
        "vtt",
        "srt",
        "labelstudio",
        "reaper",
        "fcp7xml",
    ],
)
def test_saved_segments_come_from_any_export_that_holds_them(source, tmp_path, out, format):
    path = tmp_path / f"saved{EXPORTS[Format(format)].suffix}"
    path.write_text(export(format, "show.wav", SHOW, duration=20), encoding="utf-8", newline="")
    assert source_spans(cut(source, out, keep="speech", segments=path)) == [[(4, 9), (17, 18)]]


def test_an_exception_that_the_segments_lack_is_pointed_out(source, out):
    only_music = analysis("show.wav", [("music", 0, 5)])
    result = cut(source, out, remove="music", unless="speech", segments=only_music)
    assert [warning.code for warning in result.warnings] == ["no_exception"]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ({"keep": "applause"}, "nothing_matches", "There is no applause, so nothing was written"),
        ({"remove": "applause"}, "nothing_matches", "There is no applause"),
        ({"split_at": "applause"}, "nothing_matches", "There is no applause"),
        ({"keep": "speech", "start": 19}, "nothing_matches", "There is no speech"),
        ({"remove": "music", "pad": 9}, "nothing_matches", "nothing but music"),
        ({"remove": "music", "unless": "speach"}, "invalid_option", "no label 'speach'"),
        ({"remove": "music", "unless": "Music"}, "invalid_option", "its own exception"),
        (
            {"keep": "speech", "unless": "music", "min_duration": {"speech": 4}},
            "nothing_matches",
            "no speech apart from music that is long enough",
        ),
        ({"keep": "speech", "longest": 0}, "invalid_option", "longest=0"),
        ({"keep": "speech", "copy": True, "format": "mp3"}, "invalid_option", "mp3 holds none"),
        ({"keep": "speech", "mono": True, "format": "otio"}, "invalid_option", "is a timeline"),
        ({"keep": "speech", "frame_rate": 25}, "invalid_option", "rate of a timeline"),
        ({}, "invalid_option", "exactly one of"),
        ({"keep": "speech", "remove": "music"}, "invalid_option", "exactly one of"),
        ({"keep": "speech", "format": "csv"}, "invalid_option", "format='csv'.*'flac'"),
        ({"keep": "speech", "threshold": 0.3}, "invalid_option", "saved segments replace"),
        ({"keep": "speech", "start": 5, "end": 4}, "invalid_option", "not after start=5"),
        ({"keep": "speech", "segments": 3}, "invalid_option", "segments is not valid"),
        ({"keep": "speach", "segments": None}, "invalid_option", "no label 'speach'"),
    ],
)
def test_a_refused_cut_says_why_and_leaves_nothing(source, out, options, code, message):
    with pytest.raises(EarmarkError, match=message) as refusal:
        cut(source, out, **{"segments": segments(*SHOW)} | options)
    assert refusal.value.code == code
    assert not out.parent.exists()


def test_nothing_is_replaced_without_force_and_a_source_never(source, out):
    options = {"keep": "speech", "clips": True, "segments": segments(*SHOW)}
    out.mkdir(parents=True)
    (mine := out / "show-002-speech.wav").write_bytes(b"mine")
    with pytest.raises(EarmarkError, match=r"show-002-speech\.wav exists.*--force"):
        cut(source, out, **options)
    assert (names_in(out), mine.read_bytes()) == ([mine.name], b"mine")
    assert cut(source, out, force=True, **options).paths[1].stat().st_size > 16_000

    mine.unlink()
    mine.hardlink_to(source)
    with pytest.raises(EarmarkError, match="a source"):
        cut(source, out, force=True, **options)
    assert mine.samefile(source)


def test_force_removes_an_earlier_runs_clips_but_none_that_was_edited(source, out):
    options = {"keep": "speech", "clips": True, "segments": segments(*SHOW)}
    *_, edited = cut(source, out, max_segment=2, **options).paths
    os.utime(edited, (time.time() + 60,) * 2)
    (out / "show-009-speech.wav").write_bytes(b"mine")
    result = cut(source, out, force=True, **options)
    assert [name.removeprefix("show-")[:3] for name in names_in(out)] == [
        "001",
        "002",
        "004",
        "009",
        "spe",
    ]
    assert f"{edited.name} is from an earlier run" in result.warnings[0].detail


def test_a_failure_while_the_files_move_in_brings_the_old_ones_back(source, out, monkeypatch):
    options = {"keep": "speech", "clips": True, "segments": segments(*SHOW)}
    cut(source, out, **options).paths[0].unlink()
    before = {path: path.read_bytes() for path in out.iterdir()}
    replace = os.replace

    def failing(old, new):
        if old.name == "show-002-speech.wav" and new.parent == out:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(old, new)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(EarmarkError, match=r"no room.*No space"):
        cut(source, out, force=True, pad=1, **options)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize("label", ["../../up", "/etc/x", "a\\b:c\0", "犬" * 200])
def test_a_label_cannot_lead_out_of_the_folder(source, tmp_path, out, label):
    for clips in (False, True):
        result = cut(source, out, keep=label, clips=clips, segments=segments((label, 1, 2)))
        assert [path.parent for path in result.paths] == [out]
    assert len(names_in(tmp_path)) == len(names_in(out)) == 4


def test_memory_holds_neither_the_source_nor_the_result(tmp_path, out):
    (path := tmp_path / "long.wav").write_bytes(wav(np.zeros(800 * RATE, "f4")))
    many = segments(*(("speech", 0.8 * n, 0.8 * n + 0.6) for n in range(1000)))
    tracemalloc.start()
    try:
        (new,) = cut(path, out, keep="speech", segments=many).paths
        assert tracemalloc.get_traced_memory()[1] < 0.5 * new.stat().st_size
    finally:
        tracemalloc.stop()


def test_the_command_cuts_a_folder_and_reports_each_file(tmp_path):
    files = {"a.wav": wav(programme()), "deep/a.wav": wav(programme()), "broken.mp3": b"<html>"}
    files |= {"quiet.wav": wav(np.zeros(RATE)), "notes.txt": b"x", "out/old.wav": wav(programme())}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    done = serving.earmark("cut", ".", "--keep", "speech", "--output-dir", "out", cwd=tmp_path)
    assert done.stdout.split() == ["out/a-speech.wav", "out/deep/a-speech.wav"]
    assert "quiet.wav: There is no speech, so nothing was written" in done.stderr
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "2 cut, 1 failed, 1 without a match",
    )
    assert len(names_in(tmp_path / "out")) == 5
    assert read(tmp_path / "out" / "a-speech.wav")[0].shape[1] / RATE == pytest.approx(6, abs=1)


def test_a_folders_episodes_without_music_are_copied_as_they_are(tmp_path):
    (tmp_path / "in").mkdir()
    talk = encode(programme()[: 9 * RATE], format="mp3", codec="libmp3lame")
    (tmp_path / "in" / "talk.mp3").write_bytes(talk)
    done = serving.earmark("cut", "in", "--remove", "music", "--output-dir", "out", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "out/talk-without-music.mp3\n")
    assert "There is no music, so all of it is kept" in done.stderr
    assert (tmp_path / done.stdout.strip()).read_bytes() == talk


def test_finding_nothing_names_the_track_that_was_not_heard(tmp_path, out):
    content = encode(np.zeros(9 * RATE), programme()[: 9 * RATE], format="matroska", codec="flac")
    with pytest.raises(EarmarkError, match=r"There is no speech.*track 1.*--track all"):
        cut(content, out, keep="speech")
    assert cut(content, out, keep="speech", track="all").files[0].duration == pytest.approx(
        6, abs=1
    )


def test_one_recordings_segments_are_not_applied_to_others(source, programme_file, tmp_path, out):
    (saved := tmp_path / "show.csv").write_text(export("csv", "show.wav", SHOW))
    flags = ["--keep", "speech", "--from", saved, "--output-dir", out]
    done = serving.earmark("cut", source, programme_file, *flags)
    assert (done.returncode, "segments of 'show.wav' only" in done.stderr) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("sign", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_command_leaves_no_file(tmp_path, out, sign):
    (path := tmp_path / "long.flac").write_bytes(long_silence(0.5))
    (labels := tmp_path / "long.txt").write_text(label_track(("speech", 0, 10_000)))
    flags = ["--keep", "speech", "--from", labels, "--format", "opus", "--output-dir", out]
    with subprocess.Popen(
        [sys.executable, "-m", "earmark", "cut", path, *flags],
        # A shell's background jobs inherit an order to ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        serving.eventually(lambda: list(out.glob(".*/*/*.opus")))
        command.send_signal(getattr(signal, sign))
    assert command.returncode == 130
    assert not out.parent.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits")
@pytest.mark.parametrize("format", ["wav", "flac", "mka"])
def test_a_disk_that_fills_is_not_blamed_on_the_recording(source, tmp_path, out, format):
    (labels := tmp_path / "show.txt").write_text(label_track(*SHOW))
    command = f"ulimit -f 64; {sys.executable} -m earmark cut {source} --keep music --from {labels}"
    done = subprocess.run(
        f"{command} --format {format} --output-dir {out}",
        shell=True,
        capture_output=True,
        text=True,
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "no room for the new files (File too large)" in line) == (2, True)
    assert not out.parent.exists()
