"""The recipes of docs/cutting.md, run as they are printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest

from support.cuts import concert, loud, read
from support.media import RATE, ROOT, encode, programme
from support.videos import frames_in

PAGE = (ROOT / "docs" / "cutting.md").read_text(encoding="utf-8")


def follow(heading, folder, server_url=""):
    """Run the first command under a heading, and return the files that its text promises."""
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    command = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", command.replace("http://127.0.0.1:8000", server_url)],
        cwd=folder,
        env=os.environ | {"PATH": path, "no_proxy": "*"},
        check=True,
    )
    return [folder / name for name in re.findall(r"`(\w+/[\w.-]+)`", section)]


def seconds_of(path):
    samples, rate, _ = read(path)
    return samples.shape[1] / rate


def test_the_podcast_loses_its_music_by_command_and_over_http(tmp_path, server):
    (tmp_path / "episode.mp3").write_bytes(encode(programme(), format="mp3", codec="libmp3lame"))
    (clean,) = follow("A podcast without its music", tmp_path)
    assert seconds_of(clean) == pytest.approx(12, abs=2)
    follow("Over HTTP", tmp_path, server.url)
    assert (tmp_path / clean.name).read_bytes() == clean.read_bytes()


def test_the_concert_becomes_songs(tmp_path):
    (tmp_path / "concert.flac").write_bytes(encode(concert(), format="flac", codec="flac"))
    songs = follow("A concert as one file per song", tmp_path)
    assert [seconds_of(song) for song in songs] == pytest.approx([12, 12], abs=2.5)


def test_the_video_loses_its_pauses(tmp_path):
    (tmp_path / "talk.mov").write_bytes(encode(programme(), format="mov", codec="aac", video=True))
    (short,) = follow("A video without its pauses", tmp_path)
    assert seconds_of(short) == pytest.approx(6.4, abs=1)
    assert frames_in(short)


def test_the_laughs_become_a_timeline(tmp_path):
    laughs = np.concatenate([loud(f"laughter-scratch-male{n}", 1.5) for n in (1, 2, 3)])
    sound = np.concatenate([programme()[: 10 * RATE], laughs, programme()[: 2 * RATE]])
    (tmp_path / "show.mov").write_bytes(encode(sound, format="mov", codec="aac", video=True))
    (path,) = follow("The best laughs on an editor's timeline", tmp_path)
    timeline = otio.adapters.read_from_file(str(path), "fcp_xml")
    (clip,) = timeline.video_tracks()[0]
    assert 1 < clip.source_range.start_time.to_seconds() < 6
    assert clip.source_range.duration.to_seconds() > 8


def test_the_folder_becomes_a_dataset(tmp_path):
    (tmp_path / "recordings").mkdir()
    episode = encode(programme(), format="mp3", codec="libmp3lame")
    (tmp_path / "recordings" / "a.mp3").write_bytes(episode)
    (manifest,) = follow("A folder as training pieces of clean speech", tmp_path)
    row = json.loads(manifest.read_text())
    assert (row["source_offset"], row["duration"]) == pytest.approx((2, 6), abs=1)
    assert seconds_of(manifest.parent / row["audio_filepath"]) == row["duration"]
