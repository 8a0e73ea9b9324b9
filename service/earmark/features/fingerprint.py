"""A coarse spectrum by which the same sound is known again. It depends on no model.

It is part of the store's format: a byte for each step and each of 8 mel bands from 60 to 3,600 Hz,
in half decibels from 122 dB under a full-scale sine.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features.spectrum import WINDOW_SAMPLES, decibels, mel_filters

BANDS = 8
UNIT_DB = 0.5
FULL_SCALE = 244  # the level of a full-scale sine
_LOWEST_DB = -80


@cache
def _filters() -> Floats:
    # The higher bands are left out, since telephones and thin codecs drop them.
    return mel_filters(bands=11, bins=WINDOW_SAMPLES // 2 + 1)[:, :BANDS] / np.float32(STEP_FRAMES)


def fingerprint_of(power: Floats) -> NDArray[np.uint8]:
    """From whole steps of power spectra: (frames, 257) -> (steps, 8)."""
    bands = (power @ _filters()).reshape(-1, STEP_FRAMES, BANDS).sum(axis=1)
    units: Floats = np.rint((decibels(bands) - _LOWEST_DB) / UNIT_DB)
    return units.clip(0, 255).astype(np.uint8)
