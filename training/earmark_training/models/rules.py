"""Searches the rule that turns one label's scores into the best segments."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.segments import Rule, rounded_scores
from earmark.detection.shaper import SCORE_SCALE
from earmark_training.models.calibration import percentages
from earmark_training.scenes.mixer import ABSENT, PRESENT

# The last axis holds the steps that were found rightly, found falsely, and missed.
Counts = NDArray[np.int64]

# Half the smoothing and the shortest segment both delay a live event. With this much of them, it
# still opens within 3 s.
LIVE_DELAY_S = 0.8
# Rules that come this close to the best F1 count as equally good.
_PLATEAU = 0.003


@dataclass(frozen=True)
class Track:
    """One label in one recording: a score, and PRESENT, ABSENT or UNSURE, for each step."""

    scores: Floats
    truth: NDArray[np.int8]


@dataclass(frozen=True)
class Grid:
    """The values to try. Its rules, and the counts that go with them, have the grid's shape."""

    smoothings: Sequence[float] = (0.096, 0.288, 0.48, 0.864, 1.44, 2.4)
    min_gaps: Sequence[float] = (0.2, 0.4, 0.7, 1.0, 1.5, 3.0)
    min_durations: Sequence[float] = (0.1, 0.2, 0.35, 0.65, 1.2, 2.0)
    thresholds: Sequence[float] = tuple(np.arange(0.05, 0.96, 0.025).round(3).tolist())

    def rules(self) -> list[Rule]:
        values = (self.smoothings, self.min_gaps, self.min_durations, self.thresholds)
        return [
            Rule(threshold=threshold, smoothing=smoothing, min_duration=least, min_gap=gap)
            for smoothing, gap, least, threshold in itertools.product(*values)
        ]

    def counts(self, tracks: Sequence[Track]) -> Counts:
        """(smoothings, gaps, durations, thresholds, 3), for the segments that the service makes."""
        ends = np.cumsum([len(track.truth) for track in tracks])
        truth = np.concatenate([track.truth for track in tracks])
        before = np.pad(np.cumsum([truth == PRESENT, truth == ABSENT], axis=1), ((0, 0), (1, 0)))
        shortest = np.array([steps_reaching(seconds) for seconds in self.min_durations])
        shape = (self.smoothings, self.min_gaps, self.min_durations, self.thresholds)
        counts = np.zeros((*map(len, shape), 3), np.int64)
        for s, smoothing in enumerate(self.smoothings):
            reach = int(smoothing / STEP_SECONDS / 2)
            sums = np.concatenate([_window_sums(track.scores, reach) for track in tracks])
            for t, threshold in enumerate(self.thresholds):
                over = sums >= round(threshold * SCORE_SCALE * (2 * reach + 1), 6)
                for g, (first, end) in enumerate(_bridged_runs(over, ends, self.min_gaps)):
                    kept = end - first >= shortest[:, None]
                    counts[s, g, :, t, :2] = kept @ (before[:, end] - before[:, first]).T
        counts[..., 2] = before[0, -1] - counts[..., 0]
        return counts


def counts_of(rule: Rule, tracks: Sequence[Track]) -> Counts:
    grid = Grid([rule.smoothing], [rule.min_gap], [rule.min_duration], [rule.threshold])
    return grid.counts(tracks).reshape(3)


def f1_of(counts: Counts) -> NDArray[np.float64]:
    """From 0 to 1."""
    return np.asarray(2 * counts[..., 0] / np.maximum(1, counts[..., 0] + counts.sum(axis=-1)))


def scores_of(counts: Counts) -> dict[str, float]:
    """F1, precision and recall in percent, as a manifest holds them."""
    hits, false, missed = counts.tolist()
    return percentages(hits=hits, claimed=hits + false, present=hits + missed)


def live_delay(rule: Rule) -> float:
    return int(rule.smoothing / STEP_SECONDS / 2) * STEP_SECONDS + rule.min_duration


def best_rule(grid: Grid, merits: NDArray[np.float64], *, near: Rule, most_delay_s: float) -> Rule:
    """Of the rules whose merit, from 0 to 1, is about the best, the one most like `near`.

    A threshold is judged with two neighbours on each side, so that a lucky peak cannot win.
    """
    steady = uniform_filter1d(merits, 5, axis=-1, mode="nearest")
    smoothing, gap, least, threshold = np.meshgrid(
        grid.smoothings, grid.min_gaps, grid.min_durations, grid.thresholds, indexing="ij"
    )
    delay = (smoothing / STEP_SECONDS / 2).astype(int) * STEP_SECONDS + least
    steady[delay > most_delay_s + 1e-9] = -np.inf
    lengths = ((smoothing, near.smoothing), (gap, near.min_gap), (least, near.min_duration))
    distance = 10 * abs(threshold - near.threshold) + sum(
        abs(np.log((tried + STEP_SECONDS) / (own + STEP_SECONDS))) for tried, own in lengths
    )
    best = np.where(steady >= steady.max() - _PLATEAU, distance, np.inf).argmin()
    return Rule(
        threshold=threshold.flat[best],
        smoothing=smoothing.flat[best],
        min_duration=least.flat[best],
        min_gap=gap.flat[best],
    )


def _window_sums(scores: Floats, reach: int) -> NDArray[np.int64]:
    exact = np.rint(rounded_scores(scores) * SCORE_SCALE).astype(np.int64)
    running = np.concatenate([[0], np.cumsum(np.pad(exact, reach, "edge"))])
    return np.asarray(running[2 * reach + 1 :] - running[: len(scores)])


def _bridged_runs(
    over: NDArray[np.bool_], ends: NDArray[np.int64], gaps: Sequence[float]
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each gap, the runs' first steps and ends. No run crosses the end of a track."""
    joined = np.concatenate([[False], over[1:] & over[:-1], [False]])
    joined[ends] = False
    first, end = np.flatnonzero(over & ~joined[:-1]), np.flatnonzero(over & ~joined[1:]) + 1
    new_track = np.diff(np.searchsorted(ends, first, side="right")) > 0
    for gap in gaps:
        apart = new_track | (first[1:] - end[:-1] >= steps_reaching(gap))
        edges = np.concatenate([[True], apart, [True]])
        yield first[edges[: len(first)]], end[edges[1 : len(end) + 1]]
