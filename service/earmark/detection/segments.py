"""Scores to segments: smooth, find runs, bridge short gaps, drop weak runs and short ones.

over sustain         ++##..++++......#.....+++++.....+##++    # is over the threshold too
min_gap bridges      ##########......#.....+++++.....#####
threshold drops      ##########......#...............#####
min_duration drops   ##########......................#####
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.shaper import AS_FOUND, SCORE_SCALE, Shape, Shaper, segments_among
from earmark.intervals import bridged
from earmark.results import Opened, Segment

# Live scores come a few at a time, and at most this many wait while they change nothing.
_MOST_WAITING = 100
_NO_SCORE = (1.0, 0.0)


class Rule(BaseModel):
    """How one label's scores become segments. Lengths are in seconds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    threshold: float = Field(ge=0, le=1)
    """The smoothed score that a segment must reach somewhere."""
    sustain: float | None = Field(None, ge=0, le=1)
    """The lower score at which it goes on, both ways. Without it, the threshold."""
    smoothing: float = Field(ge=0, le=60)
    min_duration: float = Field(ge=0)
    min_gap: float = Field(ge=0)

    @property
    def floor(self) -> float:
        """The lowest smoothed score that belongs to a segment."""
        # Whoever edits a manifest may lower the threshold past the sustain.
        return self.threshold if self.sustain is None else min(self.sustain, self.threshold)


def least_sum(score: float, width: int) -> float:
    """What `width` scores in thousandths must add up to, for their mean to reach `score`."""
    return round(score * SCORE_SCALE * width, 6)


