"""Searches the rule that turns one label's scores into the best segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.segments import Rule, least_sum, thousandths
from earmark_training.scenes.mixer import ABSENT, PRESENT

# The last axis holds the steps that were found rightly, found falsely, and missed.
Counts = NDArray[np.int64]
Figures = NDArray[np.float64]  # one for each rule of a grid

# Half the smoothing and the shortest segment both delay a live event. With this much of them, it
# still opens within 3 s of the sound that reaches the threshold.
LIVE_DELAY_S = 0.8
# Rules that come this close to the best F1 count as equally good.
_PLATEAU = 0.003


@dataclass(frozen=True)
class Track:
    """One label in one recording: a score, and PRESENT, ABSENT or UNSURE, for each step."""

    scores: Floats
    truth: NDArray[np.int8]


class Axes(NamedTuple):
    """The values of a grid's rules, which broadcast to its shape."""

    smoothing: Figures
    min_gap: Figures
    min_duration: Figures
    floor: Figures
    threshold: Figures

    @property
    def live_delay(self) -> Figures:
        return self.smoothing / STEP_SECONDS // 2 * STEP_SECONDS + self.min_duration


@dataclass(frozen=True)
class Grid:
    """The values to try. The thresholds rise, and each is also tried as the sustain of the others.

    Its shape is that of `Axes`. A floor that is not under the threshold means no sustain.
    """

    smoothings: Sequence[float] = (0.096, 0.288, 0.48, 0.864, 1.44, 2.4)
    min_gaps: Sequence[float] = (0.2, 0.4, 0.7, 1.0, 1.5, 3.0)
    min_durations: Sequence[float] = (0.1, 0.2, 0.35, 0.65, 1.2, 2.0)
    thresholds: Sequence[float] = tuple(np.arange(0.05, 0.96, 0.025).round(3).tolist())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._values))

    @property
    def axes(self) -> Axes:
        return Axes(*np.ix_(*(np.array(values, float) for values in self._values)))

    @property
    def _values(self) -> tuple[Sequence[float], ...]:
        return self.smoothings, self.min_gaps, self.min_durations, self.thresholds, self.thresholds

    def rule(self, index: int | np.integer[Any]) -> Rule:
        """By its place in the flattened grid."""
        places = zip(self._values, np.unravel_index(index, self.shape), strict=True)
        smoothing, gap, least, floor, threshold = (values[int(at)] for values, at in places)
        return Rule(
            threshold=threshold,
            sustain=floor if floor < threshold else None,
            smoothing=smoothing,
            min_duration=least,
            min_gap=gap,
        )

    def counts(self, tracks: Sequence[Track]) -> Counts:
        """(*shape, 3), for the segments that the service makes."""
        ends = np.cumsum([len(track.truth) for track in tracks])
        truth = np.concatenate([track.truth for track in tracks])
        before = np.pad(np.cumsum([truth == PRESENT, truth == ABSENT], axis=1), ((0, 0), (1, 0)))
        shortest = np.array([steps_reaching(seconds) for seconds in self.min_durations])
        counts, places = np.zeros((*self.shape, 3), np.int64), np.arange(len(self.thresholds))
        for s, smoothing in enumerate(self.smoothings):
            reach = int(smoothing / STEP_SECONDS / 2)
            sums = np.concatenate([_window_sums(track.scores, reach) for track in tracks])
            least = [least_sum(threshold, 2 * reach + 1) for threshold in self.thresholds]
            levels = np.searchsorted(least, sums, side="right") - 1  # the highest that it reaches
            for floor in range(levels.max(initial=-1) + 1):
                runs = _bridged_runs(levels, floor, ends, self.min_gaps)
                for g, (first, end, peak) in enumerate(runs):
                    steps = (before[:, end] - before[:, first]).astype(float)
                    long = (end - first >= shortest[:, None])[:, None] * steps
                    found = long @ (peak[:, None] >= places[floor:])
                    counts[s, g, :, floor, floor:, :2] = found.swapaxes(1, 2)
        counts[..., 2] = before[0, -1] - counts[..., 0]
        return counts[..., np.minimum(places[:, None], places), places, :]

    def steadied(self, figures: Figures, *, neighbours: int) -> Figures:
        """Averaged over nearby thresholds and sustains, so that a lucky peak cannot win."""
        width = 2 * neighbours + 1
        return np.asarray(uniform_filter(figures, (1, 1, 1, width, width), mode="nearest"))


