"""Decoding on a second core changes nothing but the time."""

import errno
import io
import threading
from contextlib import closing

import numpy as np
import pytest

from earmark.audio.file_source import FileSource
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.errors import TooLongError, UnreadableFileError
from earmark.options import Options
from support.media import RATE, encode, programme, resampled, tone, wav

ANALYSER = Analyser(load_bundle())


def findings(content, options, *, ahead):
    source = FileSource(io.BytesIO(content), options, ahead=ahead)
    found = ANALYSER.analyse(source, name="x", options=options)
    return found.model_dump(exclude={"timing": True, "results": {"__all__": {"timing"}}})


def decoders():
    return [thread for thread in threading.enumerate() if thread.name.startswith("decoder")]


@pytest.fixture(scope="module")
def faulty():
    """A minute, with a gap at 31 s and an inverted channel from 42 s."""
    left = resampled(np.tile(programme(), 3), 32_000)
    right = np.where(np.arange(len(left)) < 40 * 32_000, left, -left)
    return encode(
        np.stack([left, right]),
        format="mpegts",
        codec="mp2",
        rate=32_000,
        retime=lambda t: t + 2 * (t > 31),
    )


@pytest.mark.parametrize(
    ("span", "codes"),
    [
        ({}, ["timestamp_gap", "inverted_channel"]),
        ({"start": 13, "end": 36}, ["timestamp_gap"]),
        ({"end": 29}, []),
    ],
)
def test_scores_segments_and_warnings_are_those_of_one_core(faulty, span, codes):
    options = Options(scores=True, peaks=True, **span)
    found = findings(faulty, options, ahead=True)
    assert found == findings(faulty, options, ahead=False)
    assert [warning["code"] for warning in found["warnings"]] == codes


def test_a_repair_is_timed_where_it_was_made():
    samples = tone(30)
    samples[round(21.3 * RATE)] = np.nan
    content = encode(samples, format="wav", codec="pcm_f32le")
    (warning,) = findings(content, Options(model=["tcn"], start=15), ahead=True)["warnings"]
    assert "near 21.3 s" in warning["detail"]


def test_a_read_that_fails_on_the_thread_is_the_readers_error():
    class Failing(io.BytesIO):
        def read(self, size):
            if decoders() and self.tell() > 1_000_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with pytest.raises(UnreadableFileError, match="Input/output error"):
        list(FileSource(Failing(wav(tone(100))), ahead=True).blocks())


def test_the_thread_ends_with_its_reader():
    content = wav(tone(200))
    with closing(FileSource(io.BytesIO(content), ahead=True).blocks()) as blocks:
        next(blocks)
        assert len(decoders()) == 1
    assert not decoders()
    with pytest.raises(TooLongError):
        list(FileSource(io.BytesIO(content), ahead=True, max_duration_s=199.9).blocks())
    assert not decoders()
