"""From scenes to a calibrated, quantised `tcn`."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from pydantic import JsonValue

from earmark.detection.graph import Graph
from earmark_training.jobs.cache import fingerprint
from earmark_training.models import tcn
from earmark_training.models.background import pack_background
from earmark_training.models.calibration import platt_scaling
from earmark_training.models.saving import TrainedModel, with_rules
from earmark_training.models.settings import Settings
from earmark_training.models.tcn.batches import levelled
from earmark_training.models.tcn.export import export, quantised
from earmark_training.models.tcn.fit import fit_network
from earmark_training.models.tcn.lessons import columns_in_favour
from earmark_training.models.tcn.network import STEPS_AHEAD, STEPS_BACK, Network
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.teacher import Teacher

_RANGE_SCENES, _BACKGROUND_SCENES = 200, 1000


def train_tcn(
    *,
    labels: Sequence[str],
    scenes: Scenes,
    held_out: Scenes,
    updates: int,
    start: TrainedModel | None,
    teacher: Teacher | None,
    settings: Settings,
    training: Mapping[str, JsonValue],
) -> TrainedModel:
    torch.set_num_threads(settings.jobs)
    if start:
        training = {**training, "started_from": start.entry.file}
    if teacher:
        training = {**training, "teacher": teacher.name}
    by_label = teacher.votes if teacher else {}
    votes = [(labels.index(label), vote) for label, own in by_label.items() for vote in own]
    key = fingerprint(scenes.key, updates, training, columns_in_favour(votes), code=(tcn,))
    network = fit_network(
        scenes,
        updates=updates,
        seed=settings.seed,
        checkpoint=settings.work_dir / f"tcn-{key}.pt",
        start=start.graph if start else None,
        votes=votes,
    )
    _calibrate(network, held_out, labels)
    model = quantised(export(network), map(levelled, scenes.features[:_RANGE_SCENES]))
    graph = Graph(model.SerializeToString())
    sampled = (
        graph.run(levelled(s), "embedding")[4::8] for s in scenes.features[:_BACKGROUND_SCENES]
    )
    return with_rules(
        model,
        name="tcn",
        family="neural",
        features="log_mel",
        labels=labels,
        held_out_scores=np.stack([graph.run(levelled(scene)) for scene in held_out.features]),
        held_out_truth=held_out.truth,
        training={**training, "updates": updates},
        steps_back=STEPS_BACK,
        steps_ahead=STEPS_AHEAD,
        background=pack_background(np.concatenate(list(sampled))),
    )


@torch.no_grad()
def _calibrate(network: Network, held_out: Scenes, labels: Sequence[str]) -> None:
    """Platt scaling, folded into the head."""
    inputs = (torch.from_numpy(levelled(scene))[None] for scene in held_out.features)
    margins = torch.cat([network.head(network.embed(scene)) for scene in inputs]).numpy()
    for column, label in enumerate(labels):
        slope, offset = platt_scaling(margins[..., column], held_out.truth[..., column], label)
        network.head.weight[column] *= slope
        network.head.bias[column] = network.head.bias[column] * slope + offset
