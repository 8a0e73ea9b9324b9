"""A sound track that is cut to the sample and encoded again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise

import av
import numpy as np
from av.container import OutputContainer

from earmark.cutting.encoding import Encoding
from earmark.cutting.render import Timed
from earmark.cutting.sound import Block, Samples, Sound, positioned
from earmark.intervals import Interval

FADE_S = 0.005
_BEYOND_ANY_END = 1 << 62
# Float files may hold any number, and LAME aborts on absurd ones.
_LOSSY_PEAK = 4.0


@dataclass(frozen=True)
class SoundFeed:
    """The sound has the encoding's rate and number of channels.

    With `picture_end_s` it keeps in step with a picture, and silence follows it up to that time.
    """

    sound: Sound
    encoding: Encoding
    picture_end_s: float | None = None

    def items(self) -> Iterator[Timed]:
        rate = self.sound.rate
        for block in self._blocks():
            yield Timed(block[0] / rate, (block[0] + block[1].shape[1]) / rate, block)

    def lane(self, output: OutputContainer, pieces: Sequence[Interval]) -> "_SoundLane":
        return _SoundLane(output, self.sound, self.encoding, self._in_samples(pieces))

    def _blocks(self) -> Iterator[Block]:
        reached = 0
        for position, samples in self.sound.blocks:
            yield position, samples
            reached = position + samples.shape[1]
        if self.picture_end_s is not None:
            missing = round(self.picture_end_s * self.sound.rate) + 1 - reached
            yield from positioned(self.sound.silence(missing), reached)

    def _in_samples(self, pieces: Sequence[Interval]) -> list[tuple[int, int]]:
        rate = self.sound.rate
        if self.picture_end_s is None:
            return [(round(a * rate), round(min(b * rate, _BEYOND_ANY_END))) for a, b in pieces]
        # Frames end between samples. Rounding the joins, and not the lengths, adds up no error.
        joins = (round(s * rate) for s in accumulate((b - a for a, b in pieces), initial=0.0))
        return [
            (round(start * rate), round(start * rate) + after - before)
            for (start, _), (before, after) in zip(pieces, pairwise(joins), strict=True)
        ]


class _SoundLane:
    def __init__(
        self,
        output: OutputContainer,
        sound: Sound,
        encoding: Encoding,
        pieces: list[tuple[int, int]],
    ) -> None:
        self._output = output
        self._sound = sound
        self._layout = encoding.layout  # the channels are only named anew, and never mixed
        self._limits_peaks = not encoding.is_lossless
        self._pieces = pieces
        self._index = self._reached = self._written = 0
        self._stream = encoding.add_to(output)
        self._stream.metadata.update(sound.tags)
        self._stream.disposition = sound.disposition

    @property
    def is_complete(self) -> bool:
        return self._index == len(self._pieces)

    def take(self, content: Block) -> None:
        position, block = content
        self._reached = position + block.shape[1]
        while not self.is_complete and self._pieces[self._index][0] < self._reached:
            start, end = self._pieces[self._index]
            first, last = max(start, position), min(end, self._reached)
            if first < last:
                self._write(self._faded(block[:, first - position : last - position], first))
            if end > self._reached:
                break
            self._index += 1

    def finish(self) -> list[Interval]:
        self._output.mux(self._stream.encode(None))
        rate = self._sound.rate
        reached = [(start, min(end, self._reached)) for start, end in self._pieces]
        return [(start / rate, end / rate) for start, end in reached if end > start]

    def _faded(self, samples: Samples, first: int) -> Samples:
        """Down to silence before a join, and up again after it. No sample moves."""
        start, end = self._pieces[self._index]
        length = min(round(FADE_S * self._sound.rate), (end - start) // 2)
        fades = [(start, 1)] if self._index > 0 else []
        fades += [(end - length, -1)] if self._index < len(self._pieces) - 1 else []
        for begin, direction in fades:
            a, b = max(begin, first), min(begin + length, first + samples.shape[1])
            if a < b:
                gain = np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length)[::direction] ** 2
                samples = samples.copy(order="K")  # another file may take the same block
                part = samples[:, a - first : b - first]
                part[:] = part * gain[a - begin : b - begin]
        return samples

    def _write(self, samples: Samples) -> None:
        sound = self._sound
        if self._limits_peaks and samples.dtype.kind == "f":
            samples = samples.clip(-_LOSSY_PEAK, _LOSSY_PEAK)
        planes = samples if sound.format.is_planar else samples.T.reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(planes), sound.format, self._layout)
        frame.sample_rate, frame.time_base = sound.rate, Fraction(1, sound.rate)
        frame.pts = self._written
        self._written += frame.samples
        self._output.mux(self._stream.encode(frame))
