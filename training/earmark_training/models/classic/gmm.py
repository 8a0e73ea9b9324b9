"""Two Gaussian mixtures per label, fitted by EM and compared by their likelihood ratio."""

import warnings
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from earmark.arrays import Floats
from earmark_training.models.classic.reference import convert
from earmark_training.models.classic.vectors import one_in_n
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.settings import GmmSettings

# Below 1e-3, float32 misjudges silence by many nats. More also generalises better.
_ADDED_VARIANCE = 0.2
_VECTORS_PER_COMPONENT = 50


@dataclass(frozen=True)
class GmmDetector:
    inside: GaussianMixture
    outside: GaussianMixture
    vectors_used: tuple[int, int]

    def margins(self, vectors: Floats) -> Floats:
        """The log likelihood ratio, with its tails drawn in: they would swamp the calibration."""
        ratio = self.inside.score_samples(vectors) - self.outside.score_samples(vectors)
        return np.asarray(np.arcsinh(ratio / 2), np.float32)

    def facts(self) -> dict[str, JsonValue]:
        return {
            "vectors": list(self.vectors_used),
            "converged": bool(self.inside.converged_ and self.outside.converged_),
        }

    def write_reference(self, graph: GraphBuilder, vectors: str) -> str:
        """The margins as a column, through skl2onnx's own graphs."""
        likelihoods = [
            graph.include(convert(mixture, {"score_samples": True}), vectors, "score_samples")[0]
            for mixture in (self.inside, self.outside)
        ]
        return _margins(graph, *likelihoods)

    def write_fast(self, graph: GraphBuilder, vectors: str) -> str:
        """The same, with the components of both mixtures in one matrix product."""
        products = graph.shared(_products, vectors, self.inside.means_.shape[1] + 1)
        inside, outside = _coefficients(self.inside), _coefficients(self.outside)
        both = graph.op("MatMul", products, np.hstack([inside, outside]))
        sides = (
            graph.op("Slice", both, [first], [first + own.shape[1]], [1])
            for first, own in ((0, inside), (inside.shape[1], outside))
        )
        return _margins(graph, *(_log_sum_exp(graph, side) for side in sides))


def fit_gmm(inside: Floats, outside: Floats, settings: GmmSettings, *, seed: int) -> GmmDetector:
    samples = [one_in_n(vectors, most=settings.vectors) for vectors in (inside, outside)]
    mixtures = []
    for vectors in samples:
        components = max(1, min(settings.components, len(vectors) // _VECTORS_PER_COMPONENT))
        mixture = GaussianMixture(
            components,
            covariance_type=settings.covariance,
            reg_covar=_ADDED_VARIANCE,
            tol=5e-3,
            random_state=seed,
        )
        # Whether EM converged goes into the manifest instead.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixtures.append(mixture.fit(vectors.astype(np.float64)))
    return GmmDetector(mixtures[0], mixtures[1], (len(samples[0]), len(samples[1])))


def _margins(graph: GraphBuilder, inside: str, outside: str) -> str:
    return graph.op("Asinh", graph.op("Mul", graph.op("Sub", inside, outside), 0.5))


def _products(graph: GraphBuilder, vectors: str, size: int) -> str:
    """The products of all pairs of (x, 1): it times itself, rotated by 0 to half its `size`."""
    extended = graph.op("Pad", vectors, [0, 0, 0, 1], 1.0)
    twice = graph.op("Concat", extended, extended, axis=1)
    rotated = (graph.op("Slice", twice, [n], [n + size], [1]) for n in range(size // 2 + 1))
    return graph.op("Concat", *(graph.op("Mul", extended, own) for own in rotated), axis=1)


def _coefficients(mixture: GaussianMixture) -> Floats:
    """From `_products` to each component's weighted log density: (products, components)."""
    dimensions = mixture.means_.shape[1]
    roots, size = mixture.precisions_cholesky_, dimensions + 1
    if mixture.covariance_type == "diag":
        roots = roots[:, None, :] * np.eye(dimensions)
    whitening = np.concatenate([roots, -mixture.means_[:, None] @ roots], axis=1)
    forms = -0.5 * whitening @ whitening.mT
    forms[:, -1, -1] += (
        np.log(mixture.weights_)
        + np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        - dimensions / 2 * np.log(2 * np.pi)
    )
    shifts, places = np.divmod(np.arange((size // 2 + 1) * size), size)
    # A product stands for both sides of the diagonal, unless its mirror image is there too.
    sides = np.where(2 * shifts % size, 2, 1)
    return np.asarray((sides * forms[:, places, (places + shifts) % size]).T, np.float32)


def _log_sum_exp(graph: GraphBuilder, rows: str) -> str:
    """As a column. `ReduceLogSumExp` is slower, and `Log` rounds a row by its place."""
    greatest = (graph.op("ReduceMax", x, axes=[1]) for x in (rows, graph.op("LogSoftmax", rows)))
    return graph.op("Sub", *greatest)
