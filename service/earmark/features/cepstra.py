"""Mel cepstra and their deltas."""

import numpy as np

from earmark.arrays import Floats
from earmark.features.spectrum import MEL_BANDS, project
from earmark.features.statistics import Values, padded_frames

CEPSTRA = 13
_COSINES = np.cos(np.pi * np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(CEPSTRA)) / MEL_BANDS)
_DCT = (_COSINES / np.linalg.norm(_COSINES, axis=0)).astype(np.float32)


def cepstra(log_mel: Floats) -> Floats:
    """The orthonormal DCT-II of the bands in dB, for whole steps: (frames, 64) -> (frames, 13)."""
    return project(log_mel, _DCT)


def deltas(frames: Values) -> Values:
    """The least-squares slope over five frames, per frame. Shape (steps, 6, ...)."""
    around = padded_frames(frames, 2)
    slopes = around[4:] - around[:-4]
    slopes *= 2
    slopes += around[3:-1]
    slopes -= around[1:-3]
    slopes /= 10
    return slopes.reshape(frames.shape)
