"""A waveform small enough to send to a browser."""

import numpy as np

from earmark.arrays import Floats, TimedArray
from earmark.clock import FRAME_SAMPLES, SAMPLE_RATE

_MOST_PEAKS = 120_000


class PeakCollector:
    def __init__(self) -> None:
        self._peaks: list[Floats] = []
        self._rest: Floats = np.zeros(0, np.float32)

    def push(self, samples: Floats) -> None:
        levels = np.concatenate([self._rest, np.abs(samples)])
        whole = len(levels) - len(levels) % FRAME_SAMPLES
        self._peaks.append(levels[:whole].reshape(-1, FRAME_SAMPLES).max(axis=1))
        self._rest = levels[whole:].copy()

    def finish(self, start_s: float) -> TimedArray:
        """In hundredths of the loudest."""
        peaks = np.concatenate([*self._peaks, [self._rest.max(initial=0)]])
        merged = -(-len(peaks) // _MOST_PEAKS)
        peaks = np.maximum.reduceat(peaks, np.arange(0, len(peaks), merged)).astype(np.float64)
        values = np.rint(peaks / max(peaks.max(), 1e-9) * 100).astype(np.uint8)
        return TimedArray(start_s, merged * FRAME_SAMPLES / SAMPLE_RATE, values[:, None])
