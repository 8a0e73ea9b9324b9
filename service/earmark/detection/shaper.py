"""Pads one label's segments, joins those that then meet, and splits those that are too long.

found          ..####..###########......###..
pad            .###################....#####.
max_segment    .######|######|#####....#####.
"""

import math
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.clock import STEP_SECONDS, steps_within
from earmark.results import Opened, Segment

SCORE_SCALE = 1000
# No split comes nearer than this share of `max_segment` to either end of the sound, where every
# score is weak and only a sliver would come off.
_MARGIN = 0.1
_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Shape:
    """In seconds."""

    pad: float = 0.0
    max_segment: float | None = None


AS_FOUND = Shape()


@dataclass
class _Stretch:
    """Segments whose padding meets. `first` and `last` bound the sound, without padding."""

    piece_start: float
    first: float
    last: float
    split: bool = False
    seconds: float = 0.0
    score_seconds: float = 0.0


class Shaper:
    """Works as the segments arrive, and splits as soon as nothing later could move the split."""

    def __init__(self, label: str, shape: Shape, *, start_s: float) -> None:
        self._label = label
        self._pad = shape.pad
        self._longest = shape.max_segment or math.inf
        self._start_s = start_s
        self._scores = array("h")
        self._forgotten = 0
        self._stretch: _Stretch | None = None

    def hear(self, scores: NDArray[np.int64]) -> None:
        """The next steps' scores, in thousandths. They must reach every time given later."""
        if self._longest < math.inf:
            self._scores.extend(scores.tolist())

    def add(self, segment: Segment) -> list[Opened | Segment]:
        events = self.reach(segment.start, segment.end)
        assert self._stretch
        self._stretch.seconds += segment.end - segment.start
        self._stretch.score_seconds += (segment.end - segment.start) * segment.confidence
        return events

    def reach(self, start: float, end: float) -> list[Opened | Segment]:
        """A segment lasts from `start` until at least `end`."""
        events = self.settle(start)
        if not self._stretch:
            self._stretch = _Stretch(round(max(self._start_s, start - self._pad), 3), start, end)
            events.append(Opened(self._label, self._stretch.piece_start))
        stretch = self._stretch
        stretch.last = max(stretch.last, end)
        while stretch.last - stretch.piece_start > (1 + _MARGIN) * self._longest:
            events += self._split(stretch)
        return events

    def settle(self, next_start: float) -> list[Opened | Segment]:
        """No further segment starts before `next_start`."""
        events: list[Opened | Segment] = []
        if self._stretch and next_start - self._stretch.last > 2 * self._pad + _ROUNDING_S:
            events = self.finish(math.inf)
        needed_from = next_start
        if self._stretch:
            needed_from = min(self._stretch.piece_start, self._stretch.last)
        if (unneeded := int(self._step_at(needed_from)) - 1 - self._forgotten) > 0:
            unneeded = min(unneeded, len(self._scores))
            del self._scores[:unneeded]
            self._forgotten += unneeded
        return events

    def finish(self, recording_end: float) -> list[Opened | Segment]:
        stretch, self._stretch = self._stretch, None
        if not stretch:
            return []
        end = round(min(stretch.last + self._pad, max(recording_end, stretch.last)), 3)
        events: list[Opened | Segment] = []
        while end - stretch.piece_start > self._longest + _ROUNDING_S:
            events += self._split(stretch)
        return [*events, self._piece(stretch, end)]

    def _split(self, stretch: _Stretch) -> list[Opened | Segment]:
        margin, limit = _MARGIN * self._longest, stretch.piece_start + self._longest
        first = math.ceil(self._step_at(max(stretch.piece_start, stretch.first) + margin))
        last = math.floor(self._step_at(min(limit, stretch.last - margin)))
        if first <= last:
            around = self._scores_of(first - 1, last + 1)
            # Of equally weak places the latest, which makes the fewest pieces.
            step = last - int(np.argmin((around[:-1] + around[1:])[::-1]))
            time = round(self._start_s + step * STEP_SECONDS, 3)
        else:  # the padding alone is too long
            time = math.floor((limit + _ROUNDING_S) * 1000) / 1000
        stretch.split = True
        piece = self._piece(stretch, time)
        stretch.piece_start = time
        return [piece, Opened(self._label, time)]

    def _piece(self, stretch: _Stretch, end: float) -> Segment:
        """Its confidence leaves the padding out."""
        if stretch.split:
            start = min(max(stretch.piece_start, stretch.first), stretch.last - 0.001)
            first = math.floor(self._step_at(start))
            last = math.ceil(self._step_at(min(end, stretch.last)))
            mean = self._scores_of(first, max(last, first + 1)).mean() / SCORE_SCALE
        else:
            mean = stretch.score_seconds / stretch.seconds
        return Segment(
            label=self._label, start=stretch.piece_start, end=end, confidence=round(mean, 3)
        )

    def _step_at(self, time: float) -> float:
        return round((time - self._start_s) / STEP_SECONDS, 4)

    def _scores_of(self, first: int, end: int) -> NDArray[np.int64]:
        return np.array(self._scores[first - self._forgotten : end - self._forgotten], np.int64)


def shaped(
    segments: Sequence[Segment], shape: Shape, *, start_s: float, duration_s: float
) -> list[Segment]:
    """For one label's saved or corrected segments. Their confidences stand in for the scores."""
    ordered = sorted((s for s in segments if s.end > s.start), key=lambda s: s.start)
    if shape == AS_FOUND or not ordered:
        return ordered
    recording_end, start_s = start_s + duration_s, min(start_s, ordered[0].start)
    shaper = Shaper(ordered[0].label, shape, start_s=start_s)
    if shape.max_segment:
        steps = math.ceil((max(s.end for s in ordered) - start_s) / STEP_SECONDS) + 1
        scores = np.zeros(steps, np.int64)
        for s in ordered:
            level = round(min(max(s.confidence, 0), 1) * SCORE_SCALE)
            scores[steps_within(s.start - start_s, s.end - start_s)] = level
        shaper.hear(scores)
    events = [event for segment in ordered for event in shaper.add(segment)]
    return segments_among(events + shaper.finish(recording_end))


def segments_among(events: Iterable[Opened | Segment]) -> list[Segment]:
    return [event for event in events if isinstance(event, Segment)]
