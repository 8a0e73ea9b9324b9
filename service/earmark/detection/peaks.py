"""A waveform small enough to send to a browser."""

import numpy as np

from earmark.arrays import Floats, TimedArray
from earmark.clock import FRAME_SAMPLES, SAMPLE_RATE
from earmark.detection.spool import Spool, SpooledRows

_MOST_PEAKS, _FRAMES_AT_ONCE = 120_000, 1 << 14


class PeakCollector:
    def __init__(self) -> None:
        # How many become one is known only at the end.
        self._peaks = SpooledRows(Spool())
        self._rest: Floats = np.zeros(0, np.float32)

    def push(self, samples: Floats) -> None:
        levels = np.concatenate([self._rest, np.abs(samples)])
        whole = len(levels) - len(levels) % FRAME_SAMPLES
        self._peaks.extend(levels[:whole].reshape(-1, FRAME_SAMPLES).max(axis=1, keepdims=True))
        self._rest = levels[whole:].copy()

    def finish(self, start_s: float) -> TimedArray:
        """In hundredths of the loudest."""
        self._peaks.extend(self._rest.max(initial=0).reshape(1, 1))
        merged = -(-self._peaks.length // _MOST_PEAKS)
        parts = self._peaks.parts(merged * max(1, _FRAMES_AT_ONCE // merged))
        peaks = np.concatenate(
            [np.maximum.reduceat(own[:, 0], np.arange(0, len(own), merged)) for own in parts],
            dtype=np.float64,
        )
        values = np.rint(peaks / max(peaks.max(), 1e-9) * 100).astype(np.uint8)
        return TimedArray(start_s, merged * FRAME_SAMPLES / SAMPLE_RATE, values[:, None])
