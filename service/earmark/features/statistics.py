"""Moving statistics of per-frame values, centred on each step."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

Values = NDArray[np.floating]

# The centred whole numbers of steps nearest to 1 s and to 3 s.
SECOND_STEPS, LONG_STEPS = 11, 31


def moving_mean(frames: Values, *, steps: int = SECOND_STEPS) -> Values:
    """(steps, 6, ...) -> (steps, ...). The window is mirrored at the ends."""
    per_step = frames.mean(axis=1, dtype=np.float64)
    # A direct sum: a running one would carry rounding from a loud stretch into a quiet one.
    mean: Values = correlate1d(per_step, np.full(steps, 1 / steps), axis=0, mode="reflect")
    return mean


def moving_variance(frames: Values, *, steps: int = SECOND_STEPS) -> Values:
    """(steps, 6, ...) -> (steps, ...)."""
    mean = moving_mean(frames, steps=steps)
    return np.maximum(moving_mean(np.square(frames, dtype=np.float64), steps=steps) - mean**2, 0)


def filter_frames(frames: Values, taps: Values) -> Values:
    """A centred FIR filter along time, keeping the shape (steps, 6, ...)."""
    flat = frames.reshape(-1, *frames.shape[2:])
    result: Values = correlate1d(flat, taps, axis=0, mode="nearest").reshape(frames.shape)
    return result
