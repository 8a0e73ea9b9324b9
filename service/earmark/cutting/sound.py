"""A sound track at its own rate, channels and depth, on the clock of its analysis."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from earmark.audio.converter import samples_of
from earmark.audio.repairs import Repairs
from earmark.audio.timeline import Item
from earmark.audio.track import Track
from earmark.audio.video import video_of
from earmark.errors import UndecodableError
from earmark.options import TrackChoice

# Shape (channels, samples), in the type that the decoder gives.
Samples = NDArray[Any]
# The number of a block's first sample, and the block.
Block = tuple[int, Samples]

_BLOCK_VALUES = 1 << 18
_TYPES = {"s16": np.int16, "s32": np.int32, "flt": np.float32, "dbl": np.float64}
# Silence and fades need signed samples, and PyAV takes no 64-bit integers.
_STAND_INS = {"u8": "s16", "s64": "dbl"}


class Sound:
    """The first frame sets the rate, layout and sample format. Later ones are converted to it."""

    def __init__(self, track: Track, begin_s: float) -> None:
        decoder = track.stream.codec_context
        self.codec = decoder.codec.canonical_name
        self.codec_header = decoder.extradata or b""
        self.is_lossless = bool(decoder.codec.lossless)
        self.demuxer = track.container.format.name
        self.is_video = video_of(track.container) is not None
        items = track.items()
        late_s, first = 0.0, next(items, None)
        while isinstance(first, float):
            late_s, first = late_s + first, next(items, None)
        if first is None:
            raise UndecodableError(
                "The audio track is empty or too damaged to decode. "
                "Check that the file plays, and export it again."
            )
        self.rate: int = first.sample_rate
        self.layout = first.layout
        stand_in = _STAND_INS.get(first.format.packed.name)
        self.format = av.AudioFormat(stand_in) if stand_in else first.format
        self._position = round(begin_s * self.rate)
        self._items: Iterator[Item] = chain([late_s, first], items)

    def blocks(self) -> Iterator[Block]:
        """The rest of the track, without a gap. Memory does not grow with its length."""
        for samples in self._gathered():
            yield self._position, samples
            self._position += samples.shape[1]

    def _gathered(self) -> Iterator[Samples]:
        size = _BLOCK_VALUES // self.layout.nb_channels
        queue, converter = av.AudioFifo(), self._converter()
        for item in self._items:
            if isinstance(item, float):
                yield from self._drained(queue, converter, last=True)
                queue, converter = av.AudioFifo(), self._converter()
                yield from self._silence(round(item * self.rate), size)
                continue
            item.pts = None
            try:
                queue.write(item)
            except ValueError:  # another rate, layout or sample format
                yield from self._drained(queue, converter, last=True)
                queue, converter = av.AudioFifo(), self._converter()
                queue.write(item)
            if queue.samples >= size:
                yield from self._drained(queue, converter, last=False)
        yield from self._drained(queue, converter, last=True)

    def _converter(self) -> av.AudioResampler:
        return av.AudioResampler(self.format, self.layout, self.rate, threads=1)

    def _drained(
        self, queue: av.AudioFifo, converter: av.AudioResampler, *, last: bool
    ) -> Iterable[Samples]:
        frames = converter.resample(frame) if (frame := queue.read()) else []
        if last:
            frames += converter.resample(None)
        return map(self._samples_of, frames)

    def _samples_of(self, frame: av.AudioFrame) -> Samples:
        samples = samples_of(frame)
        if samples.dtype.kind == "f" and not np.isfinite(samples).all():
            samples = np.where(np.isfinite(samples), samples, 0)
        return samples

    def _silence(self, count: int, size: int) -> Iterator[Samples]:
        for done in range(0, count, size):
            shape = self.layout.nb_channels, min(size, count - done)
            yield np.zeros(shape, _TYPES[self.format.packed.name])


@contextmanager
def open_sound(
    file: BinaryIO,
    track: TrackChoice | None,
    *,
    from_s: float = 0.0,
    on_progress: Callable[[], None] = lambda: None,
) -> Iterator[Sound]:
    """The blocks begin at `from_s` or earlier, on the clock of an analysis that starts there."""
    with Track(file, track, Repairs()) as opened:
        yield Sound(opened, opened.skip_towards(from_s, on_progress))
