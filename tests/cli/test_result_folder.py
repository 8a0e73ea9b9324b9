"""`earmark detect --output-dir` over what is already there."""

import shutil

import pytest

from support.media import RATE, programme, wav
from support.serving import earmark


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("talk", "other"):
        (tmp_path / "in" / f"{name}.wav").write_bytes(wav(programme()[: 9 * RATE]))
    common = ["detect", tmp_path / "in", "--output-dir", tmp_path / "out", "--model", "tcn"]
    return lambda *flags: earmark(*common, "--jobs", 1, *flags)


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def set_aside(folder):
    return {path.name: path.read_text() for path in folder.glob(".earmark/older-*/*")}


def test_a_rerun_replaces_its_own_results_and_leaves_a_corrected_one(run, tmp_path):
    talk, other = (tmp_path / "out" / name for name in ("talk.txt", "other.txt"))
    run("--format", "audacity")
    first = other.read_text()
    talk.write_text(corrected := first.replace("speech", "music"))
    ended = run("--format", "audacity", "--pad", 1)
    assert (ended.returncode, talk.read_text()) == (1, corrected)
    assert "talk.txt has been edited" in ended.stderr
    assert other.read_text() != first
    assert run("--format", "audacity", "--force").returncode == 0
    assert (talk.read_text(), set_aside(tmp_path / "out")) == (first, {"talk.txt": corrected})


def test_a_users_own_files_of_the_same_name_stay(run, tmp_path):
    own = {"talk.txt": "Good evening, and welcome.", "other.txt": "1.5\t4.25\tspeech\n"}
    (tmp_path / "out").mkdir()
    for name, text in own.items():
        (tmp_path / "out" / name).write_text(text)
    assert "0 analysed, 2 failed" in run("--format", "audacity").stderr
    assert {name: (tmp_path / "out" / name).read_text() for name in own} == own


def test_no_earlier_result_passes_for_a_new_one(run, tmp_path):
    run()
    (tmp_path / "in" / "other.wav").write_bytes(b"damaged")
    shutil.copy(tmp_path / "in" / "talk.wav", tmp_path / "in" / "talk.flac")
    assert run().returncode == 1
    assert visible(tmp_path / "out") == ["talk.flac.json", "talk.wav.json"]
    assert set(set_aside(tmp_path / "out")) == {"other.json", "talk.json"}


def test_long_names_linked_folders_and_a_folder_in_the_way_stop_nothing(run, tmp_path):
    for ending in "ab":
        shutil.copy(tmp_path / "in" / "talk.wav", tmp_path / "in" / f"{'é' * 125}{ending}.wav")
    (tmp_path / "elsewhere").mkdir()
    shutil.copy(tmp_path / "in" / "talk.wav", tmp_path / "elsewhere")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    (tmp_path / "out" / "other.json").mkdir(parents=True)
    assert "4 analysed, 1 failed" in run().stderr
    assert len(list((tmp_path / "out").glob("éé*.json"))) == 2
    assert (tmp_path / "out" / "linked" / "talk.json").is_file()


def test_a_plot_replaces_a_plot_and_no_other_picture(programme_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(programme_file, "song.wav")
    earmark("detect", programme_file, "--plot")
    (tmp_path / "song.png").write_bytes(b"the cover")
    assert "1 analysed, 1 failed" in earmark("detect", programme_file, "song.wav", "--plot").stderr
    assert (tmp_path / "song.png").read_bytes() == b"the cover"
