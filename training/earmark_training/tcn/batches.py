"""Training batches. Scenes are reused, so each use gets its own tone and level history."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features.level import PeakFollower, relative_to
from earmark.features.spectrum import (
    MARGIN_SAMPLES,
    MEL_BANDS,
    WINDOW_SAMPLES,
    log_mel,
    power_spectra,
)


def absolute_log_mel(samples: Floats) -> Floats:
    """(steps, 6, 64) in dB, with the level still in it."""
    power = power_spectra(np.pad(samples, MARGIN_SAMPLES), window_samples=WINDOW_SAMPLES)
    return log_mel(power).reshape(-1, STEP_FRAMES, MEL_BANDS)


def levelled(scene: NDArray[np.floating], *, earlier_peak_db: float = -np.inf) -> Floats:
    """A scene as the service would give it to the net."""
    frames = scene.reshape(-1, MEL_BANDS).astype(np.float32, copy=False)
    return relative_to(frames, PeakFollower(earlier_peak_db).follow(frames)).reshape(scene.shape)


def augmented(scene: Floats, rng: Generator) -> Floats:
    bands = np.arange(MEL_BANDS)
    knots = np.linspace(0, MEL_BANDS - 1, rng.integers(2, 12))
    tone = np.interp(bands, knots, rng.normal(0, rng.uniform(0, 4), len(knots)))
    if rng.random() < 0.3:
        first = rng.integers(MEL_BANDS)
        tone[first : first + rng.integers(2, 12)] -= rng.uniform(10, 40)
    if rng.random() < 0.5:
        stretched = np.clip(bands * rng.uniform(0.94, 1.06), 0, MEL_BANDS - 1)
        weights = np.maximum(0, 1 - np.abs(bands[:, None] - stretched)).astype(np.float32)
        scene = (scene.reshape(-1, MEL_BANDS) @ weights).reshape(scene.shape)
    scene = scene + tone.astype(np.float32)
    # In a long recording, something louder has often come just before.
    earlier_db = scene.max() + rng.uniform(-15, 20) if rng.random() < 0.5 else -np.inf
    return levelled(scene, earlier_peak_db=earlier_db)
