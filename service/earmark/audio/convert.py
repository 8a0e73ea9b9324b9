"""Decoded frames of one rate and layout to 16 kHz mono, in large blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE

_MAX_BLOCK_VALUES = 1 << 20
# Float files sometimes hold integers unscaled. Anything larger would overflow the spectrum.
_MAX_AMPLITUDE = 2.0**32
_INVERTED_CORRELATION = -0.8


def to_unit_floats(raw: NDArray[Any]) -> tuple[Floats, bool]:
    """Samples with full scale at 1, and whether any had to be silenced."""
    if raw.dtype.kind == "f":
        if raw.min(initial=0) >= -_MAX_AMPLITUDE and raw.max(initial=0) <= _MAX_AMPLITUDE:
            return raw.astype(np.float32, copy=False), False
        return np.where(np.abs(raw) <= _MAX_AMPLITUDE, raw, 0).astype(np.float32), True
    samples: Floats = raw.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return samples - 1 if raw.dtype.kind == "u" else samples, False


class Resampler:
    def __init__(self, rate: int) -> None:
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def convert(self, mono: Floats, *, last: bool = False) -> Floats:
        return self._stream.resample_chunk(mono, last=last) if self._stream else mono


class Converter:
    """Gathers frames first: converting each small frame by itself costs three times as much."""

    def __init__(
        self,
        first: av.AudioFrame,
        channel: int | None,
        report: Callable[[str], None],
        *,
        block_s: float,
    ) -> None:
        self._channels = first.layout.nb_channels
        self._channel = channel
        self._report = report
        rate = first.sample_rate
        self._block = min(round(block_s * rate), _MAX_BLOCK_VALUES // self._channels)
        self._fifo = av.AudioFifo()
        self._resampler = Resampler(rate)

    def accept(self, frame: av.AudioFrame) -> bool:
        """Queue the frame, or return False if its rate, layout or sample format is another."""
        frame.pts = None
        try:
            self._fifo.write(frame)
        except ValueError:
            return False
        return True

    @property
    def has_block(self) -> bool:
        return self._fifo.samples >= self._block

    def blocks(self, *, last: bool = False) -> Iterator[Floats]:
        while self._fifo.samples and (gathered := self._fifo.read(self._block, partial=last)):
            mono = self._to_mono(self._to_floats(gathered))
            yield self._resampler.convert(mono)
        if last:
            yield self._resampler.convert(np.zeros(0, np.float32), last=True)

    def _to_floats(self, frame: av.AudioFrame) -> Floats:
        """Shape (channels, samples), with full scale at 1."""
        raw = frame.to_ndarray()
        if not frame.format.is_planar:
            raw = raw.reshape(-1, self._channels).T
        samples, repaired = to_unit_floats(raw)
        if repaired:
            self._report("invalid_samples")
        return samples

    def _to_mono(self, samples: Floats) -> Floats:
        if self._channel is not None:
            if self._channel < self._channels:
                return np.ascontiguousarray(samples[self._channel])
            self._report("missing_channel")
            return np.zeros(samples.shape[1], np.float32)
        if self._channels == 1:
            return samples.ravel()
        mono = np.zeros(samples.shape[1], np.float32)
        for row, inverted in zip(samples, _inverted_channels(samples), strict=True):
            if inverted:
                self._report("inverted_channel")
                mono -= row
            else:
                mono += row
        mono /= self._channels
        return mono


def _inverted_channels(samples: Floats) -> list[bool]:
    """Which channels would cancel the first strong one."""
    sparse = samples[:, ::13].astype(np.float64)
    sparse -= sparse.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("ij,ij->i", sparse, sparse))
    reference = int(np.argmax(norms >= norms.max() / 2))
    products = np.einsum("ij,j->i", sparse, sparse[reference])
    return list(products < _INVERTED_CORRELATION * norms * norms[reference])
