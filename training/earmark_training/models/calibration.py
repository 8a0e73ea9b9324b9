"""Turns a model's raw outputs into probabilities, and chooses each label's rule."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from earmark.arrays import Floats
from earmark.detection.segments import Rule
from earmark_training.errors import CorpusError
from earmark_training.models.rules import (
    Grid,
    Track,
    best_rule,
    counts_of,
    f1_of,
    percentages,
    scores_of,
)
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE

_SMOOTHINGS = (0.096, 0.288, 0.48, 0.864, 1.44, 2.016, 2.976)
# Seconds of (min_duration, min_gap). They say what a user calls one segment, and are not fitted.
_SHAPES = {"speech": (0.2, 0.4), "music": (1.0, 1.0)}
_EVENT_SHAPE = (0.3, 0.3)

Truth = NDArray[np.int8]


def platt_scaling(margins: Floats, truth: Truth, label: str) -> tuple[float, float]:
    """The slope and offset that make `sigmoid(slope * margin + offset)` a probability."""
    sure = truth != UNSURE
    if len(np.unique(truth[sure])) < 2:
        raise CorpusError(
            f"The held-out scenes do not hold {label!r} both present and absent. "
            "Add clips with and without it, or raise --hours."
        )
    # A few margins are huge, as on silence, and would flatten the fit for all the rest.
    limit = np.percentile(np.abs(margins[sure]), 95)
    fit = LogisticRegression().fit(margins[sure].clip(-limit, limit)[:, None], truth[sure])
    return float(fit.coef_[0, 0]), float(fit.intercept_[0])


def frame_scores(found: NDArray[np.bool_], truth: Truth) -> dict[str, float]:
    """F1, precision and recall in percent. Unsure steps do not count."""
    hits = int(np.sum(found & (truth == PRESENT)))
    claimed = hits + int(np.sum(found & (truth == ABSENT)))
    return percentages(hits=hits, claimed=claimed, present=int(np.sum(truth == PRESENT)))


def choose_rule(scores: Floats, truth: Truth, label: str) -> tuple[Rule, dict[str, float]]:
    """The plainest rule on the plateau of F1, for (scenes, steps) of scores."""
    min_duration, min_gap = _SHAPES.get(label, _EVENT_SHAPE)
    grid, tracks = Grid(_SMOOTHINGS, [min_gap], [min_duration]), list(map(Track, scores, truth))
    plain = Rule(threshold=0.5, smoothing=0.48, min_duration=min_duration, min_gap=min_gap)
    rule = best_rule(grid, f1_of(grid.counts(tracks)), near=plain, most_delay_s=np.inf)
    return rule, scores_of(counts_of(rule, tracks))
