"""`earmark train --adapt`: the tcn's last layer, refitted on a user's recordings.

Each label's logit gains a linear function of the embedding. It is fitted to the user's labels and,
against forgetting, to the net's own answers on the bundle's background of ordinary sounds.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import Bundle
from earmark.detection.segments import Rule
from earmark.options import Options
from earmark_training.corpus import Clip, labels_of
from earmark_training.corpus.chunking import timed_spans
from earmark_training.errors import CorpusError
from earmark_training.evaluation.comparison import Change, Folds, Part, folds_of
from earmark_training.evaluation.measures import truth_of
from earmark_training.evaluation.run import shared_labels
from earmark_training.jobs.progress import counted, say
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.rules import Track, counts_of, scores_of
from earmark_training.models.saving import check_output, save_bundle
from earmark_training.models.trunk import Trunk
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE

# The background weighs as much as all of the user's audio.
_BACKGROUND_WEIGHT = 1.0
_PENALTY = 4e-4
# Neighbouring steps say nearly the same, so a fit to hours of audio takes one in several.
_MOST_STEPS = 40_000
# A float32 score nearer than this to 0 or 1 has lost its logit.
_EDGE = 1e-6


@dataclass(frozen=True)
class _Heard:
    """One label over the steps of some audio."""

    embeddings: Floats
    scores: Floats
    truth: NDArray[np.int8]

    def part(self, steps: slice | NDArray[np.intp]) -> "_Heard":
        return _Heard(self.embeddings[steps], self.scores[steps], self.truth[steps])


@dataclass(frozen=True)
class _Shift:
    """What is added to a label's logit."""

    weights: Floats
    bias: float

    def track(self, heard: _Heard) -> Track:
        logits = _logits(heard.scores) + heard.embeddings @ self.weights + self.bias
        return Track(expit(logits), heard.truth)


def adapt(
    clips: Sequence[Clip], base: Bundle, output: Path, *, labels: Sequence[str] = ()
) -> tuple[list[Change], Folds]:
    """Without `labels`, those that the corpus uses. A label changes only where that gains."""
    check_output(output)
    trunk = Trunk(base)
    entry = trunk.model.entry
    chosen = shared_labels(base, clips, Options(model=[entry.name], label=list(labels)))
    named = [label for label in chosen if label in entry.sound_rules]
    chosen = [label for label in chosen if label not in named]
    if named:
        advice = (
            f"A named sound cannot be adapted: {', '.join(named)}. `earmark tune` fits its rule, "
            "and --extend trains a class of your own in its place."
        )
        if labels or not chosen:
            raise CorpusError(advice)
        say(advice)
    if new := [label for label in labels_of(clips) if label not in entry.all_rules]:
        say(f"The bundle has no detector for {', '.join(new)}. Use --extend to add one.")
    with threadpool_limits(1):
        recordings = [
            _listen(trunk, clip) for clip in counted(clips, total=len(clips), task="Listening")
        ]
        folds = folds_of(clips, [len(own[chosen[0]].truth) for own in recordings])
        remembered = dict(zip(entry.labels, trunk.scores(trunk.background).T, strict=True))
        changes, shifts = [], {}
        for label in chosen:
            heard, rule = [own[label] for own in recordings], entry.rules[label]
            middle = (rule.floor + rule.threshold) / 2
            fit = partial(_fit, trunk.background, remembered[label], middle)
            changes.append(_judged(entry.name, label, heard, folds, rule, fit))
            if changes[-1].gains:
                shifts[label] = fit(heard)
    if not labels:
        for label in (label for label in entry.labels if label not in chosen):
            _mention_unused(label, [own[label] for own in recordings], entry.rules[label])
    if shifts:
        scores = {c.label: scores_of(c.after) for c in changes if c.label in shifts and c.present}
        facts = {f"adapted {label}": {"recordings": len(clips)} for label in shifts}
        trunk.rescore(
            partial(_write, [shifts.get(label) for label in entry.labels]),
            scores={**entry.scores, **scores},
            training={**entry.training, **facts},
        )
    save_bundle(output, base.manifest.labels, trunk.models)
    return changes, folds


