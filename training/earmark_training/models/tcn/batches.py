"""The net's input from a scene: stored with its level, and levelled at each use."""

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features.level import PeakFollower, relative_to
from earmark.features.spectrum import (
    MARGIN_SAMPLES,
    MEL_BANDS,
    log_mel,
    power_spectra,
)


def absolute_log_mel(samples: Floats) -> Floats:
    """(steps, 6, 64) in dB, with the level still in it."""
    power = power_spectra(np.pad(samples, MARGIN_SAMPLES))
    return log_mel(power).reshape(-1, STEP_FRAMES, MEL_BANDS)


def levelled(scene: NDArray[np.floating], *, earlier_peak_db: float = -np.inf) -> Floats:
    """A scene as the service would give it to the net."""
    frames = scene.reshape(-1, MEL_BANDS).astype(np.float32, copy=False)
    return relative_to(frames, PeakFollower(earlier_peak_db).follow(frames)).reshape(scene.shape)
