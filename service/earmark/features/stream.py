"""Features from blocks of any size."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES, STEP_SAMPLES
from earmark.features import FeatureKind
from earmark.features.fingerprint import fingerprint_of
from earmark.features.level import PeakFollower, relative_to
from earmark.features.spectrum import (
    MARGIN_SAMPLES,
    MEL_BANDS,
    log_mel,
    power_spectra,
)
from earmark.features.summary import REACH_STEPS, frame_traits, summarise
from earmark.features.windowed import Windowed

Features = dict[FeatureKind, Floats | None]

# Streams share calls on enough steps to hide their cost, and few enough for the processor's cache.
# One recording's chunk may be as long as the blocks that a decoder's thread gives.
_SHARED_STEPS, _CHUNK_STEPS = 96, 256


class FeatureStream:
    """Computes the kinds asked for, and shares the spectrum between them."""

    def __init__(self, kinds: Collection[FeatureKind], *, batch_steps: int) -> None:
        self.fingerprint: list[NDArray[np.uint8]] | None = None  # a list here collects it
        self._kinds = kinds
        self._pending: Floats = np.zeros(MARGIN_SAMPLES, np.float32)
        self._peak = PeakFollower()
        self._log_mels: list[Floats] = []
        self._traits: list[Floats] = []
        self._summaries = Windowed(
            summarise, before=REACH_STEPS, after=REACH_STEPS, batch=batch_steps
        )

    def push(self, samples: Floats, *, last: bool = False) -> Features:
        """New steps of `log_mel` (steps, 6, 64) and `summary` (steps, features), where ready."""
        return self.push_together([(self, samples, last)])[0]

    @classmethod
    def push_together(cls, pushes: Sequence[tuple[Self, Floats, bool]]) -> list[Features]:
        """The same for several streams. Short pieces of equal length share each calculation."""
        # By a chunk's number first, so that each stream's chunks are done in order.
        alike: dict[tuple[int, int], list[tuple[Self, Floats]]] = defaultdict(list)
        for stream, samples, last in pushes:
            for number, chunk in enumerate(stream._cut(samples, last=last)):
                alike[number, len(chunk)].append((stream, chunk))
        for (_, length), group in sorted(alike.items()):
            most = max(1, _SHARED_STEPS * STEP_SAMPLES // length)
            for first in range(0, len(group), most):
                cls._analyse(*zip(*group[first : first + most], strict=True))
        return [stream._take(last=last) for stream, _, last in pushes]

    def _cut(self, samples: Floats, *, last: bool) -> list[Floats]:
        """Chunks of whole steps, each with its margins."""
        pending = np.concatenate([self._pending, samples])
        if last:
            pending = _completed(pending)
        whole = max(0, len(pending) - 2 * MARGIN_SAMPLES) // STEP_SAMPLES * STEP_SAMPLES
        self._pending, size = pending[whole:], _CHUNK_STEPS * STEP_SAMPLES
        return [
            pending[first : min(first + size, whole) + 2 * MARGIN_SAMPLES]
            for first in range(0, whole, size)
        ]

    @classmethod
    def _analyse(cls, streams: Sequence[Self], chunks: Sequence[Floats]) -> None:
        rows = np.array(chunks) if len(chunks) > 1 else chunks[0]
        power = power_spectra(rows)
        bands = log_mel(power)
        reference = PeakFollower.follow_together([stream._peak for stream in streams], bands)
        bands = relative_to(bands, reference)
        frames = len(bands) // len(streams)
        for number, (stream, chunk) in enumerate(zip(streams, chunks, strict=True)):
            own = slice(number * frames, (number + 1) * frames)
            stream._log_mels.append(bands[own].reshape(-1, STEP_FRAMES, MEL_BANDS))
            if stream.fingerprint is not None:
                stream.fingerprint.append(fingerprint_of(power[own]))
            if "summary" in stream._kinds:
                inner = chunk[MARGIN_SAMPLES:-MARGIN_SAMPLES]
                stream._traits.append(frame_traits(inner, power[own], bands[own], reference[own]))

    def _take(self, *, last: bool) -> Features:
        log_mels, traits, self._log_mels, self._traits = self._log_mels, self._traits, [], []
        return {
            "log_mel": np.concatenate(log_mels) if log_mels else None,
            "summary": self._summaries.push(np.concatenate(traits) if traits else None, last=last),
        }


STREAMS = {1: FeatureStream}


def _completed(pending: Floats) -> Floats:
    """Fill the last step with its own mirror image. Silence there would sound like an event."""
    partial = (len(pending) - MARGIN_SAMPLES) % STEP_SAMPLES
    tail = pending[-partial - MARGIN_SAMPLES :]
    filling = np.pad(tail, (0, -partial % STEP_SAMPLES), "symmetric")[len(tail) :]
    return np.concatenate([pending, filling, np.zeros(MARGIN_SAMPLES, np.float32)])


def features_of(samples: Floats, kind: FeatureKind, *, version: int = 1) -> Floats:
    """One kind of features for a whole recording of at least one sample."""
    features = STREAMS[version]([kind], batch_steps=1).push(samples, last=True)[kind]
    if features is None:
        raise ValueError("features need at least one sample")
    return features
