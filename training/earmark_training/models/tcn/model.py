"""From scenes to a calibrated, quantised `tcn`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from pydantic import JsonValue

from earmark.arrays import Floats
from earmark.detection.bundle import NamedSounds
from earmark.detection.graph import Graph
from earmark.detection.segments import Rule
from earmark_training.jobs.cache import fingerprint
from earmark_training.models import tcn
from earmark_training.models.background import pack_background
from earmark_training.models.calibration import Truth, platt_scaling
from earmark_training.models.saving import TrainedModel, content_name, with_rules
from earmark_training.models.settings import Settings
from earmark_training.models.tcn.augmentation import HEARD_STRIDE
from earmark_training.models.tcn.batches import levelled
from earmark_training.models.tcn.export import export, export_sounds, quantised
from earmark_training.models.tcn.fit import fit_network
from earmark_training.models.tcn.lessons import columns_in_favour
from earmark_training.models.tcn.network import (
    SOUND_STEPS_BACK,
    STEPS_AHEAD,
    STEPS_BACK,
    Network,
    SoundNet,
)
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.teacher import Teacher

_RANGE_SCENES, _BACKGROUND_SCENES = 200, 1000
_SOUND_RULE = Rule(threshold=0.5, smoothing=0.288, min_duration=0.2, min_gap=0.5)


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
    columns = [*labels, *settings.sounds]
    votes = [(columns.index(label), vote) for label, own in by_label.items() for vote in own]
    voting = columns_in_favour([vote for vote in votes if vote[0] < len(labels)])
    key = fingerprint(scenes.key, updates, training, voting, code=(tcn,))
    network = fit_network(
        scenes,
        updates=updates,
        seed=settings.seed,
        checkpoint=settings.work_dir / f"tcn-{key}.pt",
        start=start.graph if start else None,
        sounds_start=start.sounds if start else None,
        votes=votes,
    )
    _calibrate(network.head, _margins(network, held_out), held_out.truth, labels)
    model = quantised(export(network), map(levelled, scenes.features[:_RANGE_SCENES]))
    graph = Graph(model.SerializeToString())
    embeddings = np.stack(
        [graph.run(levelled(s), "embedding") for s in scenes.features[:_BACKGROUND_SCENES]]
    )
    trained = with_rules(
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
        background=pack_background(np.concatenate(embeddings[:, 4::8])),
    )
    if not network.sounds:
        return trained
    truth = scenes.truth[:_BACKGROUND_SCENES, ::HEARD_STRIDE, len(labels) :]
    return _with_sounds(trained, network.sounds, embeddings, truth, settings.sounds)


@torch.no_grad()
def _with_sounds(
    trained: TrainedModel, net: SoundNet, embeddings: Floats, truth: Truth, names: Sequence[str]
) -> TrainedModel:
    """Calibrated on training scenes, because the held-out clips hold too few of each sound."""
    _calibrate(net.head, net.head(net.embed(torch.from_numpy(embeddings))).numpy(), truth, names)
    graph = quantised(export_sounds(net), embeddings[:_RANGE_SCENES]).SerializeToString()
    sounds = NamedSounds(
        file=content_name("tcn-sounds", graph, ".onnx"),
        steps_back=SOUND_STEPS_BACK,
        labels=list(names),
        rules=dict.fromkeys(names, _SOUND_RULE),
    )
    return replace(trained, entry=trained.entry.model_copy(update={"sounds": sounds}), sounds=graph)


@torch.no_grad()
def _margins(network: Network, scenes: Scenes) -> Floats:
    inputs = (torch.from_numpy(levelled(scene))[None] for scene in scenes.features)
    return torch.cat([network.head(network.embed(scene)) for scene in inputs]).numpy()


@torch.no_grad()
def _calibrate(head: torch.nn.Linear, margins: Floats, truth: Truth, labels: Sequence[str]) -> None:
    """Platt scaling, folded into the head."""
    for column, label in enumerate(labels):
        slope, offset = platt_scaling(margins[..., column], truth[..., column], label)
        head.weight[column] *= slope
        head.bias[column] = head.bias[column] * slope + offset
