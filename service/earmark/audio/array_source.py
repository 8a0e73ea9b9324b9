"""Arrays that a program holds in memory, as sources of blocks."""

from collections.abc import Generator, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.converter import block_samples
from earmark.audio.source import FILE_BLOCK_S, Source
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE
from earmark.errors import InvalidOptionError, NotAudioError
from earmark.options import Options

_MOST_CHANNELS = 32


class ArraySource(Source):
    """The arrays follow each other in time. Each is converted when it is reached."""

    def __init__(self, arrays: Iterable[object], sample_rate: object, options: Options) -> None:
        super().__init__(options)
        if options.track not in (None, 0, "all"):
            raise InvalidOptionError("An array has only track 0. Leave `track` out.")
        self._arrays = arrays
        self._rate = _checked_rate(sample_rate)
        self._channel_axis: int | None = None
        self.codec = "pcm"

    def _converted(self) -> Generator[Floats, None, None]:
        converter = None
        for given in self._arrays:
            array = as_numbers(given)
            if not array.size:
                continue
            samples = self._by_channel(array)
            if not converter:
                self._note_format(self._rate, len(samples))
                converter = self._converter(self._rate, len(samples))
            if len(samples) != self.channels:
                raise NotAudioError(
                    f"A chunk has the shape {array.shape}, and the first had {self.channels} "
                    "channel(s). Give every chunk the same channels, on the same axis."
                )
            block = block_samples(self._rate, self.channels, FILE_BLOCK_S)
            for first in range(0, samples.shape[1], block):
                yield converter.convert(_scaled(samples[:, first : first + block]))
        if converter:
            yield converter.finish()

    def _by_channel(self, array: NDArray[Any]) -> NDArray[Any]:
        """(channels, samples). The shorter axis of the first array holds the channels."""
        if array.ndim == 1:
            return array[None]
        if array.ndim > 2 or min(array.shape) > _MOST_CHANNELS:
            raise NotAudioError(
                f"An array of shape {array.shape} is not one recording. Give (samples,), "
                f"(samples, channels) or (channels, samples), with up to {_MOST_CHANNELS} channels."
            )
        if self._channel_axis is None:
            self._channel_axis = int(array.shape[1] <= array.shape[0])
        return array.T if self._channel_axis else array


def as_numbers(given: Any) -> NDArray[Any]:
    """Anything that NumPy reads as integers or floats: an array, a tensor, a list."""
    try:
        array = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise NotAudioError(
            f"This {type(given).__name__} is no array of samples ({error}). "
            "Give the samples alone, as a NumPy array, and their rate as sample_rate."
        ) from error
    if not array.ndim:
        raise NotAudioError(
            f"{given!r:.60} is not audio. Give a path, a file's bytes, an open file or an array "
            "of samples, and to `stream` an iterable of arrays."
        )
    if array.dtype.kind not in "iuf":
        raise NotAudioError(f"The samples are of type {array.dtype}. Give integers or floats.")
    return array


def _scaled(samples: NDArray[Any]) -> NDArray[Any]:
    """Python's integers become 64 bits wide whatever they held, which is at most 32 bits."""
    if samples.dtype.kind in "iu" and samples.itemsize == 8:
        return np.asarray(samples * 2.0**-31)
    return samples.astype(np.float32) if samples.dtype == np.float16 else samples


def _checked_rate(rate: object) -> int:
    if rate is None:
        raise InvalidOptionError(
            "An array does not say how fast its samples run. Add it, as in sample_rate=16000."
        )
    if not (isinstance(rate, Real) and MIN_SOURCE_RATE <= float(rate) <= MAX_SOURCE_RATE):
        raise InvalidOptionError(
            f"sample_rate={rate!r:.40} is not valid. Give the samples per second, as a number "
            f"from {MIN_SOURCE_RATE} to {MAX_SOURCE_RATE}."
        )
    return round(float(rate))
