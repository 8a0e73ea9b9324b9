"""Generated singing without instruments, and screams, which must not pass for it."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from earmark.arrays import Floats
from earmark_training.scenes.acoustics import filtered, high_pass, room_response, tone_curve
from earmark_training.scenes.signals import between
from earmark_training.scenes.sound import gain, loudness
from recipes.vocal_tract import FRAME_RATE, VOWELS, Track, drift, per_sample, voice

_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9), (0, 3, 5, 7, 10))
# The formants of "m", "n", "l", "w" and "y".
_SONORANTS = np.array(
    [[250, 1000, 2200], [250, 1600, 2600], [360, 1100, 2800], [300, 650, 2200], [270, 2100, 3000]]
)


def singing(rng: Generator) -> Floats:
    frames = int(rng.uniform(4, 8) * FRAME_RATE)
    key_hz = between(rng, 150, 450)
    size = float(np.interp(key_hz, [170, 280], [1, 1.17]))
    semitones, age_s, level, hiss, formants = _song(rng, frames)
    singers = rng.integers(3, 6) if rng.random() < 0.2 else 1
    mix = per_sample(np.zeros(frames))
    for singer in range(singers):
        interval = rng.choice([0, 0, -12, -5]) if singer else 0
        rate_hz = rng.uniform(4.8, 6.6) * (1 + 0.07 * drift(rng, frames, per_second=3))
        vibrato = np.sin(2 * np.pi * np.cumsum(rate_hz) / FRAME_RATE) * rng.uniform(0.1, 0.9)
        vibrato *= np.clip(age_s / rng.uniform(0.15, 0.7) - 0.3, 0, 1)
        line = gaussian_filter1d(semitones, rng.uniform(2, 6)) + vibrato + interval
        line += rng.uniform(0.08, 0.3) * drift(rng, frames, per_second=5)
        line += rng.uniform(0.03, 0.15) * drift(rng, frames, per_second=30)
        swell = level * np.exp(0.2 * drift(rng, frames, per_second=4) + 0.12 * vibrato)
        sung = voice(
            rng,
            pitch_hz=key_hz * 2 ** (line / 12),
            voiced=swell,
            air=swell * gain(-rng.uniform(22, 40)),
            formants_hz=formants * np.exp(0.04 * drift(rng, frames, per_second=6))[:, None],
            size=size * rng.uniform(0.94, 1.08),
            slope_db=rng.uniform(4, 11),
            roughness=between(rng, 0.002, 0.012),
            damping=rng.uniform(0.7, 1.5),
        )
        mix += np.roll(sung, rng.integers(900) if singer else 0) / loudness(sung)
    noise = rng.standard_normal(len(mix), np.float32) * per_sample(hiss)
    noise = filtered(noise, high_pass(rng.uniform(2500, 5000), order=4))
    mix = mix / loudness(mix) + noise * gain(-rng.uniform(6, 20))
    return filtered(mix, tone_curve(rng, depth_db=2), room_response(rng))


def _song(rng: Generator, frames: int) -> tuple[Track, Track, Track, Track, Track]:
    """Pitch in semitones, the time since the note began, voice, hiss and formants."""
    scale, beat_s = _SCALES[rng.integers(len(_SCALES))], rng.uniform(0.2, 0.45)
    (semitones, age_s, level, hiss), formants = np.zeros((4, frames)), np.zeros((frames, 3))
    start, degree = 0, int(rng.integers(4))
    while start < frames:
        beats = rng.choice([1, 1, 1, 2, 2, 3, 4])
        count = int(beats * beat_s * rng.uniform(0.9, 1.1) * FRAME_RATE)
        degree = int(np.clip(degree + rng.choice([-2, -1, -1, 0, 1, 1, 2, 3]), -3, 6))
        age, kept = np.arange(count)[: frames - start] / FRAME_RATE, slice(start, start + count)
        scoop = rng.uniform(-0.3, 2) * np.exp(-age / rng.uniform(0.03, 0.12))
        semitones[kept] = 12 * (degree // len(scale)) + scale[degree % len(scale)] - scoop
        age_s[kept] = age
        level[kept] = gain(rng.normal(0, 2)) * np.exp(rng.normal(-0.2, 0.4) * age)
        first, last = VOWELS[rng.integers(len(VOWELS), size=2)]
        glide = (age * FRAME_RATE / count)[:, None] ** 3 * (rng.random() < 0.5)
        formants[kept] = first + (last - first) * glide
        onset, consonant = slice(start, start + rng.integers(7, 15)), rng.random()
        if consonant < 0.5:
            formants[onset] = _SONORANTS[rng.integers(len(_SONORANTS))]
            level[onset] *= rng.uniform(0.3, 0.9)
        elif consonant < 0.8:
            level[onset], hiss[onset] = 0.02, rng.random() ** 2
        if beats > 2 and rng.random() < 0.5:
            level[start + count - rng.integers(15, 35) : start + count] = 0
        start += count
    level[:3] = level[-10:] = 0
    level, hiss = gaussian_filter1d(level, 2), gaussian_filter1d(hiss, 1.5)
    return semitones, age_s, level, hiss, gaussian_filter1d(formants, 3, axis=0)


def cry(rng: Generator, seconds: float, *, pitch_hz: float, vowel: int, strain: float) -> Floats:
    """One long call that rises, holds and falls away. `strain` runs from 0 to 1."""
    frames = int(seconds * FRAME_RATE)
    progress = np.linspace(0, 1, frames)
    knots = [0, rng.uniform(0.08, 0.3), rng.uniform(0.5, 0.85), 1]
    arch = np.interp(progress, knots, rng.uniform([-0.5, 0, -0.12, -0.6], [-0.1, 0.05, 0.08, -0.1]))
    arch = gaussian_filter1d(arch, 4) + rng.uniform(0.005, 0.03) * drift(rng, frames, per_second=25)
    level = np.interp(progress, knots, [0, 1, rng.uniform(0.5, 1), 0])
    level *= np.exp(0.15 * drift(rng, frames, per_second=12))
    glide = VOWELS[rng.integers(5)] - VOWELS[vowel]
    called = voice(
        rng,
        pitch_hz=pitch_hz * np.exp(arch),
        voiced=level,
        air=level * gain(14 * strain - rng.uniform(16, 32)),
        formants_hz=VOWELS[vowel] + glide * progress[:, None] * rng.random(),
        size=float(np.interp(pitch_hz, [250, 700], [1.05, 1.25])) * rng.uniform(0.93, 1.07),
        slope_db=rng.uniform(5, 10) - 6 * strain,
        roughness=0.005 + strain * between(rng, 0.008, 0.05),
        damping=rng.uniform(0.9, 2.2),
    )
    return called / np.float32(loudness(called))


def scream(rng: Generator) -> Floats:
    pitch_hz = between(rng, 500, 1800)
    cries = [
        np.pad(
            cry(
                rng,
                rng.uniform(0.5, 1.8),
                pitch_hz=pitch_hz * rng.uniform(0.9, 1.1),
                vowel=int(rng.integers(4)),
                strain=rng.uniform(0.5, 1),
            ),
            (0, int(rng.integers(1500, 5000))),
        )
        for _ in range(rng.integers(1, 3))
    ]
    curve = tone_curve(rng, depth_db=2) + high_pass(rng.uniform(600, 1400), order=2)
    return filtered(np.concatenate(cries), curve, room_response(rng))
