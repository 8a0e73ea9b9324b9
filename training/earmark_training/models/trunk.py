"""A bundle's tcn as something to build on: its embedding, and its graph with new scores."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.detection.bundle import Bundle
from earmark.detection.graph import Graph
from earmark.detection.pipeline import FILE_BATCH_STEPS
from earmark.errors import BundleError, EarmarkError
from earmark.features.stream import STREAMS
from earmark.features.windowed import Windowed
from earmark.options import Options
from earmark.sources.files import open_file
from earmark_training.errors import CorpusError
from earmark_training.models.background import load_background
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.saving import TrainedModel, content_name

# Given a graph and the names of the old scores and the embedding, adds new scores and names them.
Rescoring = Callable[[GraphBuilder, str, str], str]


class Trunk:
    """The embedding is the net's last layer before its scores, one vector per step."""

    def __init__(self, bundle: Bundle) -> None:
        self.models = [TrainedModel.load(bundle, entry) for entry in bundle.manifest.models]
        model = next((model for model in self.models if model.background), None)
        if model is None or model.entry.background is None:
            raise BundleError(
                f"{bundle.folder} has no tcn to build on. Start from the shipped bundle instead."
            )
        self.model = model
        self.background = load_background(bundle.folder / model.entry.background)
        self._graph = Graph(model.graph)

    def embed(self, blocks: Iterable[Floats]) -> Floats:
        """(steps, width), just as the service computes them."""
        entry = self.model.entry
        stream = STREAMS[entry.features_version]([entry.features], batch_steps=1)
        window = Windowed(
            partial(self._graph.run, output="embedding"),
            before=entry.steps_back,
            after=entry.steps_ahead,
            batch=FILE_BATCH_STEPS,
        )
        parts = [window.push(stream.push(block)[entry.features]) for block in blocks]
        rest = stream.push(np.zeros(0, np.float32), last=True)[entry.features]
        parts.append(window.push(rest, last=True))
        return np.concatenate([part for part in parts if part is not None])

    def embed_file(self, path: Path) -> Floats:
        try:
            with open_file(path) as file:
                return self.embed(FileSource(file, Options()).blocks())
        except EarmarkError as error:
            raise CorpusError(f"{path}: {error}") from error

    def scores(self, embeddings: Floats) -> Floats:
        """(steps, labels), from the part of the graph that follows the embedding."""
        model = onnx.load_from_string(self.model.graph)
        makers = {name: node for node in model.graph.node for name in node.output}
        # Each earlier extension has passed the embedding on under a new name.
        source = "embedding"
        while makers[source].op_type == "Identity":
            source = makers[source].input[0]
        makers[source].CopyFrom(helper.make_node("Identity", ["features"], [source]))
        builder = GraphBuilder()
        builder.op("Identity", *builder.include(model, "features", "scores"), output="scores")
        head = builder.model([embeddings.shape[1]], {"scores": len(self.model.entry.labels)})
        return Graph(head.SerializeToString()).run(embeddings)

    def rescore(self, write: Rescoring, **changes: object) -> None:
        """Give the model new scores, and its entry in the manifest the `changes`."""
        old, builder = onnx.load_from_string(self.model.graph), GraphBuilder()
        scores, embedding = builder.include(old, "features", "scores", "embedding")
        embedding = builder.op("Identity", embedding, output="embedding")
        builder.op("Identity", write(builder, scores, embedding), output="scores")
        entry = self.model.entry.model_copy(update=changes)
        step_shape = [d.dim_value for d in old.graph.input[0].type.tensor_type.shape.dim[1:]]
        columns = {"scores": len(entry.labels), "embedding": self.background.shape[1]}
        graph = builder.model(step_shape, columns).SerializeToString()
        entry = entry.model_copy(update={"file": content_name(entry.name, graph, ".onnx")})
        place = self.models.index(self.model)
        self.model = self.models[place] = replace(self.model, entry=entry, graph=graph)
