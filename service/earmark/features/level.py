"""Takes the recording's level out of the features."""

import numpy as np

from earmark.arrays import Floats
from earmark.clock import FRAME_RATE
from earmark.features.spectrum import SILENCE_DB

RANGE_DB = 80.0
_RELEASE_DB_PER_FRAME = 2.0 / FRAME_RATE


class PeakFollower:
    """The loudest band so far, forgotten at 2 dB a second. It never looks ahead."""

    def __init__(self, initial_db: float = -np.inf) -> None:
        self._highest = initial_db
        self._frames = 0

    def follow(self, log_mel: Floats) -> Floats:
        """The reference in dB for each new frame: (frames, bands) -> (frames, 1)."""
        # Adding the release as a ramp turns the recursion into a running maximum.
        ramp = (self._frames + np.arange(len(log_mel))) * _RELEASE_DB_PER_FRAME
        highest = np.maximum(np.maximum.accumulate(log_mel.max(axis=1) + ramp), self._highest)
        self._highest = highest[-1]
        self._frames += len(log_mel)
        return np.asarray(np.maximum(highest - ramp, SILENCE_DB + RANGE_DB), np.float32)[:, None]


def relative_to(levels_db: Floats, reference_db: Floats) -> Floats:
    """Decibels under the reference, floored at -80."""
    return np.asarray(np.maximum(levels_db - reference_db, np.float32(-RANGE_DB)))
