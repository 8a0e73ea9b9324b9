"""A kernel machine per label, on a reduced set of vectors."""

import warnings
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from earmark.arrays import Floats
from earmark_training.models.classic.reference import convert
from earmark_training.models.classic.vectors import one_in_n
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.settings import SvmSettings

_DEGREE = 3
_PENALTY = 3.0
_GAMMA_TIMES_DIMENSIONS = 0.5
_VECTORS_PER_CODE = 10
# Longer sums round worse and need more memory. With the column of zeros, it is a power of two.
_VECTORS_PER_SUM = 1023


@dataclass(frozen=True)
class SvmDetector:
    machine: SVC
    vectors_used: tuple[int, int]

    def margins(self, vectors: Floats) -> Floats:
        return np.asarray(self.machine.decision_function(vectors), np.float32)

    def facts(self) -> dict[str, JsonValue]:
        return {
            "vectors": list(self.vectors_used),
            "support_vectors": len(self.machine.support_),
            "converged": self.machine.fit_status_ == 0,
        }

    def write_reference(self, graph: GraphBuilder, vectors: str) -> str:
        """The margins as a column, through skl2onnx's `SVMClassifier` node."""
        model = convert(self.machine, {"zipmap": False})
        # Without probabilities, the first column is the margin and the second its negative.
        return graph.op("Gather", graph.include(model, vectors, "probabilities")[0], [0], axis=1)

    def write_fast(self, graph: GraphBuilder, vectors: str) -> str:
        """The same as matrix products, which ONNX Runtime runs many times faster."""
        machine = self.machine
        support, weights, gamma = machine.support_vectors_, machine.dual_coef_.T, machine.gamma
        if machine.kernel == "linear":
            return graph.op("Gemm", vectors, support.T @ weights, machine.intercept_)
        if machine.kernel == "poly":
            base = graph.op("Gemm", vectors, gamma * support.T, [machine.coef0])
            kernel = graph.op("Pow", base, float(_DEGREE))
            return graph.op("Gemm", kernel, weights, machine.intercept_)
        # log |weight| - gamma |x - s|^2 is linear in (x, |x|^2, 1).
        constants = np.log(np.abs(weights[:, 0])) - gamma * np.square(support).sum(axis=1)
        exponents = np.vstack([2 * gamma * support.T, np.full(len(support), -gamma), constants])
        extended, sums, signs = graph.shared(_with_norm_and_one, vectors), [], []
        for sign in (1.0, -1.0):
            own = exponents[:, np.sign(weights[:, 0]) == sign]
            for first in range(0, own.shape[1], _VECTORS_PER_SUM):
                part = own[:, first : first + _VECTORS_PER_SUM]
                sums.append(_one_plus_exponentials(graph, extended, part))
                signs.append([sign])
        offset = machine.intercept_ - np.sum(signs)
        return graph.op("Gemm", graph.op("Concat", *sums, axis=1), signs, offset)


def _with_norm_and_one(graph: GraphBuilder, vectors: str) -> str:
    norms = graph.op("ReduceSumSquare", vectors, axes=[1])
    return graph.op("Pad", graph.op("Concat", vectors, norms, axis=1), [0, 0, 0, 1], 1.0)


def _one_plus_exponentials(graph: GraphBuilder, rows: str, matrix: Floats) -> str:
    """`1 + exp(rows @ matrix).sum(axis=1)` as a column.

    That is the reciprocal of the share that a softmax gives to one more column of zeros. The
    softmax sums each row while it is in the cache, where `Exp` and a sum take a third longer.
    """
    shares = graph.op("Softmax", graph.op("MatMul", rows, np.pad(matrix, ((0, 0), (1, 0)))))
    return graph.op("Reciprocal", graph.op("Gather", shares, [0], axis=1))


def quantised(vectors: Floats, *, most: int, seed: int) -> Floats:
    """Arias's second reduction: the centres of a k-means codebook."""
    if len(vectors) <= most:
        return vectors
    codebook = MiniBatchKMeans(
        most, init="random", n_init=1, batch_size=4096, max_iter=8, random_state=seed
    )
    codebook.fit(one_in_n(vectors, most=_VECTORS_PER_CODE * most))
    return np.asarray(codebook.cluster_centers_, np.float32)


def fit_svm(inside: Floats, outside: Floats, settings: SvmSettings, *, seed: int) -> SvmDetector:
    inside, outside = (
        quantised(vectors, most=most, seed=seed)
        if settings.reduction == "vq"
        else one_in_n(vectors, most=most)
        for vectors, most in ((inside, settings.vectors), (outside, 2 * settings.vectors))
    )
    machine = SVC(
        C=_PENALTY,
        kernel=settings.kernel,
        gamma=_GAMMA_TIMES_DIMENSIONS / inside.shape[1],
        degree=_DEGREE,
        coef0=1.0,
        max_iter=10_000_000,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(np.vstack([inside, outside]), np.repeat([1, 0], [len(inside), len(outside)]))
    return SvmDetector(machine, (len(inside), len(outside)))
