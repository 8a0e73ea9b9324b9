"""Samples of any rate, layout and number type to 16 kHz mono."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.downmix import Downmixer, window_samples
from earmark.audio.repairs import ReportRepair
from earmark.clock import SAMPLE_RATE

_MAX_BLOCK_VALUES = 1 << 21
# Float files sometimes hold integers unscaled. Anything larger would overflow the spectrum.
_MAX_AMPLITUDE = 2.0**32
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def to_unit_floats(raw: NDArray[Any]) -> tuple[Floats, int | None]:
    """Samples with full scale at 1, and the index of the first that had to be silenced."""
    if raw.dtype.kind == "f":
        # The energy bounds every sample, and takes one quick pass.
        if np.vdot(raw, raw) <= _MAX_AMPLITUDE**2:
            return raw.astype(np.float32, copy=False), None
        valid = np.abs(raw) <= _MAX_AMPLITUDE
        first = None if valid.all() else int(valid.argmin())
        return np.where(valid, raw, 0).astype(np.float32), first
    samples: Floats = raw.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return samples - 1 if raw.dtype.kind == "u" else samples, None


def block_samples(rate: int, channels: int, seconds: float) -> int:
    """A size near `seconds` that converts without a copy, and in little memory."""
    most = min(round(seconds * rate), _MAX_BLOCK_VALUES // channels)
    return most - most % window_samples(rate) or most


class Resampler:
    def __init__(self, rate: int) -> None:
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def convert(self, mono: Floats, *, last: bool = False) -> Floats:
        return self._stream.resample_chunk(mono, last=last) if self._stream else mono


class Converter:
    """Samples of one rate and layout, in pieces of any size. Repairs are timed from their start."""

    def __init__(
        self, rate: int, channels: int, *, channel: int | None, report: ReportRepair
    ) -> None:
        self.rate = rate
        self.channels = channels
        self._channel = channel
        self._report = report
        self._samples = self._skipped_s = 0
        self._downmixer = Downmixer(rate, channels, self._report_after_skip)
        self._resampler = Resampler(rate)

    def convert(self, raw: Iterable[NDArray[Any]]) -> Floats:
        """Each channel's samples, of any number type."""
        rows, firsts = zip(*map(to_unit_floats, raw), strict=True)
        if invalid := [first for first in firsts if first is not None]:
            self._report_after_skip("invalid_samples", (self._samples + min(invalid)) / self.rate)
        self._samples += len(rows[0])
        return self._resampler.convert(self._to_mono(rows))

    def skip(self, samples: int, *, to_the_bit: bool, on_progress: Callable[[], None]) -> int:
        """Begin as if after this many samples. Returns how many converted ones have passed.

        The phase repeats every second. The resampler's rounding depends on how much it has had.
        """
        self._skipped_s, rest = divmod(samples, self.rate)
        passed = 0 if to_the_bit else self._skipped_s * SAMPLE_RATE
        for _ in range(self._skipped_s if to_the_bit else 0):
            passed += len(self._resampler.convert(np.zeros(self.rate, np.float32)))
            on_progress()
        if rest:
            passed += len(self.convert(np.zeros((self.channels, rest), np.float32)))
        return passed

    def finish(self) -> Floats:
        return self._resampler.convert(self._downmixer.finish(), last=True)

    def _report_after_skip(self, code: str, at_s: float) -> None:
        self._report(code, self._skipped_s + at_s)

    def _to_mono(self, samples: Sequence[Floats]) -> Floats:
        if self._channel is None and self.channels > 1:
            return self._downmixer.push(samples)
        if (self._channel or 0) < self.channels:
            return np.ascontiguousarray(samples[self._channel or 0])
        self._report_after_skip("missing_channel", 0.0)
        return np.zeros(len(samples[0]), np.float32)


def channels_of(frame: av.AudioFrame) -> list[NDArray[Any]]:
    """Views of each channel, in the frame's own number type. PyAV's method copies them."""
    kind, channels = _SAMPLE_TYPES[frame.format.packed.name], frame.layout.nb_channels
    planes = [memoryview(plane) for plane in frame.planes]
    if frame.format.is_planar:
        return [np.frombuffer(plane, kind, frame.samples) for plane in planes]
    return list(np.frombuffer(planes[0], kind, frame.samples * channels).reshape(-1, channels).T)
