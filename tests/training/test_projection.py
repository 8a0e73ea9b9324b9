import numpy as np
import pytest

from earmark_training.models.classic.vectors import fit_projection, stretched_along_labels
from earmark_training.scenes.maker import Scenes


def test_the_mixtures_vectors_spread_widest_along_a_label_and_not_along_kinds_of_noise():
    rng = np.random.default_rng(0)
    kinds, truth = rng.integers(8, size=(20, 160)), rng.integers(2, size=(20, 160, 1))
    features = 5 * rng.normal(size=(8, 12))[kinds] + rng.normal(size=(20, 160, 12))
    features[..., :1] += 4 * truth
    scenes = Scenes(features.astype("f2"), truth.astype("i1"), kinds.astype("i2"), key="")
    plain = fit_projection(scenes, dimensions=6)
    stretched = stretched_along_labels(plain, scenes)
    vectors = stretched(scenes.features).reshape(-1, 6)
    assert stretched.matrix.shape == plain.matrix.shape
    assert vectors.std(axis=0) == pytest.approx([2, *[0.5] * 5], rel=0.1)
    assert np.corrcoef(vectors[:, 0], truth.ravel())[0, 1] > 0.5
