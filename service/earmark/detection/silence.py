"""The label `silence`, which follows the level of the sound and no model.

Its score is a hundredth of the decibels by which a step lies under full scale, so a threshold of
0.5 is a level of -50 dB.
"""

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_SAMPLES
from earmark.detection.segments import Rule
from earmark.options import SILENCE_RANGE_DB

# Levels are half decibels under full scale. That is part of the store's format.
_LOWEST = 2 * SILENCE_RANGE_DB

Levels = NDArray[np.uint8]


class LevelRule(Rule):
    """Its threshold is a level, which one that is given for all labels leaves alone."""


# No gap is bridged, or a cut of the silence would take a short word with it.
SILENCE_RULE = LevelRule(threshold=0.5, smoothing=0, min_duration=1, min_gap=0)


class LevelMeter:
    """The RMS level of each step, without any constant offset."""

    def __init__(self) -> None:
        self._rest: Floats = np.zeros(0, np.float32)
        self._levels: list[Levels] = [np.zeros(0, np.uint8)]

    def push(self, samples: Floats, *, last: bool) -> None:
        samples = np.concatenate([self._rest, samples])
        whole = len(samples) - len(samples) % STEP_SAMPLES
        self._levels.append(_levels_of(samples[:whole].reshape(-1, STEP_SAMPLES)))
        self._rest = samples[whole:]
        if last and len(self._rest):
            self._levels.append(_levels_of(self._rest[None]))

    def take(self, steps: int | None = None) -> Levels:
        """The oldest that have not been taken."""
        levels = np.concatenate(self._levels)
        self._levels = [levels[len(levels) if steps is None else steps :]]
        return levels[:steps]


def silence_scores(levels: NDArray[np.integer]) -> Floats:
    return (levels / _LOWEST).astype(np.float32)


def _levels_of(steps: Floats) -> Levels:
    size = steps.shape[1]
    power = np.einsum("ij,ij->i", steps, steps) / size - (np.einsum("ij->i", steps) / size) ** 2
    levels: Floats = np.floor(-20 * np.log10(np.maximum(power, 1e-12)))
    return levels.clip(0, _LOWEST).astype(np.uint8)
