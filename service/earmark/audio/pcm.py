"""Raw mono PCM, in pieces of any size, to the samples that the same audio in a file would give."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.converter import Resampler, to_unit_floats

Encoding = Literal["s16le", "f32le"]
_TYPES = {"s16le": "<i2", "f32le": "<f4"}
# Compressed audio that is taken for samples sounds like noise, and gives wrong segments.
FILE_SIGNATURES = (b"RIFF", b"OggS", b"fLaC", b"\x1a\x45\xdf\xa3", b"ID3\x03", b"ID3\x04")


class PcmReader:
    def __init__(self, encoding: Encoding) -> None:
        self.type = np.dtype(_TYPES[encoding])
        self._rest = b""

    def read(self, data: bytes) -> NDArray[Any]:
        """A piece may end in the middle of a sample."""
        data = self._rest + data
        count = len(data) // self.type.itemsize
        self._rest = data[count * self.type.itemsize :]
        return np.frombuffer(data, self.type, count)


class PcmDecoder:
    def __init__(self, sample_rate: int, encoding: Encoding) -> None:
        self._reader = PcmReader(encoding)
        self._resampler = Resampler(sample_rate)
        self.bytes_per_second = sample_rate * self._reader.type.itemsize

    def decode(self, data: bytes, *, last: bool = False) -> Floats:
        samples, _ = to_unit_floats(self._reader.read(data).copy())
        return self._resampler.convert(samples, last=last)
