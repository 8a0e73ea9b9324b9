"""What detectors are known to get wrong. No sound here comes from the trainer's generators."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, lfilter, sawtooth, sosfilt

import earmark
from support.media import RATE, clip

TIMES = np.arange(6 * RATE) / RATE


def noise(length, level=1.0):
    return np.random.default_rng(0).normal(0, level, length)


def band(samples, low_hz, high_hz):
    return sosfilt(butter(6, (low_hz, high_hz), "band", fs=RATE, output="sos"), samples)


def recording(*placed, seconds):
    """Each (start, samples, level in dBFS) over a floor of -70 dBFS."""
    mixed = noise(seconds * RATE, 10 ** (-70 / 20))
    for start_s, samples, level_db in placed:
        mixed[start_s * RATE :][: len(samples)] += samples / samples.std() * 10 ** (level_db / 20)
    return mixed.astype("f4")


def detected(samples, model="tcn"):
    return earmark.detect(samples, sample_rate=RATE, model=model).segments


def seconds_of(segments, label):
    return sum(segment.end - segment.start for segment in segments if segment.label == label)


def syllable(name):
    """The loudest quarter of a second of a prompt."""
    samples, length = clip(name), RATE // 4
    energy = np.cumsum(samples.astype(float) ** 2)
    start = (energy[length:] - energy[:-length]).argmax()
    return samples[start:][:length] * np.hanning(length) ** 0.3


def whisper(samples):
    """Noise through the linear prediction of every 30 ms."""
    window, breath = np.hanning(480), noise(len(samples))
    whispered = np.zeros(len(samples))
    for start in range(0, len(samples) - 480, 240):
        frame = samples[start:][:480] * window
        likeness = np.correlate(frame, frame, "full")[479:][:17]
        likeness[0] = likeness[0] * 1.0001 + 1e-9
        mouth = np.r_[1, -solve_toeplitz(likeness[:-1], likeness[1:])]
        part = lfilter([1], mouth, breath[start:][:480])
        whispered[start:][:480] += part / part.std() * frame.std() * window
    return whispered


def test_lone_syllables_are_found_each_in_its_place():
    names = ("speech-vm-opts", "speech-demo-thanks", "speech-conf-invalid")
    words = [(2 + 3 * index, syllable(name), -22) for index, name in enumerate(names)]
    segments = detected(recording(*words, seconds=11))
    assert {segment.label for segment in segments} == {"speech"}
    assert [segment.start for segment in segments] == pytest.approx([2, 5, 8], abs=0.35)


def test_a_file_that_is_one_word_is_speech():
    word = clip("speech-demo-thanks")[: RATE // 2]
    assert seconds_of(detected(word), "speech") > 0.17


@pytest.mark.parametrize(
    ("change", "level_db"),
    [(lambda voice: band(voice, 500, 2800), -22), (whisper, -45)],
    ids=["narrow", "whispered"],
)
def test_a_thin_voice_is_speech(change, level_db):
    voice = change(clip("speech-vm-opts")[: 5 * RATE])
    segments = detected(recording((2, voice, level_db), seconds=9))
    assert {segment.label for segment in segments} == {"speech"}
    assert 3.5 < seconds_of(segments, "speech") < 6


def test_a_faint_distorted_caller_is_heard_after_a_voice_in_the_room():
    caller = band(clip("speech-conf-invalid")[: 3 * RATE], 500, 2800)
    host = (1, clip("speech-vm-opts")[: 3 * RATE], -20)
    segments = detected(recording(host, (6, np.tanh(2 * caller / caller.std()), -34), seconds=10))
    assert seconds_of([segment for segment in segments if segment.start > 5], "speech") > 2.2


def horn():
    tones = sum(sawtooth(2 * np.pi * hz * TIMES) for hz in (415, 505))
    return band(tones, 300, 4000) * (TIMES % 2 < 1.4)


def siren():
    return np.tanh(2 * np.sin(2 * np.pi * np.cumsum(1000 + 400 * np.sin(2 * TIMES)) / RATE))


def rain():
    drops = np.random.default_rng(1).standard_t(2.5, len(TIMES))
    return band(drops, 400, 7000)


@pytest.mark.parametrize("sound", [horn, siren, rain])
def test_the_sounds_of_a_street_are_no_events(sound):
    traffic = lfilter([1], [1, -0.95], noise(8 * RATE))
    assert detected(recording((0, traffic, -42), (1, sound(), -22), seconds=8)) == []


@pytest.mark.parametrize("model", ["tcn", "svm", "hybrid", "gmm"])
@pytest.mark.parametrize(("pitches_hz", "on_s"), [((350, 440), 6), ((440, 480), 2), ((425,), 1)])
def test_telephone_tones_are_no_events(model, pitches_hz, on_s):
    tones = sum(np.sin(2 * np.pi * hz * TIMES) for hz in pitches_hz) * (on_s > TIMES % 4)
    assert detected(recording((0, tones, -20), seconds=6), model) == []
