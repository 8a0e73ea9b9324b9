"""Stretches of an example's kind: windows of vectors that point its way, merged and ranked."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.archive.query.similar.scan import LAG, Block, along
from earmark.arrays import Floats
from earmark.detection.vectors import VECTOR_S
from earmark.intervals import Interval

_UNITS = 10_000  # in 16 bits, the cosines of 10,000 hours take 75 MB
_NEIGHBOUR_SHARE = 0.75  # of a stretch's best cosine, which a window needs to be merged with it

Cosines = NDArray[np.int16]


class Stretch(NamedTuple):
    cosine: float
    recording: int
    span: Interval


@dataclass(frozen=True)
class Track:
    """One recording's cosines, for the window that begins at each of its vectors."""

    recording: int
    start: float
    window_s: float
    cosines: Cosines

    def leave_out(self, span: Interval) -> None:
        """The windows that reach into the span."""
        first = np.floor((span[0] - self.window_s - self.start) / VECTOR_S + 0.25) + 1
        end = np.ceil((span[1] - self.start) / VECTOR_S - 0.25)
        self.cosines[max(0, int(first)) : max(0, int(min(end, len(self.cosines))))] = 0

    def keep_only(self, spans: list[Interval]) -> None:
        """The windows whose middles lie in these spans."""
        middles = self.start + self.window_s / 2 + VECTOR_S * np.arange(len(self.cosines))
        self.cosines[np.searchsorted(np.ravel(spans), middles, "right") % 2 == 0] = 0

    def take_best(self) -> Stretch:
        best = int(self.cosines.argmax())
        peak, width = int(self.cosines[best]), round(self.window_s / VECTOR_S)
        first = best - _reach(self.cosines[best::-1], peak, width)
        last = best + _reach(self.cosines[best:], peak, width)
        self.cosines[max(0, first - width) : last + width + 1] = 0
        # A window passes once about half of it holds the sound, so the edges lie further in.
        start = min(best, first + width // 2) if first else 0
        end = max(best, last - width // 2) if last + 1 < len(self.cosines) else last
        span = self.start + start * VECTOR_S, self.start + end * VECTOR_S + self.window_s
        return Stretch(peak / _UNITS, self.recording, span)


def _reach(cosines: Cosines, peak: int, width: int) -> int:
    """How far good windows follow the first, each touching the one before, up to one left out."""
    size = 64
    while True:
        near = cosines[:size]
        good = np.flatnonzero(near >= _NEIGHBOUR_SHARE * peak)
        gaps = np.flatnonzero(np.diff(good, append=len(near)) > width + 1)
        if len(gaps) or size >= len(cosines):
            return int(good[gaps[0] if len(gaps) else -1])
        size *= 8


def _of_mean(cosines: Floats, steadiness: Floats, width: int) -> Floats:
    """The cosine with a window's mean, from sums over the window.

    The length of that mean is estimated from the steadiness, which is far cheaper than summing.
    """
    kinship = (steadiness / (width - LAG)).clip(0) if width > LAG else 1
    found: Floats = cosines / np.sqrt(width + width * (width - 1) * kinship, dtype=np.float32)
    return found.clip(0, 1)


class StretchSearch:
    def __init__(self, width: int) -> None:
        self._width = width  # of a window, in vectors
        self._tracks: list[tuple[int, float, Cosines, int, int]] = []
        self._bests: list[int] = []

    def __len__(self) -> int:
        """The recordings that were looked at."""
        return len(self._tracks)

    def add(self, block: Block, cosines: Floats) -> None:
        width, pairs = self._width, max(1, self._width - LAG)
        sums, steadiness = (
            width * along([cosines] * width),
            pairs * along([block.steadiness] * pairs),
        )
        means = _of_mean(sums, steadiness, width)
        for length in range(1, width):  # the only window of so short a recording holds zeros too
            own = block.firsts[block.lengths == length]
            means[own] = _of_mean(sums[own], steadiness[own], length)
        units = (means * _UNITS).astype(np.int16)
        ends = block.firsts + np.maximum(1, block.lengths - width + 1)
        edges = np.stack([block.firsts, ends], axis=1)
        self._bests += np.maximum.reduceat(units, edges.ravel())[::2].tolist()
        self._tracks += [
            (recording.number, start, units, first, end)
            for recording, start, (first, end) in zip(
                block.recordings, block.starts, edges.tolist(), strict=True
            )
        ]

    def ranked(self, narrow: Callable[[Track], None], least: float) -> Iterator[Stretch]:
        """The best first. `narrow` sees each recording once, before anything is taken from it."""
        heap = [(-best, place) for place, best in enumerate(self._bests)]
        heapq.heapify(heap)
        opened: dict[int, Track] = {}
        while heap and -heap[0][0] >= max(1, least * _UNITS):
            place = heap[0][1]
            if track := opened.get(place):
                yield track.take_best()
            else:
                number, start, units, first, end = self._tracks[place]
                track = Track(number, start, self._width * VECTOR_S, units[first:end])
                narrow(opened.setdefault(place, track))
            heapq.heapreplace(heap, (-int(track.cosines.max()), place))
