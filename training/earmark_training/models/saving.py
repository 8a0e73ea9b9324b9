"""A finished model, and the bundle that models are saved in."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from pydantic import JsonValue

from earmark.arrays import Floats
from earmark.detection.bundle import MANIFEST, Bundle, Manifest, ModelEntry, load_bundle
from earmark.errors import BundleError
from earmark.features import FeatureKind
from earmark_training.models.calibration import choose_rule
from earmark_training.models.live_graph import live_graph


@dataclass(frozen=True)
class TrainedModel:
    entry: ModelEntry
    graph: bytes
    background: bytes | None = None
    sounds: bytes | None = None  # the graph of `entry.sounds`

    @classmethod
    def load(cls, bundle: Bundle, entry: ModelEntry) -> "TrainedModel":
        background = (bundle.folder / entry.background).read_bytes() if entry.background else None
        return cls(
            entry, bundle.graphs[entry.name], background, bundle.sound_graphs.get(entry.name)
        )

    @property
    def mean_f1(self) -> float:
        return float(np.mean([scores["f1"] for scores in self.entry.scores.values()]))


def content_name(name: str, content: bytes, suffix: str) -> str:
    """Named by content, so that a new bundle never overwrites a file that the old one needs."""
    return f"{name}-{hashlib.sha256(content).hexdigest()[:8]}{suffix}"


def with_rules(
    model: onnx.ModelProto,
    *,
    name: str,
    family: str,
    features: FeatureKind,
    labels: Sequence[str],
    held_out_scores: Floats,
    held_out_truth: NDArray[np.int8],
    training: Mapping[str, JsonValue],
    steps_back: int = 0,
    steps_ahead: int = 0,
    background: bytes | None = None,
) -> TrainedModel:
    """Choose each label's rule on the held-out scenes, (scenes, steps, labels)."""
    chosen = {
        label: choose_rule(held_out_scores[..., column], held_out_truth[..., column], label)
        for column, label in enumerate(labels)
    }
    graph = model.SerializeToString()
    entry = ModelEntry(
        name=name,
        family=family,
        file=content_name(name, graph, ".onnx"),
        background=content_name(f"{name}-background", background, ".npz") if background else None,
        features=features,
        steps_back=steps_back,
        steps_ahead=steps_ahead,
        labels=list(labels),
        rules={label: rule for label, (rule, _) in chosen.items()},
        scores={label: scores for label, (_, scores) in chosen.items()},
        training=dict(training),
    )
    return TrainedModel(entry, graph, background)


def check_output(folder: Path) -> None:
    """Refuse, before the long work, a place where a bundle cannot be saved."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BundleError(
            f"{nearest} is not a folder that you may write to. Choose another output."
        )
    if (folder / MANIFEST).exists():
        load_bundle(folder)


def save_bundle(folder: Path, labels: Sequence[str], models: Sequence[TrainedModel]) -> None:
    """Replaces the bundle in one step: until the manifest is renamed, the old one is whole.

    A reader that then misses a file of the old one finds the new manifest, and starts again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    old = load_bundle(folder).manifest.models if (folder / MANIFEST).exists() else []
    entries = [_write_files(folder, model) for model in models]
    manifest = Manifest(labels=list(labels), models=entries)
    _replace(folder / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
    needed = {name for entry in entries for name in entry.files}
    for stale in {name for entry in old for name in entry.files} - needed:
        (folder / stale).unlink(missing_ok=True)


def _write_files(folder: Path, model: TrainedModel) -> ModelEntry:
    """The live graph is always derived afresh, so that it cannot lag behind the ordinary one."""
    live = live_graph(model.graph, model.entry)
    live_name = content_name(f"live-{model.entry.name}", live, ".onnx") if live else None
    entry = model.entry.model_copy(update={"live": live_name})
    files = {entry.file: model.graph, entry.background: model.background, entry.live: live}
    if entry.sounds:
        files[entry.sounds.file] = model.sounds
    for name, content in files.items():
        if name and content:
            _replace(folder / name, content)
    return entry


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