def counts_of(rule: Rule, tracks: Sequence[Track]) -> Counts:
    grid = Grid([rule.smoothing], [rule.min_gap], [rule.min_duration], [rule.floor, rule.threshold])
    return grid.counts(tracks)[0, 0, 0, 0, 1, :]


def f1_of(counts: Counts) -> NDArray[np.float64]:
    """From 0 to 1."""
    return np.asarray(2 * counts[..., 0] / np.maximum(1, counts[..., 0] + counts.sum(axis=-1)))


def percentages(*, hits: int, claimed: int, present: int) -> dict[str, float]:
    return {
        "f1": round(200 * hits / max(1, claimed + present), 2),
        "precision": round(100 * hits / max(1, claimed), 2),
        "recall": round(100 * hits / max(1, present), 2),
    }


def scores_of(counts: Counts) -> dict[str, float]:
    """F1, precision and recall in percent, as a manifest holds them."""
    hits, false, missed = counts.tolist()
    return percentages(hits=hits, claimed=hits + false, present=hits + missed)


def described(rule: Rule) -> str:
    sustain = "" if rule.sustain is None else f"sustain {rule.sustain:g}, "
    return (
        f"threshold {rule.threshold:g}, {sustain}smoothing {rule.smoothing:g} s, "
        f"min_duration {rule.min_duration:g} s, min_gap {rule.min_gap:g} s"
    )


def live_delay(rule: Rule) -> float:
    return int(rule.smoothing / STEP_SECONDS / 2) * STEP_SECONDS + rule.min_duration


def best_rule(grid: Grid, merits: Figures, *, near: Rule, most_delay_s: float) -> Rule:
    """Of the rules whose merit, from 0 to 1, is about the best, the one most like `near`."""
    steady, axes = grid.steadied(merits, neighbours=2), grid.axes
    allowed = (axes.live_delay <= most_delay_s + 1e-9) & (axes.floor <= axes.threshold)
    steady[~np.broadcast_to(allowed, grid.shape)] = -np.inf
    lengths = zip(axes, (near.smoothing, near.min_gap, near.min_duration), strict=False)
    distance = 5 * (abs(axes.threshold - near.threshold) + abs(axes.floor - near.floor)) + sum(
        abs(np.log((tried + STEP_SECONDS) / (own + STEP_SECONDS))) for tried, own in lengths
    )
    return grid.rule(np.where(steady >= steady.max() - _PLATEAU, distance, np.inf).argmin())


def _window_sums(scores: Floats, reach: int) -> NDArray[np.int64]:
    running = np.concatenate([[0], np.cumsum(np.pad(thousandths(scores), reach, "edge"))])
    return np.asarray(running[2 * reach + 1 :] - running[: len(scores)])


def _bridged_runs(
    levels: NDArray[np.int64], floor: int, ends: NDArray[np.int64], gaps: Sequence[float]
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]]:
    """For each gap, the runs' first steps, ends and peaks. No run crosses the end of a track."""
    over = levels >= floor
    joined = np.concatenate([[False], over[1:] & over[:-1], [False]])
    joined[ends] = False
    first, end = np.flatnonzero(over & ~joined[:-1]), np.flatnonzero(over & ~joined[1:]) + 1
    peaks = np.maximum.reduceat(levels, first)
    new_track = np.diff(np.searchsorted(ends, first, side="right")) > 0
    for gap in gaps:
        apart = new_track | (first[1:] - end[:-1] >= steps_reaching(gap))
        edges = np.concatenate([[True], apart, [True]])
        opening = np.flatnonzero(edges[:-1])
        yield first[opening], end[edges[1:]], np.maximum.reduceat(peaks, opening)
