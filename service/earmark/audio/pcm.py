"""Raw mono PCM, in pieces of any size, to the samples that the same audio in a file would give."""

from typing import Literal

import numpy as np

from earmark.arrays import Floats
from earmark.audio.convert import Resampler, to_unit_floats

Encoding = Literal["s16le", "f32le"]
_TYPES = {"s16le": "<i2", "f32le": "<f4"}


class PcmDecoder:
    def __init__(self, sample_rate: int, encoding: Encoding) -> None:
        self._type = np.dtype(_TYPES[encoding])
        self._resampler = Resampler(sample_rate)
        self._rest = b""
        self.bytes_per_second = sample_rate * self._type.itemsize

    def decode(self, data: bytes, *, last: bool = False) -> Floats:
        """A piece may end in the middle of a sample."""
        data = self._rest + data
        count = len(data) // self._type.itemsize
        self._rest = data[count * self._type.itemsize :]
        samples, _ = to_unit_floats(np.frombuffer(data, self._type, count).copy())
        return self._resampler.convert(samples, last=last)
