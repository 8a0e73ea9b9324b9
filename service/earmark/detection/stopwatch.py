"""Where an analysis spends its time."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from earmark.arrays import Floats


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started

    def decoding(self, blocks: Iterator[Floats]) -> Iterator[tuple[Floats, bool]]:
        """Each block, and whether it is the last, which is empty."""
        while True:
            with self.timing("decode"):
                block = next(blocks, None)
            if block is None:
                yield np.zeros(0, np.float32), True
                return
            yield block, False

    def ms(self, stage: str) -> float:
        return round(1000 * self.seconds[stage], 3)
