"""The spectrum's fine structure: notes hold it, voices bend it, noise has none, hum never moves."""

import numpy as np

from earmark.arrays import Floats
from earmark.features.level import RANGE_DB
from earmark.features.statistics import LONG_STEPS, moving_mean

# 125 Hz to 3.1 kHz, which a telephone line keeps too.
_BINS = slice(4, 100)
FINE_BINS = _BINS.stop - _BINS.start
_NEIGHBOURS = 4  # on each side
_DEEPEST_DB = -8
_DB_PER_NAT = np.float32(10 / np.log(10))


def fine_structure(power: Floats, reference_db: Floats) -> Floats:
    """Each bin in dB against its neighbours, with the random nulls cut off: (frames, 96)."""
    side, floor = _NEIGHBOURS, np.exp((reference_db - np.float32(RANGE_DB)) / _DB_PER_NAT)
    levels = np.maximum(power[:, _BINS.start - side : _BINS.stop + side], floor)
    # With mirrored margins, all frames can be summed as one long row.
    for bin_ in range(side):
        levels[:, bin_] = levels[:, 2 * side - 1 - bin_]
        levels[:, -1 - bin_] = levels[:, bin_ - 2 * side]
    row = np.log(levels, out=levels).ravel()
    threes = row[:-2] + row[1:-1]
    threes += row[2:]
    nines = threes[:-6] + threes[3:-3]
    nines += threes[6:]
    nines /= 9
    row[side:-side] -= nines
    row *= _DB_PER_NAT
    row.clip(_DEEPEST_DB, np.inf, out=row)
    ripple = levels[:, side:-side]
    return np.asarray(ripple - np.einsum("fb->f", ripple)[:, None] / FINE_BINS)


def without_drone(fine: Floats) -> Floats:
    """Less its own 3 s mean, which takes out hum. Shape (steps, 6, bins)."""
    return np.asarray(fine - moving_mean(fine, steps=LONG_STEPS)[:, None], np.float32)


def strength(fine: Floats) -> Floats:
    """The RMS ripple in dB: (steps, 6, bins) -> (steps, 6)."""
    return np.asarray(np.sqrt(np.einsum("sfb,sfb->sf", fine, fine) / FINE_BINS))


def stability(fine: Floats, *, lags: tuple[int, ...]) -> Floats:
    """The correlation, -1 to 1, of frames `lag` apart: (steps, 6, bins) -> (steps, 6, lags)."""
    frames, norms = fine.reshape(-1, FINE_BINS), strength(fine).ravel() + np.float32(0.1)
    result = np.zeros((len(frames), len(lags)), np.float32)
    for column, lag in enumerate(lags):
        products = np.einsum("fb,fb->f", frames[lag:], frames[:-lag])
        products /= norms[lag:] * norms[:-lag] * FINE_BINS
        result[lag // 2 :, column][: len(products)] = products
    return result.reshape(*fine.shape[:2], len(lags))
