"""One ONNX graph on one thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from earmark.arrays import Floats
from earmark.detection.bundle import Bundle, ModelEntry
from earmark.errors import BundleError
from earmark.features.stream import features_of


def open_session(onnx_model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # More threads only spin. Analyses run side by side instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A memory plan is kept per input length, and lengths vary without end.
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(onnx_model, options, ["CPUExecutionProvider"])


class Graph:
    """Input `features` and output `scores`, each with one row per step."""

    def __init__(self, onnx_model: bytes) -> None:
        self._session = open_session(onnx_model)

    def run(self, features: Floats, output: str = "scores") -> Floats:
        result: Floats = self._session.run([output], {"features": features})[0]
        return result

    def run_with_embedding(self, features: Floats) -> Floats:
        """The columns of the scores, and then those of the embedding."""
        return np.hstack(self._session.run(["scores", "embedding"], {"features": features}))


def load_graph(bundle: Bundle, entry: ModelEntry) -> Graph:
    """Load a model, and try it on a moment of silence."""
    path, graph = bundle.folder / entry.file, bundle.graphs[entry.name]
    return _tried(path, graph, entry, lambda silence: silence, len(entry.labels))


def load_sound_graph(bundle: Bundle, entry: ModelEntry, net: Graph) -> Graph:
    """Load the graph of a net's named sounds, and try it on the net's embedding."""
    assert entry.sounds
    path, graph = bundle.folder / entry.sounds.file, bundle.sound_graphs[entry.name]
    embed = partial(net.run, output="embedding")
    return _tried(path, graph, entry, embed, len(entry.sounds.labels))


def _tried(
    path: Path,
    onnx_model: bytes,
    entry: ModelEntry,
    prepare: Callable[[Floats], Floats],
    labels: int,
) -> Graph:
    silence = features_of(
        np.zeros(4000, np.float32), entry.features, version=entry.features_version
    )
    try:
        graph = Graph(onnx_model)
        shape = graph.run(prepare(silence)).shape
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise BundleError(
            f"{path} does not run on {entry.features} features ({error}). "
            "Copy the bundle again, or train it again."
        ) from error
    if shape != (len(silence), labels):
        raise BundleError(
            f"{path} gives scores of shape {shape}, and the manifest promises "
            f"{(len(silence), labels)}. Train the bundle again."
        )
    return graph
