"""`earmark tune`: new rules from a user's labels. No weight changes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.detection.bundle import Bundle
from earmark.detection.segments import Rule
from earmark.options import Options
from earmark_training.corpus import Clip, labels_of
from earmark_training.errors import CorpusError
from earmark_training.evaluation.comparison import Change, Folds, folds_of
from earmark_training.evaluation.measures import Tally
from earmark_training.evaluation.run import evaluate_bundle, shared_labels
from earmark_training.models.rules import (
    LIVE_DELAY_S,
    Counts,
    Grid,
    Track,
    best_rule,
    counts_of,
    described,
    f1_of,
    live_delay,
    scores_of,
)
from earmark_training.models.saving import TrainedModel, check_output, save_bundle
from earmark_training.scenes.mixer import ABSENT

_GRID = Grid()


def tune(
    clips: Sequence[Clip], base: Bundle, output: Path, options: Options
) -> tuple[list[Change], Folds]:
    """`options` may name models and labels. A rule changes only where that gains."""
    check_output(output)
    if unseen := set(shared_labels(base, clips, options)).difference(labels_of(clips)):
        raise CorpusError(
            f"The corpus has no {min(unseen)!r}, so no rule can be chosen for it. Label some, "
            "or use `earmark train --adapt`, which also learns from where a sound is absent."
        )
    models = {entry.name: TrainedModel.load(base, entry) for entry in base.manifest.models}
    tallies = evaluate_bundle(base, clips, options).tallies
    any_tally = next(tally for own in tallies.values() for tally in own.values())
    folds, changes = folds_of(clips, [len(truth) for truth in any_tally.truth]), []
    for name, own in tallies.items():
        for label, tally in own.items():
            entry = models[name].entry
            # The first model is the one that streams.
            live = name == base.manifest.models[0].name
            old = entry.all_rules[label]
            delay_s = max(LIVE_DELAY_S, live_delay(old)) if live else math.inf
            rule, change = _searched(name, label, tally, folds, old, delay_s)
            changes.append(change)
            if change.gains:
                update = {
                    "scores": {**entry.scores, label: scores_of(change.after)},
                    "training": {**entry.training, f"tuned {label}": {"recordings": len(clips)}},
                }
                tuned = entry.with_rule(label, rule).model_copy(update=update)
                models[name] = replace(models[name], entry=tuned)
    save_bundle(output, base.manifest.labels, list(models.values()))
    return changes, folds


def _searched(
    model: str, label: str, tally: Tally, folds: Folds, old: Rule, most_delay_s: float
) -> tuple[Rule, Change]:
    """The rule for all recordings, and how the same search does on each fold without seeing it."""
    tracks = [
        [Track(tally.scores[p.recording][p.steps], tally.truth[p.recording][p.steps]) for p in fold]
        for fold in folds.parts
    ]
    counts = np.stack([_GRID.counts(fold) for fold in tracks])

    def chosen(found: Counts) -> Rule:
        if not found[..., 0].any():
            return old
        return best_rule(_GRID, f1_of(found), near=old, most_delay_s=most_delay_s)

    total = counts.sum(axis=0)
    after = [counts_of(chosen(total - own), fold) for own, fold in zip(counts, tracks, strict=True)]
    before = [counts_of(old, fold) for fold in tracks]
    rule = chosen(total)
    absent = sum(int(np.sum(truth == ABSENT)) for truth in tally.truth)
    return rule, Change(
        model, label, np.sum(before, axis=0), np.sum(after, axis=0), absent, described(rule)
    )
