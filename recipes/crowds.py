"""Generated audiences that clap, laugh and cheer. Open recordings of them hardly exist.

An audience is a few people near the microphone and many far from it, in one hall. Voices and
claps are made once and reused at other speeds, since a crowd takes hundreds of them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.signal import istft, lfilter, stft

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE, to_samples
from earmark_training.scenes.acoustics import CURVE_HZ, filtered, high_pass, low_pass, tone_curve
from earmark_training.scenes.signals import between, wander
from earmark_training.scenes.sound import gain, loudness
from recipes.laughs import flowing_laugh
from recipes.singers import cry

Sounder = Callable[[Generator], Floats]

_CLAP_SAMPLES, _ECHO_SAMPLES = 256, 512


def applause(rng: Generator) -> Floats:
    length = to_samples(rng.uniform(3, 8))
    people = int(rng.integers(1, 5) if rng.random() < 0.08 else between(rng, 10, 300))
    spread_db = rng.uniform(2, 7)
    tempo_hz = rng.uniform(3, 5)
    rise_s, leaving = rng.uniform(0.05, 0.9), rng.uniform(0.55, 1.3)
    in_step = rng.random() < 0.04
    hands, mix = _claps(), np.zeros(length + _CLAP_SAMPLES, np.float32)
    slots = sliding_window_view(mix, _CLAP_SAMPLES, writeable=True)
    for person in range(people):
        period_s = 1.5 / tempo_hz if in_step else np.exp(rng.normal(0, 0.2)) / tempo_hz
        if in_step:
            times = period_s * np.arange(60) + np.abs(rng.normal(0.04, 0.025, 60))
        else:
            times = np.cumsum(period_s * np.exp(rng.normal(0, 0.07, 60))) - period_s * 0.7
            times += rng.exponential(rise_s / 2) + period_s * rng.random() if person else 0
        end = length * (min(1, rng.uniform(leaving, leaving + 0.45)) if person else 1)
        starts = (times * SAMPLE_RATE).astype(int)
        starts = starts[starts < end]
        levels = np.exp(rng.normal(0, 0.3, len(starts))) * np.minimum(1, 0.4 + (end - starts) / 2e4)
        levels *= gain(min(rng.normal(0, spread_db), 2 * spread_db))
        claps = hands[rng.integers(len(hands)), rng.integers(hands.shape[1], size=len(starts))]
        slots[starts] += claps * levels[:, None].astype(np.float32)
    mix = mix[:length] / np.float32(loudness(mix))
    if people > 10 and rng.random() < 0.3:
        mix += _calls(rng, length, int(rng.integers(1, 8))) * gain(-rng.uniform(3, 16))
    return _in_hall(rng, mix, wet_db=rng.uniform(-10, 5), cutoff_hz=between(rng, 2500, 12000))


def audience_laugh(rng: Generator) -> Floats:
    seconds = rng.uniform(2.5, 6)
    length = to_samples(seconds)
    people = int(between(rng, 5, 100))
    spread_db = rng.uniform(4, 10)
    rise_s = rng.uniform(0.08, 0.4)
    fading_db = rng.uniform(4, 22)
    mix = np.zeros(length, np.float32)
    for _ in range(people):
        laughed = _reused(rng, _laugher, 300)[: int(length * rng.uniform(0.4, 1.1))]
        laughed[-3000:] *= np.linspace(1, 0, 3000, dtype=np.float32)
        start = to_samples(min(rng.gamma(2, rise_s / 2), seconds / 2))
        _add(mix, laughed, start, gain(rng.normal(0, spread_db)))
    mix *= 10 ** (-fading_db / 20 * np.linspace(0, 1, length, dtype=np.float32) ** 2)
    return _in_hall(rng, mix, wet_db=rng.uniform(-14, 2), cutoff_hz=between(rng, 2000, 9000))


def cheering(rng: Generator) -> Floats:
    length = to_samples(rng.uniform(3, 7))
    mix = _calls(rng, length, int(between(rng, 50, 500)))
    roar = rng.standard_normal(length, np.float32)
    roar = filtered(roar, high_pass(rng.uniform(600, 1000), order=3) + low_pass(1800, order=2))
    swell = np.interp(np.linspace(0, 1, length), [0, 0.1, 0.6, 1], [0, 1, 1, 0.3]).astype("f4")
    mix += roar * swell * (gain(-rng.uniform(6, 26)) / loudness(roar))
    return _in_hall(rng, mix, wet_db=rng.uniform(-10, 3), cutoff_hz=between(rng, 2500, 9000))


def _calls(rng: Generator, length: int, count: int) -> Floats:
    """Shouts, whoops and whistles, at unit loudness."""
    mix, whistling = np.zeros(length, np.float32), rng.uniform(0, 0.08)
    for _ in range(count):
        call = _reused(rng, _whistle, 40) if rng.random() < whistling else _reused(rng, _shout, 250)
        _add(mix, call, int(0.85 * length * rng.random() ** 1.4), gain(rng.normal(0, 5)))
    return mix / np.float32(loudness(mix))


def _laugher(rng: Generator) -> Floats:
    return flowing_laugh(rng, rng.uniform(3, 5.5))


def _shout(rng: Generator) -> Floats:
    pitch_hz, vowel = between(rng, 260, 1400), int(rng.integers(5))
    return cry(rng, rng.uniform(0.4, 1.6), pitch_hz=pitch_hz, vowel=vowel, strain=rng.random())


def _whistle(rng: Generator) -> Floats:
    length = to_samples(rng.uniform(0.4, 1.4))
    progress = np.linspace(0, 1, length)
    bends = np.r_[-0.4, rng.normal(0, 0.07, 3), rng.uniform(-0.5, 0.1)]
    pitch = np.interp(progress, [0, 0.15, 0.5, 0.8, 1], bends)
    pitch_hz = rng.uniform(1800, 3200) * np.exp(pitch + 0.008 * wander(rng, length, per_second=60))
    tone = np.sin(2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE)
    return np.asarray(tone * np.interp(progress, [0, 0.15, 0.8, 1], [0, 1.5, 1.5, 0]), np.float32)


@cache
def _banked(sounder: Sounder, index: int, speed: int) -> Floats:
    if not speed:
        return sounder(np.random.default_rng(index))
    samples = _banked(sounder, index, 0)
    positions = np.arange(0, len(samples) - 1, 1.07**speed)
    return np.asarray(np.interp(positions, np.arange(len(samples)), samples), np.float32)


def _reused(rng: Generator, sounder: Sounder, bank_size: int) -> Floats:
    return _banked(sounder, int(rng.integers(bank_size)), int(rng.integers(-1, 2))).copy()


def _add(mix: Floats, sound: Floats, start: int, level: float) -> None:
    sound = sound[: len(mix) - start]
    mix[start : start + len(sound)] += sound * np.float32(level)


@cache
def _claps() -> Floats:
    """As (people, claps, samples). Cupped hands ring low, and flat ones crack high."""
    rng, people, each = np.random.default_rng(0), 400, 16
    times = np.arange(_CLAP_SAMPLES) / SAMPLE_RATE
    decay_s = np.exp(rng.uniform(np.log(0.0008), np.log(0.004), (people, 1, 1)))
    envelope = np.exp(-times / decay_s) + 0.04 * np.exp(-times / 0.01)
    spectra = np.fft.rfft(rng.standard_normal((people, each, _CLAP_SAMPLES)) * envelope)
    hz = CURVE_HZ[::4]
    centre = np.exp(rng.normal(np.log(1450), 0.38, (people, 1, 1)))
    centre = centre * np.exp(rng.normal(0, 0.07, (people, each, 1)))
    ring = 1 / (1 + 1j * rng.uniform(2, 7, (people, 1, 1)) * (hz / centre - centre / hz))
    crack = rng.uniform(0.04, 0.22, (people, 1, 1)) * 1j * hz / (400 + 1j * hz)
    claps = np.fft.irfft(spectra * (ring + crack))
    return np.asarray(claps / np.linalg.norm(claps, axis=2, keepdims=True), np.float32)


def _in_hall(rng: Generator, dry: Floats, *, wet_db: float, cutoff_hz: float) -> Floats:
    """The echo is noise that follows the sound, since one response would colour all seats alike."""
    decay_s = between(rng, 0.4, 2)
    power = np.abs(stft(dry, nperseg=_ECHO_SAMPLES)[2]) ** 2
    hz = np.linspace(0, SAMPLE_RATE / 2, len(power))
    memory = 10 ** (-3 * _ECHO_SAMPLES / SAMPLE_RATE / decay_s * (1 + hz / 8000))
    echo = np.zeros_like(power)
    for frame in range(1, power.shape[1]):
        echo[:, frame] = memory * echo[:, frame - 1] + (1 - memory) * power[:, frame - 1]
    noise = stft(rng.standard_normal(len(dry), np.float32), nperseg=_ECHO_SAMPLES)[2]
    wet = istft(noise * np.sqrt(echo))[1][: len(dry)]
    mix = dry / loudness(dry) + wet * (gain(wet_db) / loudness(wet))
    rumble = lfilter([0.2], [1, -0.98], rng.standard_normal(len(dry)))
    mix += rumble * gain(-rng.uniform(20, 50))
    curve = tone_curve(rng, depth_db=2) + low_pass(cutoff_hz, order=1)
    heard = filtered(mix.astype(np.float32), curve)
    heard[-2000:] *= np.linspace(1, 0, 2000, dtype=np.float32)
    return heard
