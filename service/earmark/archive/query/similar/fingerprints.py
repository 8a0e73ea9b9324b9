"""Whether two fingerprints hold the very same few seconds of sound.

Many sounds rise and fall alike, such as any two knocks. So the bands must also move alike against
each other, which hardly happens by chance. Level and tone may differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.arrays import Floats, TimedArray
from earmark.features.fingerprint import UNIT_DB

# Lengths are in steps, and levels in decibels.
_REACH, _BLUR = 2, 0.8
_LAGS = np.linspace(-0.75, 0.75, 7)  # an airing need not start on a step
_RANGE_DB, _MASKED_DB, _STEEPEST_DB, _MOST_TILT_DB = 40, 30, 3, 8
_LEAST_CORRELATION, _TRIES = 0.4, 2
# The power of the difference of two sounds' slopes, against their own: 1 if they are unrelated.
# It must be smaller for an example that is too short to be sure of.
_SAME_SHARE, _SURE_STEPS, _FEWEST_STEPS = 0.36, 26, 3
_NOISE = 0.05


class Fit(NamedTuple):
    offset: float  # adding it to a time of the example gives that in the other sound
    closeness: float  # from 0 for barely the same sound to 1 for the very same


class Template:
    """An example's fingerprint, ready to be looked for."""

    def __init__(self, fingerprint: TimedArray) -> None:
        self._start = fingerprint.start
        levels = _smoothed(fingerprint.values, -_LAGS / 2)
        self._floor = _floor_of(levels)
        self._levels = np.maximum(levels, self._floor)
        self._weights = (levels - self._floor).clip(0, 10) + 1e-3
        # Where the example is silent, anything may be on air.
        heard = (levels.max(axis=2, keepdims=True) > levels.max() - _RANGE_DB).all(axis=0)
        self._heard = heard[1:] & heard[:-1]
        self._slopes = _slopes(self._levels) * self._heard
        self._most_share = _SAME_SHARE * min(1, self._heard.sum() / _SURE_STEPS) ** 0.7

    def fit(self, other: TimedArray) -> Fit | None:
        """Its best place in a somewhat longer fingerprint, if it is there."""
        length = self._levels.shape[1]
        if self._heard.sum() < _FEWEST_STEPS or len(other.values) < length + _REACH:
            return None
        levels = _smoothed(np.pad(other.values, ((_REACH, _REACH), (0, 0)), "edge"), _LAGS / 2)
        middle = len(_LAGS) // 2
        slopes = _slopes(np.maximum(levels[middle], _floor_of(levels[middle])))
        windows = sliding_window_view(slopes, length - 1, axis=0) * self._heard.T
        wanted, windows = self._slopes[middle].T.ravel(), windows.reshape(len(windows), -1)
        norms = np.linalg.norm(windows, axis=1) * np.linalg.norm(wanted)
        correlations = windows @ wanted / (norms + _NOISE)
        fits = []
        for shift in np.argsort(-correlations)[:_TRIES].tolist():
            if correlations[shift] >= _LEAST_CORRELATION:
                share, lag = self._compared(levels[:, shift : shift + length])
                fits.append((share, shift - _REACH + lag))
        if not fits or (best := min(fits))[0] > self._most_share:
            return None
        return Fit(other.start - self._start + best[1] * other.hop, 1 - best[0] / self._most_share)

    def _compared(self, levels: Floats) -> tuple[float, float]:
        """The share of the difference, and the lag under which it is least."""
        gains = np.average(self._levels - levels, axis=1, weights=self._weights, keepdims=True)
        gain = np.median(gains, axis=2, keepdims=True)
        levels = levels + gain + (gains - gain).clip(-_MOST_TILT_DB, _MOST_TILT_DB)
        own, theirs = self._slopes, _slopes(np.maximum(levels, self._floor)) * self._heard
        apart = (slopes - slopes.mean(axis=2, keepdims=True) for slopes in (own, theirs))
        shares = (_share(own, theirs) + _share(*apart)) / 2
        return float(shares.min()), float(_LAGS[shares.argmin()])


def _smoothed(units: np.ndarray, lags: np.ndarray) -> Floats:
    """(steps, bands) -> (lags, steps - 2 * _REACH, bands), each read that many steps later."""
    kernels = np.exp(-0.5 * ((np.arange(-_REACH, _REACH + 1)[:, None] - lags) / _BLUR) ** 2)
    windows = sliding_window_view(10 ** (units * (UNIT_DB / 10)), len(kernels), axis=0)
    return np.asarray(
        10 * np.log10(windows @ (kernels / kernels.sum(axis=0))), np.float32
    ).transpose(2, 0, 1)


def _floor_of(levels: Floats) -> Floats:
    """What lies under it is masked, or is the noise of a codec."""
    floor: Floats = np.maximum(
        levels.max(axis=-1, keepdims=True) - _MASKED_DB, levels.max() - _RANGE_DB
    )
    return floor


def _slopes(levels: Floats) -> Floats:
    """Capped, so that one onset does not outweigh all around it."""
    return np.diff(levels, axis=-2).clip(-_STEEPEST_DB, _STEEPEST_DB)


def _share(own: Floats, theirs: Floats) -> Floats:
    """For each lag. Sounds that never change prove nothing, and get 1."""
    difference, power = (
        ((own - theirs) ** 2).sum(axis=(1, 2)),
        (own**2 + theirs**2).sum(axis=(1, 2)),
    )
    shares: Floats = (difference + _NOISE) / (power + _NOISE)
    return shares
