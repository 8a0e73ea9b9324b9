"""Each use of a scene differs. Otherwise the net learns its few hours of clips by heart."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features.spectrum import MEL_BANDS
from earmark_training.models.tcn.batches import levelled
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE
from earmark_training.scenes.teacher import TEACHER_HOP_STEPS

_BANDS = np.arange(MEL_BANDS)
_FASTEST = 1.25
_OVERLAY_SHARE, _TAUGHT_OVERLAY_SHARE = 0.5, 0.35
# Where two scenes overlap, the labels of one that is this far under the other are doubted.
_COVERED_DB = 10
# A teacher changes its mind slowly, so an example keeps its scores for one step in so many.
HEARD_STRIDE = 4
# Log-odds that mean "not heard at all".
_UNHEARD = -14


class Example(NamedTuple):
    log_mel: Floats
    truth: NDArray[np.int8]
    kinds: NDArray[np.int16]
    heard: Floats  # without a teacher, it has no columns


def draw_example(scenes: Scenes, rng: Generator, *, share: float = 1) -> Example:
    """`share` is the example's length, against the longest that a scene allows."""
    steps = int(share * scenes.truth.shape[1] / _FASTEST)
    example = excerpt(scenes, rng, steps)
    taught = scenes.heard is not None
    if rng.random() < (_TAUGHT_OVERLAY_SHARE if taught else _OVERLAY_SHARE):
        example = overlaid(example, excerpt(scenes, rng, steps), under_db=rng.uniform(0, 12))
    frames = example.log_mel.reshape(-1, MEL_BANDS)
    for change in (_still_alike,) if taught else (_warped, _compressed, _contrasted, _dented):
        if rng.random() < 0.6:
            frames = change(frames, rng).astype(np.float32)
    frames = frames + _tone(rng)
    # In a long recording, something louder has often come just before.
    earlier_db = frames.max() + rng.uniform(-15, 20) if rng.random() < 0.5 else -np.inf
    log_mel = levelled(frames.reshape(example.log_mel.shape), earlier_peak_db=earlier_db)
    return example._replace(log_mel=log_mel)


def excerpt(scenes: Scenes, rng: Generator, steps: int) -> Example:
    """Part of one scene, from any frame on, often at another tempo."""
    scene = rng.integers(len(scenes.truth))
    frames = scenes.features[scene].reshape(-1, MEL_BANDS)
    tempo = _FASTEST ** rng.uniform(-1, 1) if rng.random() < 0.6 else 1
    times = np.arange(steps * STEP_FRAMES) * tempo
    chosen = (times + rng.uniform(0, len(frames) - 1 - times[-1])).astype(int).reshape(steps, -1)
    middles = chosen[:, STEP_FRAMES // 2] // STEP_FRAMES
    rows = (middles[::HEARD_STRIDE] + 0.5) / TEACHER_HOP_STEPS
    heard = np.zeros((len(rows), 0)) if scenes.heard is None else _at(scenes.heard[scene], rows)
    return Example(
        frames[chosen].astype(np.float32),
        scenes.truth[scene, middles],
        scenes.kinds[scene, middles],
        heard.astype(np.float32).clip(min=_UNHEARD),
    )


def _at(rows: NDArray[np.float16], places: NDArray[np.float64]) -> Floats:
    """Rows at fractional places, each from its two neighbours."""
    past, before = np.modf(places.astype(np.float32))
    earlier, later = (rows[before.astype(int) + i].astype(np.float32) for i in (0, 1))
    return np.asarray(earlier + past[:, None] * (later - earlier))


def overlaid(first: Example, second: Example, *, under_db: float) -> Example:
    """Both scenes at once, the peak of the second `under_db` below that of the first."""
    upper = first.log_mel - first.log_mel.max()
    lower = second.log_mel - second.log_mel.max() - np.float32(under_db)
    lead_db = uniform_filter1d(upper.max(axis=(1, 2)) - lower.max(axis=(1, 2)), 9)
    upper_shows, lower_shows = (lead_db > -_COVERED_DB)[:, None], (lead_db < _COVERED_DB)[:, None]
    present = (first.truth == PRESENT) & upper_shows | (second.truth == PRESENT) & lower_shows
    absent = (first.truth == ABSENT) & (second.truth == ABSENT)
    nepers = np.float32(np.log(10) / 10)
    return Example(
        np.log(np.exp(upper * nepers) + np.exp(lower * nepers) + np.float32(1e-20)) / nepers,
        np.select([present, absent], [PRESENT, ABSENT], UNSURE).astype(np.int8),
        np.where(lead_db > 0, first.kinds, second.kinds),
        np.maximum(
            np.where(upper_shows[::HEARD_STRIDE], first.heard, _UNHEARD),
            np.where(lower_shows[::HEARD_STRIDE], second.heard, _UNHEARD),
        ),
    )


def _still_alike(frames: Floats, rng: Generator) -> Floats:
    """A teacher heard the scene unchanged, and its scores must still fit the sound."""
    return _compressed(_warped(frames, rng) if rng.random() < 0.7 else frames, rng)


def _warped(frames: Floats, rng: Generator) -> Floats:
    """Another throat or instrument: the bands stretched, and moved unevenly."""
    shifts = rng.normal(0, 1.7, 5) * [0.4, 1, 1, 1, 1]
    sources = _BANDS * rng.uniform(0.94, 1.06) + _across_bands(shifts)
    weights = np.maximum(0, 1 - np.abs(_BANDS[:, None] - sources.clip(0, MEL_BANDS - 1)))
    return np.asarray(frames @ weights.astype(np.float32))


def _compressed(frames: Floats, rng: Generator) -> Floats:
    window = int(rng.integers(3, 60))
    envelope: Floats = uniform_filter1d(maximum_filter1d(frames.max(axis=1), window), window)
    under_peak_db = np.minimum(envelope.max() - envelope, 35)
    return np.asarray(frames + rng.uniform(-0.2, 0.7) * under_peak_db[:, None])


def _contrasted(frames: Floats, rng: Generator) -> Floats:
    means = frames.mean(axis=1, keepdims=True)
    return np.asarray(means + (frames - means) * rng.uniform(0.8, 1.2))


def _dented(frames: Floats, rng: Generator) -> Floats:
    """Patches turned down, so that no one region of the spectrum decides."""
    dents_db = np.zeros_like(frames)
    for _ in range(1 + len(frames) // 128):
        frame, band = rng.integers(len(frames)), rng.integers(-8, MEL_BANDS)
        bands = slice(max(0, band), band + rng.integers(9, 24))
        dents_db[frame : frame + rng.integers(5, 150), bands] += rng.uniform(5, 30)
    return frames - dents_db


def _tone(rng: Generator) -> Floats:
    tone = _across_bands(rng.normal(0, rng.uniform(0, 4), rng.integers(2, 12)))
    if rng.random() < 0.3:
        first = rng.integers(MEL_BANDS)
        tone[first : first + rng.integers(2, 12)] -= rng.uniform(10, 40)
    return tone.astype(np.float32)


def _across_bands(knots: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.interp(_BANDS, np.linspace(0, MEL_BANDS - 1, len(knots)), knots)