def _listen(trunk: Trunk, clip: Clip) -> dict[str, _Heard]:
    embeddings = trunk.embed_file(clip.path)
    steps = len(embeddings)
    spans = timed_spans(clip, steps * STEP_SECONDS, partial(read_samples, clip.path))
    return {
        label: _Heard(embeddings, scores, truth_of([s for s in spans if s.label == label], steps))
        for label, scores in zip(trunk.model.entry.labels, trunk.scores(embeddings).T, strict=True)
    }


def _judged(
    model: str,
    label: str,
    heard: Sequence[_Heard],
    folds: Folds,
    rule: Rule,
    fit: Callable[[Sequence[_Heard]], _Shift],
) -> Change:
    def taken(parts: Iterable[Part]) -> list[_Heard]:
        return [heard[part.recording].part(part.steps) for part in parts]

    before: list[Track] = []
    after: list[Track] = []
    for fold in folds.parts:
        shift = fit(taken(part for other in folds.parts if other is not fold for part in other))
        before += [Track(own.scores, own.truth) for own in taken(fold)]
        after += map(shift.track, taken(fold))
    absent = sum(int(np.sum(own.truth == ABSENT)) for own in heard)
    return Change(model, label, counts_of(rule, before), counts_of(rule, after), absent)


def _fit(
    background: Floats, remembered: Floats, threshold: float, heard: Sequence[_Heard]
) -> _Shift:
    """Logistic regression from the old logits, with even odds at `threshold`."""
    stride = sum(len(own.truth) for own in heard) // _MOST_STEPS + 1
    sure = [own.part(np.flatnonzero(own.truth != UNSURE)[::stride]) for own in heard]
    embeddings = np.concatenate([background, *(own.embeddings for own in sure)])
    scores = np.concatenate([remembered, *(own.scores for own in sure)])
    old = _logits(scores) - _logits(np.array(threshold, np.float32))
    targets = np.concatenate([expit(old[: len(background)]), *(o.truth == PRESENT for o in sure)])
    shares = np.full(len(old), 1 / max(1, len(old) - len(background)), np.float32)
    shares[: len(background)] = _BACKGROUND_WEIGHT / len(background)

    # A unit that hardly ever fires must not be scaled up to look like the others.
    mean, variance = embeddings.mean(axis=0), embeddings.var(axis=0)
    scale = np.sqrt((variance + 0.1 * variance.mean()) * len(mean))
    inputs = np.hstack([(embeddings - mean) / scale, np.ones((len(old), 1), np.float32)])

    def loss(theta: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = old + inputs @ theta.astype(np.float32)
        misfit = np.sum(shares * (np.logaddexp(0, logits) - targets * logits), dtype=np.float64)
        gradient = (shares * (expit(logits) - targets)) @ inputs
        return float(misfit + _PENALTY / 2 * theta @ theta), gradient + _PENALTY * theta

    theta = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    weights = (theta[:-1] / scale).astype(np.float32)
    return _Shift(weights, float(theta[-1] - mean @ weights))


def _logits(scores: Floats) -> Floats:
    return np.asarray(logit(scores.clip(_EDGE, 1 - _EDGE)), np.float32)


def _write(
    shifts: Sequence[_Shift | None], graph: GraphBuilder, scores: str, embedding: str
) -> str:
    """A label without a shift keeps its very scores."""
    some = next(shift for shift in shifts if shift)
    filled = [shift or _Shift(np.zeros_like(some.weights), 0.0) for shift in shifts]
    inside = graph.op("Clip", scores, _EDGE, 1 - _EDGE)
    logits = graph.op("Log", graph.op("Div", inside, graph.op("Sub", 1.0, inside)))
    weights = np.stack([shift.weights for shift in filled], axis=1)
    added = graph.op("Gemm", embedding, weights, [shift.bias for shift in filled])
    shifted = graph.op("Sigmoid", graph.op("Add", logits, added))
    return graph.op("Where", [shift is not None for shift in shifts], shifted, scores)


def _mention_unused(label: str, heard: Sequence[_Heard], rule: Rule) -> None:
    if false := counts_of(rule, [Track(own.scores, own.truth) for own in heard])[1]:
        say(
            f"The corpus never labels {label}, so it stays as it is. The model hears "
            f"{false * STEP_SECONDS:.0f} s of it. If there is none, name it with --label too."
        )
