"""Streams any computation that looks a bounded number of steps back and ahead."""

from collections.abc import Callable

import numpy as np

from earmark.arrays import Floats


class Windowed:
    """Feeds `compute` overlapping stretches, so the output equals that of one whole call.

    `compute` maps (steps, ...) to (steps, width). It runs once `batch` steps are ready: a large
    batch wastes less on the overlap, and a small one answers sooner.
    """

    def __init__(
        self, compute: Callable[[Floats], Floats], *, before: int, after: int, batch: int
    ) -> None:
        self._compute = compute
        self._before = before
        self._after = after
        self._batch = batch
        self._parts: list[Floats] = []
        self._held = 0
        self._answered = 0

    def push(self, steps: Floats | None, *, last: bool = False) -> Floats | None:
        """The outputs that have become final, if any."""
        if steps is not None:
            self._parts.append(steps)
            self._held += len(steps)
        final = self._held if last else self._held - self._after
        if final - self._answered < (1 if last else self._batch):
            return None
        held = np.concatenate(self._parts)
        self._parts = [held]  # so that `compute` can use the memory of the pieces
        output = self._compute(held)[self._answered : final]
        dropped = max(0, final - self._before)
        self._parts = [held[dropped:].copy()]
        self._held -= dropped
        self._answered = final - dropped
        return output
