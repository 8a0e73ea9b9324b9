"""A new class's detector on the embedding: a small hidden layer, and then the hybrid estimator."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from earmark.arrays import Floats
from earmark_training.hybrid import HybridClassifier
from earmark_training.models.classic.hybrid import HybridDetector
from earmark_training.models.onnx_graph import GraphBuilder

# A sound alone, under speech and under music lies in three places, which no one plane cuts off.
_HIDDEN_UNITS = 64
# Few passes and a strong penalty keep the layer from learning its few clips by heart.
_PASSES, _PENALTY = 12, 0.3
_LAM = 0.1
# A few recordings cannot tell which of the faint directions are chance.
_VAR_SMOOTHING = 1.0


@dataclass(frozen=True)
class _HiddenLayer:
    weights: Floats
    biases: Floats

    def __call__(self, embeddings: Floats) -> Floats:
        return np.asarray(np.maximum(embeddings @ self.weights + self.biases, 0))


@dataclass(frozen=True)
class ClassHead:
    hidden: _HiddenLayer
    detector: HybridDetector

    def margins(self, embeddings: Floats) -> Floats:
        return self.detector.margins(self.hidden(embeddings))

    def write(self, graph: GraphBuilder, embedding: str) -> str:
        mixed = graph.op("Gemm", embedding, self.hidden.weights, self.hidden.biases)
        return self.detector.write_fast(graph, graph.op("Relu", mixed))


def fit_class_head(
    inside: Floats, outside: Floats, unlabelled: Floats | None, *, seed: int
) -> ClassHead:
    embeddings = np.vstack([outside, inside])
    classes = np.repeat([0, 1], [len(outside), len(inside)])
    estimator = HybridClassifier(
        "shared-covariance", lam=_LAM, var_smoothing=_VAR_SMOOTHING, max_iter=100, tol=1e-4
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        hidden = _fit_hidden_layer(embeddings, classes, seed)
        extra = None if unlabelled is None else hidden(unlabelled)
        estimator.fit(hidden(embeddings), classes, X_unlabelled=extra)
    return ClassHead(hidden, HybridDetector(estimator))


def _fit_hidden_layer(embeddings: Floats, classes: NDArray[np.int64], seed: int) -> _HiddenLayer:
    """The first layer of a perceptron for the same task, with its input's scaling folded in."""
    mean, spread = embeddings.mean(axis=0), embeddings.std()
    perceptron = MLPClassifier(
        (_HIDDEN_UNITS,), alpha=_PENALTY, max_iter=_PASSES, random_state=seed
    ).fit((embeddings - mean) / spread, classes)
    weights = perceptron.coefs_[0] / spread
    return _HiddenLayer(weights, perceptron.intercepts_[0] - mean @ weights)
