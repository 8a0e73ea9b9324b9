"""Generated horns, sirens, bells and beeps: they have a pitch, and yet they are not music."""

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE, to_samples
from earmark_training.scenes.acoustics import CURVE_HZ, filtered, low_pass, tone_curve
from earmark_training.scenes.signals import between, periodic, wander
from earmark_training.scenes.sound import Sound, gain

# Hum, prime, tierce, quint, nominal and those above, against the prime.
_BELL_PARTIALS = np.array([0.5, 1, 1.19, 1.5, 2, 2.5, 2.66, 3, 4.15, 5.4, 6.8, 8.2])
_MAJOR = (0, 2, 4, 5, 7, 9, 11, 12)


def horn(rng: Generator) -> Floats:
    """A car, a lorry, a train or a ship: up to five fixed pitches, in blasts of any length."""
    lowest_hz = between(rng, 280, 560) if rng.random() < 0.8 else between(rng, 80, 900)
    pitches_hz = lowest_hz * np.cumprod([1, *rng.uniform(1.1, 1.33, rng.choice([0, 1, 1, 2, 4]))])
    blasts = [between(rng, 0.1, 5) for _ in range(rng.integers(1, 5))]
    gate = np.concatenate([part for s in blasts for part in (_blast(rng, s), _pause(rng))])
    doppler = rng.choice([0, 0.05])
    passing = 1 - doppler * np.tanh(np.linspace(rng.uniform(-5, 5), rng.uniform(-5, 5), len(gate)))
    # The diaphragm is flat until it swings fully.
    bend = passing * (1 - rng.uniform(0, 0.06) * (1 - gate))
    samples = np.zeros(len(gate), np.float32)
    for pitch_hz in pitches_hz:
        drift = 1 + rng.uniform(0, 0.004) * wander(rng, len(gate), per_second=between(rng, 2, 60))
        tone = periodic(rng, pitch_hz * bend * drift, harmonics=40, slope_db=rng.uniform(0, 6))
        samples += tone * gain(-rng.uniform(0, 8))
    samples = np.tanh(samples * gate * between(rng, 0.05, 1))
    ring = rng.uniform(0, 15) / (1 + ((CURVE_HZ - rng.uniform(1800, 3600)) / 500) ** 2)
    return _outdoors(filtered(samples, ring), rng)


def siren(rng: Generator) -> Floats:
    """A wail, a yelp, two alternating tones or a car alarm, at times from two vehicles."""
    length = to_samples(rng.uniform(4, 9))
    samples = np.zeros(length, np.float32)
    for _ in range(rng.choice([1, 1, 2])):
        shape = rng.choice(["wail", "yelp", "two-tone", "saw"], p=[0.45, 0.25, 0.15, 0.15])
        period_s = between(rng, 2.5, 12) if shape == "wail" else between(rng, 0.12, 1.6)
        phase = (np.arange(length) / SAMPLE_RATE / period_s + rng.random()) % 1
        height = np.interp(phase, [0, rng.uniform(0.25, 0.6), 1], [0, 1, 0]) ** rng.uniform(0.4, 1)
        ratio = rng.uniform(1.5, 2.6)
        if shape == "two-tone":
            height, ratio = phase.round(), rng.uniform(1.15, 1.4)
        elif shape == "saw":
            height = phase
        pitch_hz = between(rng, 380, 1000) * (1 + (ratio - 1) * height)
        tone = periodic(rng, pitch_hz, harmonics=12, slope_db=rng.uniform(4, 16))
        samples += tone * np.exp(rng.uniform(0, 0.5) * wander(rng, length, per_second=3))
    return _outdoors(samples, rng)


def beeps(rng: Generator) -> Floats:
    """A reversing lorry, a clock or an oven: one pitch, in even bursts."""
    length = to_samples(rng.uniform(2, 8))
    pitch_hz = np.full(length, between(rng, 500, 4200))
    tone = periodic(rng, pitch_hz, harmonics=int(rng.integers(1, 9)))
    beat, burst = to_samples(between(rng, 0.1, 1.2)), rng.integers(1, 6)
    place = np.arange(length)
    gate = (place % beat < beat * rng.uniform(0.3, 0.7)) & (place // beat % (burst + 2) < burst)
    return _outdoors(tone * gate, rng)


def bells(rng: Generator) -> Floats:
    """A tower: one bell that tolls, a few that swing each at its own pace, or a peal of changes."""
    length, count = to_samples(rng.uniform(4, 9)), int(rng.choice([1, 1, 2, 3, 6, 8]))
    lowest_hz, beat_s = between(rng, 130, 700), rng.uniform(0.18, 0.33)
    samples = np.zeros(length)
    for order in range(count):
        if count > 3:
            semitones = float(_MAJOR[count - 1 - order])
            strikes_s = np.arange(order * beat_s, 9, (count + 0.5) * beat_s)
            strikes_s += beat_s * rng.choice([-1, 0, 0, 1], len(strikes_s))
        else:
            semitones = order * rng.uniform(1.5, 4)
            strikes_s = np.arange(rng.uniform(0, 0.6), 9, between(rng, 0.6, 3))
        strikes = np.zeros(length)
        places = (np.abs(rng.normal(strikes_s, 0.02)) * SAMPLE_RATE).astype(int)
        places = places[places < length]
        strikes[places] = rng.uniform(0.5, 1, len(places))
        samples += fftconvolve(strikes, _stroke(rng, lowest_hz * 2 ** (semitones / 12)))[:length]
    return _outdoors(samples.astype(np.float32), rng)


def _stroke(rng: Generator, prime_hz: float) -> Floats:
    """Each partial is a pair that beats, and the high ones die first."""
    times = np.arange(4 * SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE
    partials_hz = prime_hz * _BELL_PARTIALS * rng.normal(1, 0.015, len(_BELL_PARTIALS))
    ring_s, stroke = between(rng, 0.5, 2.5), np.zeros_like(times)
    for pitch_hz in partials_hz[partials_hz < 7000].tolist():
        beating = 1 + rng.uniform(0, 0.6) * np.cos(rng.uniform(1, 25) * times)
        decay = np.exp(-times / ring_s * (pitch_hz / prime_hz) ** 0.7)
        stroke += gain(rng.normal(0, 6)) * beating * decay * np.sin(2 * np.pi * pitch_hz * times)
    stroke[:400] += rng.normal(0, rng.uniform(0, 2), 400) * np.linspace(1, 0, 400)
    return Sound(stroke.astype(np.float32), (), "").faded(0.001, 1).samples


def _blast(rng: Generator, seconds: float) -> Floats:
    steady = Sound(np.ones(to_samples(seconds), np.float32), (), "")
    return steady.faded(between(rng, 0.005, 0.06), between(rng, 0.01, 0.1)).samples


def _pause(rng: Generator) -> Floats:
    return np.zeros(to_samples(between(rng, 0.06, 1.5)), np.float32)


def _outdoors(samples: Floats, rng: Generator) -> Floats:
    """Dulled by distance, with echoes from walls."""
    echoes = np.zeros(to_samples(0.5), np.float32)
    places = rng.integers(40, len(echoes), 40)
    echoes[places] = rng.normal(0, between(rng, 0.01, 0.5), 40) * np.exp(-places / 2000)
    echoes[0] = 1
    curve = tone_curve(rng, depth_db=4) + low_pass(between(rng, 1200, 12_000), order=1.5)
    return filtered(samples.astype(np.float32), curve, echoes)
