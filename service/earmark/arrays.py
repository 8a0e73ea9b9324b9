"""Array types shared by every layer."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Spans = NDArray[np.int64]  # times as whole numbers, where there are too many for lists


@dataclass(frozen=True, eq=False)
class TimedArray:
    """Whole numbers of shape (rows, columns). Row `i` begins at `start + i * hop` seconds."""

    start: float
    hop: float
    values: NDArray[np.integer[Any]]

    @property
    def length(self) -> int:
        return len(self.values)

    @property
    def end(self) -> float:
        return self.start + len(self.values) * self.hop

    def rows(self, first: int, end: int) -> Self:
        return type(self)(round(self.start + first * self.hop, 6), self.hop, self.values[first:end])

    def during(self, start: float, end: float) -> Self:
        """The rows that touch this range of seconds."""
        first, last = (
            round((min(max(edge, self.start), self.end) - self.start) / self.hop, 6)
            for edge in (start, end)
        )
        return self.rows(math.floor(first), math.ceil(last))
