"""Moving statistics of per-frame values, centred on each step."""

import numpy as np
from numpy.typing import NDArray

from earmark.clock import STEP_FRAMES

Values = NDArray[np.floating]

# The centred whole numbers of steps nearest to 1 s and to 3 s.
SECOND_STEPS, LONG_STEPS = 11, 31


def window_mean(rows: Values, width: int) -> Values:
    """The mean of an odd number of rows, centred on each row and mirrored at the ends."""
    count = len(rows)
    places = np.arange(-(width // 2), count + width // 2) % (2 * count)
    sums = rows.take(np.minimum(places, 2 * count - 1 - places), axis=0)
    # Sums of 1, 2, 4... rows, added up as the binary digits of the width say. A running sum would
    # carry rounding from a loud stretch into a quiet one.
    total, covered, span = sums[:count].copy(), 1, 1
    while covered < width:
        sums = sums[:-span] + sums[span:]
        span *= 2
        if width & span:
            total += sums[covered : covered + count]
            covered += span
    total /= width
    return total


def step_mean(frames: Values) -> Values:
    """(steps, 6, ...) -> (steps, ...), in the precision of the frames."""
    total: Values = np.einsum("sf...->s...", frames)
    total /= STEP_FRAMES
    return total


def moving_mean(frames: Values, *, steps: int = SECOND_STEPS) -> Values:
    """(steps, 6, ...) -> (steps, ...). The window is mirrored at the ends."""
    return window_mean(step_mean(frames), steps)


def moving_moments(frames: Values, *, steps: int = SECOND_STEPS) -> tuple[Values, Values]:
    """The mean and the variance: (steps, 6, ...) -> twice (steps, ...)."""
    # A variance is a small difference of large sums.
    exact = frames.astype(np.float64, copy=False)
    mean, square = moving_mean(exact, steps=steps), moving_mean(exact * exact, steps=steps)
    return mean, np.maximum(square - mean**2, 0)


def moving_variance(frames: Values, *, steps: int = SECOND_STEPS) -> Values:
    return moving_moments(frames, steps=steps)[1]


def padded_frames(frames: Values, reach: int) -> Values:
    """(steps, 6, ...) -> (frames + 2 * reach, ...), with the first and the last repeated."""
    flat = frames.reshape(-1, *frames.shape[2:])
    return np.concatenate([flat[:1].repeat(reach, 0), flat, flat[-1:].repeat(reach, 0)])
