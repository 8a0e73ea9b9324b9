"""Generated laughs of one person. Recorded ones come to only a few minutes.

A laugh is a run of short bursts, four to seven a second, that sink in pitch and level. Each is
air and, in most laughs, voice through one unchanging vowel. A gasp for air may end the run.
"""

import numpy as np
from numpy.random import Generator

from earmark.arrays import Floats
from earmark.clock import to_samples
from earmark_training.scenes.acoustics import filtered, low_pass, room_response, tone_curve
from earmark_training.scenes.signals import between, periodic, wander
from earmark_training.scenes.sound import gain, loudness
from earmark_training.scenes.voices import open_mouth
from recipes.vocal_tract import FRAME_RATE, VOWELS, drift, voice


def burst(rng: Generator, seconds: float, *, pitch_hz: float, voice: float, air: float) -> Floats:
    length = to_samples(seconds)
    progress = np.linspace(0, 1, length)
    onset = rng.uniform(0.1, 0.3)
    end = onset + rng.uniform(0.3, 0.55)
    peak = onset + (end - onset) * rng.uniform(0.2, 0.5)
    arch = np.interp(progress, [onset, peak, end], rng.uniform([-0.2, 0, -0.3], [0.15, 0.1, 0]))
    contour = pitch_hz * np.exp(arch + 0.025 * wander(rng, length, per_second=80))
    voiced = periodic(rng, contour, harmonics=40, slope_db=rng.uniform(4, 9), spread_db=2)
    voiced *= np.interp(progress, [onset, peak, end], [0, voice, 0])
    breathed = np.interp(progress, [0, onset, end, 1], air * np.array([0.02, 1, 0.4, 0.02]))
    breathed *= (breathed / air) ** rng.uniform(0, 1.5)
    return np.asarray(voiced + breathed * rng.standard_normal(length), np.float32)


def laugh(rng: Generator) -> Floats:
    pitch_hz, period_s = np.exp(rng.uniform(np.log(130), np.log(480))), rng.uniform(0.14, 0.26)
    voice, air = float(rng.random() < 0.85), gain(-rng.uniform(6, 32))
    parts = []
    for _ in range(rng.integers(1, 4)):
        count, sinking, fading_db = rng.integers(3, 11), rng.uniform(0, 0.45), rng.uniform(2, 16)
        for progress in np.linspace(0, 1, count):
            part = burst(
                rng,
                period_s * np.exp(rng.normal(0.2 * progress - 0.1, 0.1)),
                pitch_hz=pitch_hz * np.exp(rng.normal(0.15 - sinking * progress, 0.07)),
                voice=voice * gain(rng.normal(0, 3)),
                air=air,
            )
            parts.append(part * gain(rng.normal(-fading_db * progress, 2)))
        if rng.random() < 0.6:
            squeak = voice * 0.3 * (rng.random() < 0.35)
            gasp = burst(
                rng, rng.uniform(0.25, 0.6), pitch_hz=pitch_hz * 1.6, voice=squeak, air=air
            )
            parts.append(gasp * gain(-rng.uniform(0, 10)))
        parts.append(np.zeros(to_samples(rng.uniform(0.02, 0.2)), np.float32))
    # Two shapes of the mouth, blended, since no one holds theirs still.
    source, muffling = np.concatenate(parts), low_pass(rng.uniform(500, 7000), order=1)
    first, second = (filtered(source, open_mouth(rng) + muffling) for _ in range(2))
    blend = np.clip(0.3 + 0.3 * wander(rng, len(source), per_second=3), 0, 1)
    return np.asarray((1 - blend) * first / loudness(first) + blend * second / loudness(second))


def flowing_laugh(rng: Generator, seconds: float) -> Floats:
    """A laugh on one flow of air, with a mouth that moves and a pitch that jumps about."""
    frames = int(seconds * FRAME_RATE)
    base_hz = between(rng, 160, 560)
    period_s = rng.uniform(0.15, 0.25)
    duty = rng.uniform(0.25, 0.6)
    breath = gain(-rng.uniform(8, 26))
    jumpiness = rng.uniform(0.04, 0.18)
    pitch, voiced, air = np.zeros((3, frames + 400))
    start = 2
    while start < frames - 20:
        count, sinking, fading = rng.integers(3, 10), rng.uniform(0.1, 0.6), rng.uniform(0.3, 1.5)
        for progress in np.linspace(0, 1, count):
            drawn_out = rng.uniform(1.5, 2.5) if progress == 0 and rng.random() < 0.3 else 1
            period = period_s * drawn_out * np.exp(rng.normal(0.2 * progress - 0.1, 0.12))
            phase = np.linspace(0, 1, int(period * FRAME_RATE))
            span, level = slice(start, start + len(phase)), np.exp(rng.normal(0, 0.3))
            level *= np.exp(-fading * progress)
            knots = 0.2 + duty * np.array([0, rng.uniform(0.15, 0.4), 1])
            arch = np.interp(phase, knots, rng.uniform([-0.2, 0, -0.35], [0.1, 0.1, 0]))
            pitch[span] = rng.normal(0.25 - sinking * progress, jumpiness) + arch
            voiced[span] = level * np.interp(phase, knots, [0, rng.uniform(0.4, 1.2), 0])
            air[span] = level * breath * np.interp(phase, [0, *knots, 1], [0.15, 0.8, 1, 0.4, 0.15])
            start += len(phase)
            if start >= frames - 20:
                break
        gasp = np.hanning(rng.integers(25, 55))
        span = slice(start, start + len(gasp))
        air[span] = gasp * breath * rng.uniform(0.2, 1)
        voiced[span] = gasp**2 * rng.uniform(0.05, 0.3) * (rng.random() < 0.4)
        pitch[span] = rng.uniform(0.2, 0.7) + 0.2 * gasp
        start += len(gasp) + int(rng.integers(12))
    mouth = np.stack([drift(rng, frames, per_second=4) for _ in range(3)], axis=1)
    formants = VOWELS[rng.choice([0, 0, 1, 1, 2, 3, 4])] * np.exp(mouth * [0.12, 0.08, 0.04])
    fade = np.minimum(1, np.arange(frames)[::-1] / 10)
    laughed = voice(
        rng,
        pitch_hz=base_hz * np.exp(pitch[:frames]),
        voiced=voiced[:frames] * fade,
        air=air[:frames] * fade,
        formants_hz=formants,
        size=float(np.interp(base_hz, [180, 350], [1, 1.2])) * rng.uniform(0.95, 1.1),
        slope_db=rng.uniform(3, 10),
        roughness=between(rng, 0.01, 0.06),
        damping=rng.uniform(1, 3),
    )
    return laughed / np.float32(loudness(laughed))


def solo_laugh(rng: Generator) -> Floats:
    laughed = flowing_laugh(rng, rng.uniform(1.2, 4))
    room = room_response(rng) if rng.random() < 0.4 else None
    return filtered(laughed, tone_curve(rng, depth_db=2), room)