def runs_of(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Each stretch of true flags, as `[first, end)`."""
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def rounded_scores(scores: Floats) -> NDArray[np.float64]:
    """The scores as segments see them: whole thousandths, so that every sum is exact."""
    return thousandths(scores) / SCORE_SCALE


def thousandths(scores: Floats) -> NDArray[np.int64]:
    # Never quite 1, so that a threshold of 1 finds nothing.
    return np.rint(scores * SCORE_SCALE).clip(0, SCORE_SCALE - 1).astype(np.int64)


@dataclass
class _Run:
    """Steps `[first, end)`, with the running total of the scores at both ends."""

    first: int
    total_before: int
    end: int = 0
    total_after: int = 0
    strong: bool = False  # it has reached the threshold
    announced: bool = False


class Segmenter:
    """Finds one label's segments. How the scores are split over calls does not matter."""

    def __init__(
        self, label: str, rule: Rule, *, shape: Shape = AS_FOUND, start_s: float = 0.0
    ) -> None:
        self._label = label
        self._rule = rule
        self._start_s = start_s
        self._reach = int(rule.smoothing / STEP_SECONDS / 2)
        self._width = 2 * self._reach + 1
        self._gap_steps = max(1, steps_reaching(rule.min_gap))
        self._unsmoothed: NDArray[np.int64] | None = None
        self._position = 0
        self._total = 0
        self._run: _Run | None = None
        self._waiting: list[float] = []
        self._harmless = _NO_SCORE
        self._shaper = None if shape == AS_FOUND else Shaper(label, shape, start_s=start_s)

    def push(self, scores: Floats, *, duration_s: float | None = None) -> list[Opened | Segment]:
        """Events that have become certain. The last call gives the audio's duration."""
        if duration_s is None and 0 < len(scores) <= _MOST_WAITING - len(self._waiting):
            values, (least, most) = scores.tolist(), self._harmless
            if least <= min(values) and max(values) <= most:
                self._waiting += values
                return []
        if self._waiting:
            scores, self._waiting = (
                np.concatenate([np.array(self._waiting, np.float32), scores]),
                [],
            )
        exact = thousandths(scores)
        events = self._find(exact, duration_s)
        if self._shaper:
            self._shaper.hear(exact)
            return self._shaped(self._shaper, events, duration_s)
        self._harmless = self._harmless_scores()
        return events

    def _harmless_scores(self) -> tuple[float, float]:
        """The range of scores that would only prolong the present silence or segment."""
        floor, run = self._rule.floor, self._run
        recent = [] if self._unsmoothed is None else self._unsmoothed.tolist()
        if not run and max(recent, default=0) < floor * SCORE_SCALE - 1:
            return 0.0, floor - 1 / SCORE_SCALE
        sounding = run and run.announced and run.end == self._position
        if sounding and min(recent, default=SCORE_SCALE) >= floor * SCORE_SCALE:
            return floor + 1 / SCORE_SCALE, 1.0
        return _NO_SCORE

    def _shaped(
        self, shaper: Shaper, events: list[Opened | Segment], duration_s: float | None
    ) -> list[Opened | Segment]:
        events = [e for found in events if isinstance(found, Segment) for e in shaper.add(found)]
        if duration_s is not None:
            return events + shaper.finish(self._start_s + duration_s)
        run = self._run or _Run(self._position, 0)
        start, end = self._times(run, None)
        return events + (shaper.reach(start, end) if run.announced else shaper.settle(start))

    def _find(self, scores: NDArray[np.int64], duration_s: float | None) -> list[Opened | Segment]:
        sums = self._smooth(scores, last=duration_s is not None)
        over = sums >= least_sum(self._rule.floor, self._width)
        # Bytes, because a short stretch of them is searched far sooner than one of an array.
        strong = (sums >= least_sum(self._rule.threshold, self._width)).tobytes()
        totals = self._total + np.concatenate([[0], np.cumsum(sums)])
        events: list[Opened | Segment] = []
        for first, end in runs_of(over):
            events += self._close_if_gap_until(self._position + first, duration_s)
            run = self._run = self._run or _Run(self._position + first, int(totals[first]))
            run.end, run.total_after = self._position + end, int(totals[end])
            run.strong = run.strong or strong.find(1, first, end) >= 0
            if run.announced or not run.strong:
                continue
            start, stop = self._times(run, duration_s)
            if stop > start and stop - start >= self._rule.min_duration - 1e-9:
                run.announced = True
                events.append(Opened(self._label, start))
        self._position += len(sums)
        self._total = int(totals[-1])
        silent_until = self._position + (0 if duration_s is None else self._gap_steps)
        return events + self._close_if_gap_until(silent_until, duration_s)

    def _smooth(self, scores: NDArray[np.int64], *, last: bool) -> NDArray[np.int64]:
        """Sums over the window, with the first and the last score repeated outwards."""
        if self._unsmoothed is None:
            if not len(scores):
                return scores
            self._unsmoothed = np.repeat(scores[0], self._reach)
        held = np.concatenate([self._unsmoothed, scores])
        if last:
            held = np.concatenate([held, np.repeat(held[-1:], self._reach)])
        running = np.concatenate([[0], np.cumsum(held)])
        sums: NDArray[np.int64] = running[self._width :] - running[: -self._width]
        self._unsmoothed = held[len(sums) :]
        return sums

    def _close_if_gap_until(self, step: int, duration_s: float | None) -> list[Segment]:
        run = self._run
        if run is None or step - run.end < self._gap_steps:
            return []
        self._run = None
        if not run.announced:
            return []
        start, end = self._times(run, duration_s)
        mean = (
            (run.total_after - run.total_before) / (run.end - run.first) / self._width / SCORE_SCALE
        )
        return [Segment(label=self._label, start=start, end=end, confidence=round(mean, 3))]

    def _times(self, run: _Run, duration_s: float | None) -> tuple[float, float]:
        end_s = run.end * STEP_SECONDS
        if duration_s is not None:
            end_s = min(end_s, duration_s)
        return round(self._start_s + run.first * STEP_SECONDS, 3), round(self._start_s + end_s, 3)


def find_segments(
    scores: Floats,
    label: str,
    rule: Rule,
    *,
    shape: Shape = AS_FOUND,
    duration_s: float,
    start_s: float = 0.0,
) -> list[Segment]:
    """The segments of a whole recording's scores, one score per step."""
    events = Segmenter(label, rule, shape=shape, start_s=start_s).push(
        scores, duration_s=duration_s
    )
    return segments_among(events)


def in_order(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda s: (s.start, s.end, s.label))


def totals_of(segments: Iterable[Segment], labels: Iterable[str]) -> dict[str, float]:
    totals = dict.fromkeys(labels, 0.0)
    for segment in segments:
        totals[segment.label] += segment.end - segment.start
    return {label: round(seconds, 3) for label, seconds in totals.items()}


def tidied(segments: Iterable[Segment]) -> list[Segment]:
    """Times in whole milliseconds, and segments of one label that overlap made one."""
    kept: list[Segment] = []
    by_label = groupby(sorted(segments, key=attrgetter("label", "start")), attrgetter("label"))
    for _, group in by_label:
        own = list(group)
        by_start = {round(s.start, 3): s for s in own}
        for start, end in bridged(((round(s.start, 3), round(s.end, 3)) for s in own), 0):
            kept.append(by_start[start].model_copy(update={"start": start, "end": end}))
    return kept
