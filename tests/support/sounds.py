"""A bundle whose named sounds are known, whatever the shipped bundle has.

Each is the net's own read-out of one of the four labels, so it is heard where that one is.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from earmark.detection.bundle import NamedSounds, load_bundle
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.saving import content_name, save_bundle
from earmark_training.models.trunk import Trunk

TWINS = {"dog": "applause", "siren": "music", "cough": "laughter"}
STEPS_BACK = 11
# These never reach their threshold. They stand for the many that a recording lacks.
UNHEARD = ["horn", "engine", "gunshot", "bell", "rain"]


def _graph(trunk):
    """The steps before count a little, so that a window which is too short changes the scores."""
    rows, labels = trunk.background.astype(np.float64), trunk.model.entry.labels
    inputs, width = np.column_stack([rows, np.ones(len(rows))]), rows.shape[1]
    scores, fits = trunk.scores(trunk.background).astype(np.float64), []
    for twin in TWINS.values():
        own = scores[:, labels.index(twin)]
        exact = (own > 1e-4) & (own < 1 - 1e-4)
        fits.append(np.linalg.lstsq(inputs[exact], logit(own[exact]), rcond=1e-6)[0])
    weights = np.array([*fits, *[[0] * width + [-9]] * len(UNHEARD)])
    shares = np.array([0.01] * STEPS_BACK + [1 - 0.01 * STEPS_BACK])
    graph = GraphBuilder()
    series = graph.op("Unsqueeze", graph.op("Transpose", "features"), [0])
    kernels = weights[:, :width, None] * shares
    logits = graph.op("Conv", series, kernels, weights[:, width], pads=(STEPS_BACK, 0))
    graph.op("Sigmoid", graph.op("Transpose", graph.op("Squeeze", logits, [0])), output="scores")
    return graph.model([width], {"scores": len(weights)}).SerializeToString()


def times(analysis, label):
    return [(s.start, s.end) for s in analysis.segments if s.label == label]


def save_with_sounds(folder):
    base = load_bundle()
    trunk = Trunk(base)
    graph, entry = _graph(trunk), trunk.model.entry
    sounds = NamedSounds(
        file=content_name("tcn-sounds", graph, ".onnx"),
        steps_back=STEPS_BACK,
        labels=[*TWINS, *UNHEARD],
        rules={name: entry.rules[TWINS.get(name, "applause")] for name in [*TWINS, *UNHEARD]},
        weak=["cough"],
        descriptions={"dog": "barks and howls", "siren": "of an ambulance"},
    )
    net = replace(trunk.model, entry=entry.model_copy(update={"sounds": sounds}), sounds=graph)
    save_bundle(folder, base.manifest.labels, [net, *trunk.models[1:]])
    return folder


def save_without_sounds(folder):
    base = load_bundle()
    models = [
        replace(model, entry=model.entry.model_copy(update={"sounds": None}), sounds=None)
        for model in Trunk(base).models
    ]
    save_bundle(folder, base.manifest.labels, models)
    return folder
