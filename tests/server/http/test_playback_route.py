import io

import numpy as np
import pytest
import soundfile

from support.media import RATE, encode, flac, long_silence, resampled, tone, wav
from support.serving import assert_problem

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 6 * 44_100)).astype("f4")


def playback(server, content, **stretch):
    return server.http.post("/v1/playback", content=content, params=stretch)


def sound(response):
    assert response.headers["content-type"] == "audio/wav", response.text
    return soundfile.read(io.BytesIO(response.content), dtype="float32")


def test_a_stretch_of_a_lossless_file_keeps_its_very_samples(server):
    content = encode(NOISE, format="ipod", codec="alac", rate=44_100)
    samples, rate = sound(playback(server, content, start=2.5, end=4))
    assert rate == 44_100
    np.testing.assert_allclose(samples.T, NOISE[:, 110_250:176_400], atol=1e-4)


@pytest.mark.parametrize(("rate", "late_s"), [(192_000, 0), (RATE, 2)])
def test_sound_lies_where_the_analysis_puts_it(server, rate, late_s):
    samples = resampled(np.concatenate([np.zeros(3 * RATE, "f4"), tone(2)]), rate)
    content = encode(
        samples, format="matroska", codec="flac", rate=rate, video=True, retime=lambda s: s + late_s
    )
    samples, rate = sound(playback(server, content, start=1, end=60))
    assert rate == RATE
    assert np.argmax(np.abs(samples) > 0.1) / rate == pytest.approx(2 + late_s, abs=0.005)
    assert len(samples) / rate == pytest.approx(4 + late_s, abs=0.005)


def test_a_long_stretch_comes_as_the_models_hear_it(server):
    samples, rate = sound(playback(server, long_silence(0.3), start=100, end=1001))
    assert (rate, samples.shape) == (RATE, (901 * RATE,))


@pytest.mark.parametrize(
    ("content", "stretch", "problem"),
    [
        (b"<html>", {"end": 1}, (415, "not_audio", "not an audio")),
        (wav(tone(1)), {"start": 5, "end": 6}, (422, "invalid_option", "earlier start")),
        (flac(tone(1)), {"start": 2, "end": 1}, (422, "invalid_option", "end after the start")),
        (b"x", {"end": 10_801}, (422, "invalid_option", "at most 10800 s")),
        (b"x", {"start": 90_000, "end": 90_001}, (413, "too_long", "86400 s")),
    ],
    ids=["not audio", "past the end", "reversed", "too long", "too late"],
)
def test_what_cannot_be_played_is_refused_with_its_cause(server, content, stretch, problem):
    assert_problem(playback(server, content, **stretch), *problem)
