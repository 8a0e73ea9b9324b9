"""Airings of an example: its vectors propose places, and the fingerprints decide."""

from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from earmark.archive.examples import Example
from earmark.archive.query.similar.fingerprints import Template
from earmark.archive.query.similar.scan import WINDOW, Block, along
from earmark.arrays import Floats
from earmark.detection.findings import FINGERPRINT
from earmark.detection.vectors import VECTOR_S, unit
from earmark.intervals import Interval, overlap
from earmark.store.analyses import read_arrays

_LEAST_COSINE, _MOST_PLACES = 0.5, 20_000
_REACH_S = 2.5  # how far from a proposed place an airing may start
_PLACE = np.dtype([("cosine", "f4"), ("recording", "i8"), ("analysis", "i8"), ("start", "f8")])


@dataclass(frozen=True)
class Airing:
    recording: int
    span: Interval
    closeness: float  # from 0 for barely the same sound to 1 for the very same


class AiringSearch:
    def __init__(self, example: Example) -> None:
        self._example = example
        self._template = Template(example.arrays[FINGERPRINT])
        vectors = example.arrays[example.net]
        first, end = _loudest_window(example)
        self.queries: Floats = unit(vectors.values[first:end].astype(np.float32))
        self._lead_s = vectors.start + first * VECTOR_S - example.span[0]
        self._places = [np.zeros(0, _PLACE)]
        self._least = _LEAST_COSINE

    def add(self, block: Block, cosines: Floats) -> None:
        """`cosines` has a row for each of `queries`."""
        fit = along(cosines)
        at = np.flatnonzero(fit[1:-1] > self._least) + 1
        at = at[(fit[at] > fit[at - 1]) & (fit[at] >= fit[at + 1])]
        own = np.maximum(np.searchsorted(block.firsts, at + WINDOW // 2, "right") - 1, 0)
        places, recordings = np.empty(len(at), _PLACE), np.array(block.recordings)
        places["cosine"] = fit[at]
        places["analysis"], places["recording"] = recordings[own, :2].T
        places["start"] = np.take(block.starts, own) + (at - block.firsts[own]) * VECTOR_S
        self._places.append(places)
        if sum(map(len, self._places)) > 2 * _MOST_PLACES:
            self._places = [self._best_places()]
            self._least = float(self._places[0]["cosine"][-1])

    def _best_places(self) -> np.ndarray:
        places = np.concatenate(self._places)
        return places[np.argsort(-places["cosine"], kind="stable")[:_MOST_PLACES]]

    def confirmed(self, connection: sa.Connection, *, patience: int) -> list[Airing]:
        """Tries the best places first, until `patience` in a row have held none."""
        found: dict[int, list[Airing]] = {}
        misses, seconds = 0, self._example.seconds
        for place in self._best_places():
            _, recording, analysis, time = place.tolist()
            known, start = found.setdefault(recording, []), time - self._lead_s
            if _is_among((start, start + seconds), known):
                continue
            airing = self._at(connection, recording, analysis, start)
            if not airing:
                if (misses := misses + 1) == patience:
                    break
            elif not _is_among(airing.span, known):
                known.append(airing)
                misses = 0
        return [airing for own in found.values() for airing in own]

    def _at(
        self, connection: sa.Connection, recording: int, analysis: int, start: float
    ) -> Airing | None:
        example = self._example
        around = start - _REACH_S, start + example.seconds + _REACH_S
        if not (there := read_arrays(connection, analysis, [FINGERPRINT], around)):
            return None
        if not (fit := self._template.fit(there[FINGERPRINT])):
            return None
        span = example.span[0] + fit.offset, example.span[1] + fit.offset
        return Airing(recording, span, fit.closeness)


def _is_among(span: Interval, airings: list[Airing]) -> bool:
    return any(2 * overlap(span, airing.span) > span[1] - span[0] for airing in airings)


def _loudest_window(example: Example) -> tuple[int, int]:
    """The first and the end of up to WINDOW vectors, most of each within the example."""
    vectors, fingerprint = example.arrays[example.net], example.arrays[FINGERPRINT]
    starts = vectors.start + VECTOR_S * np.arange(len(vectors.values))
    inside = np.array([overlap((start, start + VECTOR_S), example.span) for start in starts])
    whole = np.flatnonzero(inside >= 0.75 * inside.max())
    levels = [fingerprint.during(s, s + VECTOR_S).values.max(initial=0) for s in starts[whole]]
    length = min(WINDOW, len(whole))
    first = int(whole[np.convolve(levels, np.ones(length), "valid").argmax()])
    return first, first + length
