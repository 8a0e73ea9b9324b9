"""`earmark train --extend`: new classes as small heads on the tcn's embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from earmark.arrays import Floats
from earmark.detection.bundle import Bundle
from earmark.detection.segments import Rule
from earmark.sources.listing import Listing
from earmark_training.corpus import Clip, Span, labels_of
from earmark_training.corpus.chunking import (
    COUNTER_EXAMPLE,
    FEWEST_EXAMPLES,
    check_examples,
    into_pieces,
    without_doubt,
)
from earmark_training.corpus.decoding import StoredClip, store_clips
from earmark_training.errors import CorpusError
from earmark_training.jobs.progress import counted, say
from earmark_training.models.calibration import platt_scaling
from earmark_training.models.class_head import ClassHead, fit_class_head
from earmark_training.models.classic.vectors import one_in_n
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.rules import (
    LIVE_DELAY_S,
    Grid,
    Track,
    best_rule,
    counts_of,
    f1_of,
    scores_of,
)
from earmark_training.models.saving import TrainedModel, check_output, save_bundle
from earmark_training.models.settings import Settings
from earmark_training.models.trunk import Trunk
from earmark_training.scenes.composer import Composer
from earmark_training.scenes.mixer import ABSENT, PRESENT, SCENE_SECONDS

OPEN_CLIPS = Path(__file__).parent.with_name("open_clips")
_FOLDS = FEWEST_EXAMPLES
_SCENE_HOURS = 1.5
_MOST_UNLABELLED = 20_000
# Recordings from elsewhere score lower than examples that were held out of the same collection.
_THRESHOLD_SHARE = 0.85
_GRID = Grid(min_gaps=(0.3, 0.8))
_USUAL_RULE = Rule(threshold=0.3, smoothing=0.48, min_duration=0.35, min_gap=0.8)


@dataclass(frozen=True)
class _Fold:
    """Scenes made from a third of the examples, and a third of the background."""

    embeddings: Floats  # (scenes, steps, width)
    truth: NDArray[np.int8]  # (scenes, steps)


def extend(
    clips: Sequence[Clip],
    base: Bundle,
    output: Path,
    settings: Settings,
    *,
    unlabelled: Sequence[Path],
) -> list[TrainedModel]:
    check_output(output)
    trunk = Trunk(base)
    labels = [label for label in labels_of(clips) if label not in base.manifest.labels]
    if not labels:
        raise CorpusError(
            f"The corpus has no class beyond {', '.join(base.manifest.labels)}. Label a new one."
        )
    check_examples(clips, labels)
    settings.work_dir.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        pieces = into_pieces(store_clips([*clips, *_company()], settings.work_dir, jobs=1))
        extra = _embed_unlabelled(unlabelled, trunk)
        for label in labels:
            folds = _folds(without_doubt(pieces, label), label, trunk, settings)
            _add_class(trunk, label, folds, extra, settings.seed)
    save_bundle(output, [*base.manifest.labels, *labels], trunk.models)
    return trunk.models


def _company() -> list[Clip]:
    """Speech, music, applause and laughter for the new sounds to be heard among."""
    paths = sorted(OPEN_CLIPS.glob("*.flac"))
    return [Clip(path, (Span(path.name.split("-")[0]),), group=path.name) for path in paths]


def _embed_unlabelled(paths: Sequence[Path], trunk: Trunk) -> Floats | None:
    if not paths:
        return None
    files = [Path(item.path) for item in Listing(paths).entries if item.expected]
    if not files:
        raise CorpusError(f"{paths[0]} holds no recordings. Check the --unlabelled path.")
    most = max(1, _MOST_UNLABELLED // len(files))
    read = counted(files, total=len(files), task="Reading unlabelled audio")
    return np.concatenate([one_in_n(trunk.embed_file(path), most=most) for path in read])


def _folds(
    pieces: Sequence[StoredClip], label: str, trunk: Trunk, settings: Settings
) -> list[_Fold]:
    groups = sorted({piece.clip.group for piece in pieces if label in piece.clip.labels})
    if len(groups) < 2:
        raise CorpusError(f"All examples of {label!r} are one stretch or group. Add separate ones.")
    count = min(_FOLDS, len(groups))
    fold_of = {group: index % count for index, group in enumerate(groups)}
    each = round((settings.hours or _SCENE_HOURS) * 3600 / SCENE_SECONDS / count)
    folds = []
    for fold, others in enumerate(np.array_split(trunk.background, count)):
        own = [p for p in pieces if label not in p.clip.labels or fold_of[p.clip.group] == fold]
        # As events of their own, counter-examples are heard as often as the class, and as clearly.
        rivals = [COUNTER_EXAMPLE] * any(COUNTER_EXAMPLE in p.clip.labels for p in own)
        composer = Composer(
            own, ("speech", "music", *rivals, label), events_share=0.4 + 0.3 * len(rivals)
        )
        rngs = (np.random.default_rng([settings.seed, fold, n]) for n in range(each))
        task = f"Composing {label}, part {fold + 1} of {count}"
        scenes = [composer.compose(rng) for rng in counted(rngs, total=each, task=task, lines=1)]
        embeddings = np.stack([trunk.embed([scene.samples]) for scene in scenes])
        truth = np.stack([scene.truth[:, -1] for scene in scenes])
        others = others[: len(others) // truth.shape[1] * truth.shape[1]].reshape(
            -1, *embeddings.shape[1:]
        )
        absent = np.full(others.shape[:2], ABSENT, np.int8)
        folds.append(_Fold(np.concatenate([embeddings, others]), np.concatenate([truth, absent])))
    return folds


def _fit(folds: Sequence[_Fold], unlabelled: Floats | None, seed: int) -> ClassHead:
    embeddings = np.concatenate([fold.embeddings for fold in folds])
    truth = np.concatenate([fold.truth for fold in folds])
    inside = one_in_n(embeddings[truth == PRESENT], most=6000)
    outside = one_in_n(embeddings[truth == ABSENT], most=20_000)
    return fit_class_head(inside, outside, unlabelled, seed=seed)


def _add_class(
    trunk: Trunk, label: str, folds: Sequence[_Fold], unlabelled: Floats | None, seed: int
) -> None:
    """Each fold is scored by a fit to the others. That settles the calibration and the rule."""
    truth = np.concatenate([fold.truth for fold in folds])
    margins = np.concatenate(
        [
            _fit([other for other in folds if other is not fold], unlabelled, seed)
            .margins(fold.embeddings.reshape(-1, fold.embeddings.shape[2]))
            .reshape(fold.truth.shape)
            for fold in folds
        ]
    )
    slope, offset = platt_scaling(margins, truth, label)
    tracks = list(map(Track, expit(slope * margins + offset), truth))
    merits = f1_of(_GRID.counts(tracks))
    rule = best_rule(_GRID, merits, near=_USUAL_RULE, most_delay_s=LIVE_DELAY_S)
    levels = rule.model_dump(include={"threshold", "sustain"}, exclude_none=True)
    rule = rule.model_copy(update={x: round(_THRESHOLD_SHARE * levels[x], 3) for x in levels})
    scores = scores_of(counts_of(rule, tracks))
    say(
        f"{label}: F1 {scores['f1']:.1f} on examples held out in turn, threshold {rule.threshold:g}"
    )
    head = _fit(folds, unlabelled, seed)

    def write(graph: GraphBuilder, old_scores: str, embedding: str) -> str:
        margin = head.write(graph, embedding)
        score = graph.op("Sigmoid", graph.op("Add", graph.op("Mul", margin, slope), offset))
        return graph.op("Concat", old_scores, score, axis=1)

    entry = trunk.model.entry
    trunk.rescore(
        write,
        labels=[*entry.labels, label],
        rules={**entry.rules, label: rule},
        scores={**entry.scores, label: scores},
        training={**entry.training, f"extended with {label}": head.detector.facts()},
    )
