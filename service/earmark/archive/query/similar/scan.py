"""One pass over the stored vectors. It compares every one, so no match is missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.archive.tenant import Tenant
from earmark.arrays import Floats
from earmark.detection.vectors import SCALE, VECTOR_S, WIDTH
from earmark.store.analyses import read_data

# The most vectors in a row that are compared as one. So many zeros lie between two recordings.
WINDOW = 5
LAG = 2  # the mean distance of two vectors in a window
_GAP = bytes(WINDOW * WIDTH)
_BLOCK_VECTORS, _BLOCK_RECORDINGS = 40_000, 500
_CACHED_VECTORS = 1024  # as floats, they stay in the processor's cache


class Candidate(NamedTuple):
    """A recording that the filters let through."""

    analysis: int
    number: int
    duration_ms: int


@dataclass(frozen=True)
class Block:
    """Some whole recordings, end to end."""

    recordings: list[Candidate]
    starts: list[float]  # the time of each one's first vector
    firsts: NDArray[np.int64]  # its place in the block
    lengths: NDArray[np.int64]
    cosines: Floats  # (queries, vectors)
    steadiness: Floats  # each vector's cosine with the one LAG places on


def scan(
    tenant: Tenant, candidates: Sequence[Candidate], net: str, queries: Floats
) -> Iterator[Block]:
    """The queries have shape (queries, WIDTH). Recordings without this net's vectors are passed."""
    queries = queries / np.float32(SCALE)
    for batch in _batches(candidates):
        with tenant.reading() as connection:
            chunks = read_data(connection, batch, net)
        recordings, starts, lengths, parts = [], [], [], [_GAP]
        for analysis, group in groupby(chunks, key=lambda chunk: chunk[0]):
            _, times, data = zip(*group, strict=True)
            recordings.append(batch[analysis])
            starts.append(times[0])
            lengths.append(sum(map(len, data)) // WIDTH)
            parts += [*data, _GAP]
        if recordings:
            vectors = np.frombuffer(b"".join(parts), np.int8).reshape(-1, WIDTH)
            counts = np.array(lengths)
            firsts = np.cumsum(counts + WINDOW) - counts
            yield Block(recordings, starts, firsts, counts, *_products(queries, vectors))


def _batches(candidates: Sequence[Candidate]) -> Iterator[dict[int, Candidate]]:
    batch: dict[int, Candidate] = {}
    vectors = 0.0
    for candidate in candidates:
        batch[candidate.analysis] = candidate
        vectors += candidate.duration_ms / 1000 / VECTOR_S
        if vectors >= _BLOCK_VECTORS or len(batch) == _BLOCK_RECORDINGS:
            yield batch
            batch, vectors = {}, 0
    if batch:
        yield batch


def _products(queries: Floats, vectors: NDArray[np.int8]) -> tuple[Floats, Floats]:
    products = np.zeros((len(queries), len(vectors)), np.float32)
    steadiness = np.zeros(len(vectors), np.float32)
    for first in range(0, len(vectors) - LAG, _CACHED_VECTORS):
        floats = vectors[first : first + _CACHED_VECTORS + LAG].astype(np.float32)
        part = slice(first, first + len(floats) - LAG)
        np.matmul(queries, floats[:-LAG].T, out=products[:, part])
        np.einsum("ij,ij->i", floats[:-LAG], floats[LAG:], out=steadiness[part])
    return products, steadiness / np.float32(SCALE**2)


def along(rows: Sequence[Floats] | Floats) -> Floats:
    """For each place, the mean of the first row there, of the second one place on, and so on."""
    total: Floats = rows[0].copy()
    for step in range(1, len(rows)):
        total[:-step] += rows[step][step:]
    total /= len(rows)
    return total
