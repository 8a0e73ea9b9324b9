"""Vectors for search by example: the net's embedding, a second at a time, in 64 bytes.

A bundle's background is its net's output for ordinary sounds. Adapting and extending change neither
the net nor the background, so the background identifies the net.
"""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

import earmark_models
from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS
from earmark.detection.spool import Spool, SpooledArray
from earmark.errors import BundleError

# These are part of the store's format. A vector has the length SCALE.
WIDTH, SCALE, VECTOR_STEPS = 64, 127, 10
VECTOR_S = round(VECTOR_STEPS * STEP_SECONDS, 6)
PREFIX = "vectors/"


@dataclass(frozen=True, eq=False)
class Projection:
    """From pooled embeddings to vectors."""

    name: str  # of the array. Only vectors of one name can be compared
    centre: Floats
    axes: Floats  # (embedding, WIDTH)

    @classmethod
    def of(cls, background: bytes) -> Self:
        """The one that was fitted for this net, or else its half-whitened principal components."""
        path = fitted_path(background)
        fitted = path.read_bytes() if path.exists() else b""
        name = PREFIX + hashlib.sha256(background + fitted).hexdigest()[:16]
        if fitted:
            with np.load(io.BytesIO(fitted)) as stored:
                return cls(name, stored["centre"], stored["axes"])
        rows = np.sqrt(unpack_background(background), dtype=np.float64)
        variances, axes = (own[..., -WIDTH:] for own in np.linalg.eigh(np.cov(rows.T)))
        # An axis may come out either way round, and machines must agree.
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(WIDTH)])
        axes /= np.maximum(variances, 1e-3 * variances[-1]) ** 0.25
        return cls(name, rows.mean(axis=0).astype(np.float32), axes.astype(np.float32))

    def __call__(self, rows: Floats) -> NDArray[np.int8]:
        return np.rint(SCALE * unit((rows - self.centre) @ self.axes)).astype(np.int8)


def fitted_path(background: bytes) -> Path:
    return earmark_models.PROJECTIONS / f"{hashlib.sha256(background).hexdigest()[:16]}.npz"


def unpack_background(background: bytes) -> Floats:
    try:
        with np.load(io.BytesIO(background), allow_pickle=False) as stored:
            return np.asarray(stored["codes"] * stored["step"], np.float32)
    except Exception as error:  # zipfile, zlib and NumPy share no narrower base class
        raise BundleError(
            f"The bundle's background file is damaged ({error}). Copy the bundle again."
        ) from error


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def pooled(embeddings: Floats) -> Floats:
    """(steps, width) -> (seconds, width). The root keeps a few strong units from deciding all."""
    whole = len(embeddings) // VECTOR_STEPS
    groups = embeddings[: whole * VECTOR_STEPS].reshape(whole, VECTOR_STEPS, embeddings.shape[1])
    rows, rest = groups.mean(axis=1), embeddings[whole * VECTOR_STEPS :]
    if 2 * len(rest) >= VECTOR_STEPS or not whole:
        rows = np.concatenate([rows, rest.mean(axis=0, keepdims=True)])
    return np.asarray(np.sqrt(rows))


class VectorCollector:
    def __init__(self, projection: Projection, spool: Spool, *, start_s: float) -> None:
        self._projection = projection
        self._waiting: Floats = np.zeros((0, len(projection.centre)), np.float32)
        self._vectors = SpooledArray(spool, start_s, VECTOR_S)

    def push(self, embeddings: Floats) -> None:
        held = np.concatenate([self._waiting, embeddings])
        # One whole group stays behind, so that the end is pooled as in a single call.
        ready = max(0, len(held) // VECTOR_STEPS - 1) * VECTOR_STEPS
        if ready:
            self._vectors.extend(self._projection(pooled(held[:ready])))
        self._waiting = held[ready:]

    def finish(self) -> dict[str, SpooledArray]:
        if not len(self._waiting):
            return {}
        self._vectors.extend(self._projection(pooled(self._waiting)))
        return {self._projection.name: self._vectors}
