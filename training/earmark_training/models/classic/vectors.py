"""The training vectors, and the space that the detectors work in."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from earmark.arrays import Floats
from earmark.features.stream import features_of
from earmark_training.errors import CorpusError
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE

# Standard deviations along a label's own direction, and along one that tells kinds apart.
_LABEL_SPREAD, _KIND_SPREAD = 2.0, 0.5


def summary_of(samples: Floats) -> Floats:
    return features_of(samples, "summary")


@dataclass(frozen=True)
class Projection:
    """Standardises, then keeps the directions that tell kinds of sound apart."""

    matrix: Floats
    offset: Floats

    def __call__(self, summaries: NDArray[np.floating]) -> Floats:
        return summaries.astype(np.float32) @ self.matrix + self.offset


def fit_projection(scenes: Scenes, *, dimensions: int) -> Projection:
    """Linear discriminant analysis, with a class for each kind in each company of labels."""
    summaries = scenes.features[:, ::4].reshape(-1, scenes.features.shape[2]).astype(np.float64)
    present = (scenes.truth[:, ::4] == PRESENT).reshape(len(summaries), -1)
    keys = np.column_stack([scenes.kinds[:, ::4].ravel(), present])
    classes = np.unique(keys, axis=0, return_inverse=True)[1]
    scaler = StandardScaler().fit(summaries)
    analysis = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.01)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes of one vector
        analysis.fit(scaler.transform(summaries), classes)
    directions = analysis.scalings_[:, :dimensions]
    directions /= (scaler.transform(summaries) @ directions).std(axis=0)
    matrix = directions / scaler.scale_[:, None]
    return Projection(matrix.astype(np.float32), (-scaler.mean_ @ matrix).astype(np.float32))


def stretched_along_labels(projection: Projection, scenes: Scenes) -> Projection:
    """Its last directions give way to one per label, along which the vectors spread the widest.

    A mixture spends its components where the vectors spread, which is otherwise on kinds of noise.
    """
    summaries = scenes.features[:, ::4].reshape(-1, scenes.features.shape[2]).astype(np.float64)
    scaler = StandardScaler().fit(summaries)
    standard, directions = scaler.transform(summaries), []
    for truth in scenes.truth[:, ::4].reshape(len(summaries), -1).T:
        sure = truth != UNSURE
        directions.append(Ridge().fit(standard[sure], truth[sure]).coef_)
    own = np.transpose(directions)
    own *= _LABEL_SPREAD / (standard @ own).std(axis=0).clip(1e-9) / scaler.scale_[:, None]
    dimensions = len(projection.offset)
    kept = max(dimensions - len(directions), dimensions // 2)
    matrix = np.hstack([own, _KIND_SPREAD * projection.matrix[:, :kept]])
    return Projection(matrix.astype(np.float32), (-scaler.mean_ @ matrix).astype(np.float32))


def split_by_class(vectors: Floats, truth: NDArray[np.int8], label: str) -> tuple[Floats, Floats]:
    """The class vectors and the non-class vectors, each in the order of time."""
    inside, outside = vectors[truth == PRESENT], vectors[truth == ABSENT]
    if min(len(inside), len(outside)) < 100:
        raise CorpusError(
            f"The scenes hold {len(inside)} steps with {label!r} and {len(outside)} without, and "
            "each needs 100. Add clips, or raise --hours."
        )
    return inside, outside


def one_in_n(vectors: Floats, *, most: int) -> Floats:
    """Arias's first reduction: every Nth vector, with N set to leave at most `most`."""
    return vectors[:: -(-len(vectors) // most)]
