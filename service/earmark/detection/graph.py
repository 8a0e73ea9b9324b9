"""One ONNX graph on one thread."""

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
    path = bundle.folder / entry.file
    silence = features_of(
        np.zeros(4000, np.float32), entry.features, version=entry.features_version
    )
    try:
        graph = Graph(bundle.graphs[entry.name])
        shape = graph.run(silence).shape
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise BundleError(
            f"{path} does not run on {entry.features} features ({error}). "
            "Copy the bundle again, or train it again."
        ) from error
    if shape != (len(silence), len(entry.labels)):
        raise BundleError(
            f"{path} gives scores of shape {shape}, and the manifest promises "
            f"{(len(silence), len(entry.labels))}. Train the bundle again."
        )
    return graph
