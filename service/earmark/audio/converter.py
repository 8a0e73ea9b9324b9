"""Samples of any rate, layout and number type to 16 kHz mono."""

from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.downmix import Downmixer
from earmark.clock import SAMPLE_RATE

_MAX_BLOCK_VALUES = 1 << 20
# Float files sometimes hold integers unscaled. Anything larger would overflow the spectrum.
_MAX_AMPLITUDE = 2.0**32
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def to_unit_floats(raw: NDArray[Any]) -> tuple[Floats, bool]:
    """Samples with full scale at 1, and whether any had to be silenced."""
    if raw.dtype.kind == "f":
        values = raw.ravel(order="K")
        # The energy bounds every sample, and takes one quick pass.
        if np.vdot(values, values) <= _MAX_AMPLITUDE**2:
            return raw.astype(np.float32, copy=False), False
        valid = np.abs(raw) <= _MAX_AMPLITUDE
        return np.where(valid, raw, 0).astype(np.float32), not valid.all()
    samples: Floats = raw.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return samples - 1 if raw.dtype.kind == "u" else samples, False


class Resampler:
    def __init__(self, rate: int) -> None:
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def convert(self, mono: Floats, *, last: bool = False) -> Floats:
        return self._stream.resample_chunk(mono, last=last) if self._stream else mono


class Converter:
    """Samples of one rate and layout, in pieces of any size."""

    def __init__(
        self, rate: int, channels: int, *, channel: int | None, report: Callable[[str], None]
    ) -> None:
        self.rate = rate
        self.channels = channels
        self._channel = channel
        self._report = report
        self._downmixer = Downmixer(rate, channels, report)
        self._resampler = Resampler(rate)

    def block_samples(self, seconds: float) -> int:
        """A size near `seconds` that converts without a copy, and in little memory."""
        most = min(round(seconds * self.rate), _MAX_BLOCK_VALUES // self.channels)
        return most - most % self._downmixer.window or most

    def convert(self, raw: NDArray[Any]) -> Floats:
        """(channels, samples) of any number type."""
        samples, repaired = to_unit_floats(raw)
        if repaired:
            self._report("invalid_samples")
        return self._resampler.convert(self._to_mono(samples))

    def skip(self, samples: int) -> int:
        """Begin as if after this many samples. Returns how many converted ones have passed."""
        seconds, rest = divmod(samples, self.rate)
        passed = seconds * SAMPLE_RATE  # the resampler's phase repeats every second
        if rest:
            passed += len(self.convert(np.zeros((self.channels, rest), np.float32)))
        return passed

    def finish(self) -> Floats:
        return self._resampler.convert(self._downmixer.finish(), last=True)

    def _to_mono(self, samples: Floats) -> Floats:
        if self._channel is None and self.channels > 1:
            return self._downmixer.push(samples)
        if (self._channel or 0) < self.channels:
            return np.ascontiguousarray(samples[self._channel or 0])
        self._report("missing_channel")
        return np.zeros(samples.shape[1], np.float32)


class FrameConverter:
    """Gathers frames first: converting each small frame by itself costs three times as much."""

    def __init__(self, converter: Converter, *, block_s: float) -> None:
        self._converter = converter
        self._block = converter.block_samples(block_s)
        self._fifo = av.AudioFifo()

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
            yield self._converter.convert(samples_of(gathered))
        if last:
            yield self._converter.finish()


def samples_of(frame: av.AudioFrame) -> NDArray[Any]:
    """(channels, samples), in the frame's own number type. PyAV's method lacks 64-bit integers."""
    kind, channels = _SAMPLE_TYPES[frame.format.packed.name], frame.layout.nb_channels
    planes = [memoryview(plane) for plane in frame.planes]
    if frame.format.is_planar:
        return np.stack([np.frombuffer(plane, kind, frame.samples) for plane in planes])
    return np.frombuffer(planes[0], kind, frame.samples * channels).reshape(-1, channels).T
