"""A file on disk, which FFmpeg decodes by itself, gives what the way packet by packet gives."""

import gc
import gzip
import os
from functools import cache

import numpy as np
import psutil
import pytest

from earmark.audio.file_source import FileSource
from earmark.audio.track import Track
from earmark.errors import UnreadableFileError
from earmark.options import Options
from support.media import RATE, decode, encode, tone

MP3, FLAC, AAC = ("mp3", "libmp3lame"), ("flac", "flac"), ("mp4", "aac")


def glide(seconds, rate):
    """No two moments sound alike, so a slip of one sample shows."""
    times = np.arange(seconds * rate) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 10 * times) * times)).astype("f4")


@cache
def recording(kind, seconds=62, rate=24_000, channels=2, **more):
    sound = np.tile(glide(seconds, rate), (channels, 1))
    return encode(sound, format=kind[0], codec=kind[1], rate=rate, **more)


def damaged(content, share):
    at = round(share * len(content))
    return content[:at] + np.random.default_rng(0).bytes(9000) + content[at + 9000 :]


@pytest.fixture
def from_disk(tmp_path, monkeypatch):
    """The samples, the warnings, and whether any packet went through Python."""

    def read(content, *, ahead=False, **options):
        (path := tmp_path / "file").write_bytes(content)
        asked, items = [], Track.items
        with monkeypatch.context() as patch, path.open("rb") as file:
            patch.setattr(Track, "items", lambda track: asked.append(track) or items(track))
            source = FileSource(file, Options(**options), ahead=ahead)
            samples = np.concatenate(list(source.blocks()))
        return samples, source.notices(), bool(asked)

    return read


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("kind", [MP3, FLAC, AAC])
def test_an_ordinary_file_gives_the_same_bits_without_python(from_disk, kind, ahead):
    samples, notices, by_packet = from_disk(recording(kind), ahead=ahead)
    np.testing.assert_array_equal(samples, decode(recording(kind))[0])
    assert (notices, by_packet) == ([], False)


def test_the_chosen_track_of_a_video_is_the_one_that_is_heard(from_disk):
    content = encode(tone(61, 440), tone(61, 900), format="mp4", codec="aac", video=True)
    samples, _, by_packet = from_disk(content, track=1, end=50)
    np.testing.assert_array_equal(samples, decode(content, track=1, end=50)[0])
    assert not by_packet


IRREGULAR = {
    "damaged MP3": lambda: damaged(recording(MP3), 0.7),
    "damaged FLAC": lambda: damaged(recording(FLAC), 0.7),
    "damaged AAC": lambda: damaged(recording(AAC), 0.7),
    "damaged start": lambda: damaged(recording(AAC), 0.01),
    "cut short": lambda: recording(FLAC)[:-200_000],
    "joined": lambda: recording(MP3) + recording(MP3, 9),
    "another rate": lambda: recording(MP3) + recording(MP3, 9, 32_000),
    "other channels": lambda: recording(MP3) + recording(MP3, 9, channels=1),
    "gap": lambda: recording(AAC, retime=lambda t: t + 2 * (t > 35)),
    "gap at the end": lambda: recording(AAC, retime=lambda t: t + 2 * (t > 60)),
    "late start": lambda: recording(AAC, retime=lambda t: t + 2, video=True),
}


@pytest.mark.parametrize("name", IRREGULAR)
def test_what_is_irregular_is_repaired_and_reported_alike(from_disk, name):
    content = IRREGULAR[name]()
    expected, _, source = decode(content)
    samples, notices, by_packet = from_disk(content)
    assert by_packet
    assert notices == source.notices()
    np.testing.assert_array_equal(samples, expected)
    np.testing.assert_array_equal(from_disk(content, ahead=True)[0], samples)


def test_a_read_that_fails_is_not_taken_for_the_end(tmp_path):
    (path := tmp_path / "file").write_bytes(recording(FLAC))
    with path.open("rb") as file, (tmp_path / "other").open("wb") as unreadable:
        blocks = FileSource(file).blocks()
        next(blocks)
        for own in psutil.Process().open_files():
            if own.path == str(path):
                os.dup2(unreadable.fileno(), own.fd)
        with pytest.raises(UnreadableFileError, match="Reading the file failed"):
            list(blocks)


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize(("share", "options"), [(1, {}), (0.7, {}), (1, {"end": 5})])
def test_the_file_is_let_go_at_once(from_disk, tmp_path, share, options, ahead):
    gc.disable()
    try:
        content = recording(AAC) if share == 1 else damaged(recording(AAC), share)
        from_disk(content, ahead=ahead, **options)
        assert not [own for own in psutil.Process().open_files() if str(tmp_path) in own.path]
    finally:
        gc.enable()


def test_a_wrapper_is_read_through_and_not_by_its_descriptor(tmp_path):
    (path := tmp_path / "file.gz").write_bytes(gzip.compress(recording(MP3), 0))
    with gzip.open(path) as file:
        assert sum(map(len, FileSource(file).blocks())) == 62 * RATE
