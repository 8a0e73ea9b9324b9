"""`earmark train`: clips, to scenes, to models, to a bundle."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from earmark.detection.bundle import load_bundle
from earmark_training.corpus import Clip, labels_of
from earmark_training.errors import CorpusError
from earmark_training.models.classic.gmm import fit_gmm
from earmark_training.models.classic.hybrid import fit_hybrid
from earmark_training.models.classic.model import Fit, train_classic
from earmark_training.models.classic.svm import fit_svm
from earmark_training.models.classic.vectors import (
    Projection,
    fit_projection,
    stretched_along_labels,
    summary_of,
)
from earmark_training.models.saving import TrainedModel, check_output, save_bundle
from earmark_training.models.settings import GmmSettings, HybridSettings, Settings, SvmSettings
from earmark_training.scenes.dataset import Dataset, prepare
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.teacher import Teacher

_UPDATES_PER_HOUR = 200


def train(
    clips: Sequence[Clip], output: Path, settings: Settings, *, teacher: Teacher | None = None
) -> list[TrainedModel]:
    """The saved models, best first."""
    check_output(output)
    labels = tuple(label for label in labels_of(clips) if label not in settings.sounds)
    if not labels:
        raise CorpusError("No clip has a label. Label the sounds that you want to detect.")
    start = _starting_net(settings.tcn_start, labels) if settings.tcn_start else None
    dataset = prepare(clips, labels, settings)
    # On these small matrices, more threads only spin.
    with threadpool_limits(1):
        models = list(_classic_models(dataset, labels, settings))
    if "tcn" in settings.models:
        models.append(_tcn(dataset, labels, start, teacher, settings))
    models.sort(key=lambda model: -model.mean_f1)
    save_bundle(output, labels, models)
    return models


class _Classic(NamedTuple):
    family: str
    fit: Fit
    settings: GmmSettings | SvmSettings | HybridSettings
    stretch: Callable[[Projection, Scenes], Projection] = lambda projection, _: projection


def _classic_models(
    dataset: Dataset, labels: tuple[str, ...], settings: Settings
) -> Iterator[TrainedModel]:
    gmm, svm, hybrid, seed = settings.gmm, settings.svm, settings.hybrid, settings.seed
    families = {
        "gmm": _Classic(
            "generative", partial(fit_gmm, settings=gmm, seed=seed), gmm, stretched_along_labels
        ),
        "svm": _Classic("discriminative", partial(fit_svm, settings=svm, seed=seed), svm),
        "hybrid": _Classic("hybrid", partial(fit_hybrid, settings=hybrid), hybrid),
    }
    wanted = {name: family for name, family in families.items() if name in settings.models}
    if not wanted:
        return
    hours = settings.hours or float(np.clip(2 * dataset.corpus_hours, 1, 20))
    # These models cannot tell two events apart when they sound at once.
    scenes, held_out = dataset.scenes(summary_of, hours=hours, overlaps=False)
    for name, (family, fit, own, stretch) in wanted.items():
        yield train_classic(
            fit,
            name=name,
            family=family,
            labels=labels,
            projection=stretch(fit_projection(scenes, dimensions=own.dimensions), scenes),
            scenes=scenes,
            held_out=held_out,
            skl2onnx=settings.skl2onnx,
            training={"seed": settings.seed, "scene_hours": round(hours, 2), **asdict(own)},
        )


def _starting_net(folder: Path, labels: tuple[str, ...]) -> TrainedModel:
    bundle = load_bundle(folder)
    for entry in bundle.manifest.models:
        if entry.name == "tcn" and tuple(entry.labels) == labels:
            return TrainedModel.load(bundle, entry)
    raise CorpusError(
        f"{folder} has no tcn with exactly the corpus's labels ({', '.join(labels)}). "
        "Leave out --tcn-start to train a new net."
    )


def _tcn(
    dataset: Dataset,
    labels: tuple[str, ...],
    start: TrainedModel | None,
    teacher: Teacher | None,
    settings: Settings,
) -> TrainedModel:
    # Imported here, so that the other models train without PyTorch.
    from earmark_training.models.tcn.batches import absolute_log_mel
    from earmark_training.models.tcn.model import train_tcn

    hours = settings.tcn_hours or float(np.clip(10 * dataset.corpus_hours, 2, 100))
    scenes, held_out = dataset.scenes(
        absolute_log_mel, hours=hours, overlaps=True, listen=teacher.listen if teacher else None
    )
    return train_tcn(
        labels=labels,
        scenes=scenes,
        held_out=held_out,
        updates=settings.tcn_updates or round(_UPDATES_PER_HOUR * hours),
        start=start,
        teacher=teacher,
        settings=settings,
        training={"seed": settings.seed, "scene_hours": round(hours, 2)},
    )
