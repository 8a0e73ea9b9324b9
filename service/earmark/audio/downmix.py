"""Several channels to one, without letting a channel of inverted polarity cancel the others."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.repairs import ReportRepair

# Polarity is judged on windows of its own, so the size of the pieces does not matter.
_WINDOW_S = 0.25
_SPARSENESS = 37
# What is left of the evidence after each window: it fades in about a second and a half.
_KEPT = 0.85
# A polarity holds until it would cancel the sound. Wide or quiet passages do not change it.
_INVERTS_BELOW, _REVERTS_ABOVE = -0.8, 0.3
# Less than this is a passing effect, unless the recording is as short.
_REPORT_WINDOWS = 4


def window_samples(rate: int) -> int:
    return round(_WINDOW_S * rate)


class Downmixer:
    def __init__(self, rate: int, channels: int, report: ReportRepair) -> None:
        self._window = window_samples(rate)
        self._report = report
        self._rest: Floats = np.zeros((channels, 0), np.float32)
        self._covariance = np.zeros((channels, channels))
        self._signs = np.ones(channels, np.float32)
        self._windows = self._inverted_windows = 0
        self._first_inverted_s = 0.0
        self._window_s = self._window / rate

    def push(self, samples: Floats | Sequence[Floats]) -> Floats:
        """Each channel's samples -> the mix of every window that is complete."""
        if self._rest.size:
            samples = np.concatenate([self._rest, samples], axis=1)
        whole = len(samples[0]) - len(samples[0]) % self._window
        self._rest = np.array([row[whole:] for row in samples])
        return self._mix([row[:whole] for row in samples], self._window)

    def finish(self) -> Floats:
        mono = self._mix(list(self._rest), self._rest.shape[1])
        if self._inverted_windows and (self._signs < 0).any():
            self._report("inverted_channel", self._first_inverted_s)
        return mono

    def _mix(self, rows: list[Floats], window: int) -> Floats:
        if not len(rows[0]):
            return np.zeros(0, np.float32)
        windows = [row.reshape(-1, window) for row in rows]
        if (signs := self._follow(windows)) is not None:
            windows = [own * sign[:, None] for own, sign in zip(windows, signs.T, strict=True)]
        mono: Floats = windows[0] + windows[1]
        for own in windows[2:]:
            mono += own
        mono *= np.float32(1 / len(rows))
        return mono.reshape(-1)

    def _follow(self, windows: list[Floats]) -> Floats | None:
        """Each window's sign for each channel, or None where all are as recorded."""
        sparse = np.stack([own[:, ::_SPARSENESS] for own in windows], axis=1, dtype=np.float64)
        sparse -= sparse.sum(axis=2, keepdims=True) / sparse.shape[2]
        evidence = np.concatenate([self._covariance[None], sparse @ sparse.transpose(0, 2, 1)])
        covariances = _fading(len(sparse)) @ evidence.reshape(len(evidence), -1)
        covariances = covariances.reshape(evidence[1:].shape)
        self._covariance = covariances[-1]
        norms = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        correlations = covariances / np.maximum(norms[:, :, None] * norms[:, None], 1e-200)
        if self._signs.min() > 0 and correlations.min() >= _INVERTS_BELOW:
            self._windows += len(sparse)
            return None
        strong = np.argmax(norms >= norms.max(axis=1, keepdims=True) / 2, axis=1)
        return np.array([self._judge(c[r], r) for c, r in zip(correlations, strong, strict=True)])

    def _judge(self, correlations: NDArray[np.float64], reference: int) -> Floats:
        """The signs, given how each channel agrees with the first strong one."""
        inverted = correlations < _INVERTS_BELOW
        self._signs[correlations > _REVERTS_ABOVE] = self._signs[reference]
        self._signs[inverted] = -self._signs[reference]
        if not self._inverted_windows:
            self._first_inverted_s = self._windows * self._window_s
        self._windows += 1
        self._inverted_windows += bool(inverted.any())
        if self._inverted_windows == _REPORT_WINDOWS:
            self._report("inverted_channel", self._first_inverted_s)
        return self._signs.copy()


@lru_cache(maxsize=16)
def _fading(windows: int) -> NDArray[np.float64]:
    """How much the past (column 0) and each window count in each window: (windows, 1 + windows)."""
    age = np.arange(1, windows + 1)[:, None] - np.arange(windows + 1)
    return np.where(age >= 0, _KEPT ** np.abs(age), 0.0)
