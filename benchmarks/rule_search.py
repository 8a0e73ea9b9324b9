"""The search for a label's rule on the benchmark. Earmark and every peer get this same one."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from benchmarks.material import SETS
from benchmarks.scoring import Benchmark, Scores
from earmark.detection.segments import Rule
from earmark_training.models.rules import Figures, Grid, f1_of
from earmark_training.scenes.mixer import ABSENT, PRESENT

# YAMNet's best thresholds are very low, and those of a sure net very high.
THRESHOLDS = np.r_[0.002, 0.005, 0.01, 0.02, 0.03, np.arange(0.05, 0.96, 0.025), 0.97, 0.98, 0.99]
SMOOTHINGS_S = (0.096, 0.288, 0.48, 0.672, 0.864, 1.248, 1.632, 2.4, 3.936)
GAPS_S = {"speech": (0.4, 0.7, 1.0, 1.3), "music": (0.8, 1.5, 3.0)}
EVENT_GAPS_S = (0.3, 0.8)
MIN_DURATIONS_S = {"music": (0.5, 1.2, 2.0)}
OTHER_MIN_DURATIONS_S = (0.15, 0.35, 0.5, 0.65, 1.2, 2.0)
# In a set without the label, one percent of false alarms costs this many points of F1.
FALSE_ALARM_COST = 2
# So does each point by which a rule misses a bound. A bound that none can keep still guides.
BOUND_COST = 2

Bounds = Mapping[str, float]  # by set, in percent


@cache
def grid_for(label: str) -> Grid:
    gaps_s = GAPS_S.get(label, EVENT_GAPS_S)
    shortest_s = MIN_DURATIONS_S.get(label, OTHER_MIN_DURATIONS_S)
    return Grid(SMOOTHINGS_S, gaps_s, shortest_s, THRESHOLDS.round(3).tolist())


def searched_rule(benchmark: Benchmark, scores: Scores, label: str) -> Rule:
    return grid_for(label).rule(merits_of(benchmark, scores, label).argmax())


def merits_of(
    benchmark: Benchmark,
    scores: Scores,
    label: str,
    *,
    most_false: Bounds | None = None,
    least_f1: Bounds | None = None,
) -> Figures:
    """In points, for each rule of the label's grid: the mean over the sets that score the label."""
    grid, most_false, least_f1 = grid_for(label), most_false or {}, least_f1 or {}
    merits: list[Figures] = []
    missed = np.zeros(grid.shape)
    for name in SETS:
        tracks = benchmark.tracks(scores, name, label)
        truth = np.concatenate([track.truth for track in tracks])
        if PRESENT not in truth and ABSENT not in truth:
            continue
        counts = grid.counts(tracks)
        f1, false = 100 * f1_of(counts), 100 * counts[..., 1] / max(1, np.sum(truth == ABSENT))
        merits.append(f1 if PRESENT in truth else 100 - FALSE_ALARM_COST * false)
        missed += (false - most_false.get(name, 100)).clip(0) + (least_f1.get(name, 0) - f1).clip(0)
    steady = grid.steadied(sum(merits) / len(merits) - BOUND_COST * missed, neighbours=1)
    return np.where(grid.axes.floor <= grid.axes.threshold, steady, -np.inf)
