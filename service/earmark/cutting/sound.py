"""A sound track at its own rate, channels and depth, on the clock of its analysis."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, BinaryIO

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from earmark.audio.converter import channels_of
from earmark.audio.gather import gathered
from earmark.audio.repairs import Repairs
from earmark.audio.timeline import Item
from earmark.audio.track import Track
from earmark.errors import UndecodableError
from earmark.options import TrackChoice

# Shape (channels, samples), in the type that the decoder gives.
Samples = NDArray[Any]
# The number of a block's first sample, and the block.
Block = tuple[int, Samples]

_BLOCK_VALUES = 1 << 18
_STREAMINFO_BYTES = 34
_TYPES = {"s16": np.int16, "s32": np.int32, "flt": np.float32, "dbl": np.float64}
# Silence and fades need signed samples, and PyAV takes no 64-bit integers.
_STAND_INS = {"u8": "s16", "s64": "dbl"}


@dataclass(frozen=True)
class Sound:
    """The first frame sets the rate, layout and sample format. Later ones are converted to it."""

    codec: str
    demuxer: str
    picture: int | None  # the index of the video stream that goes with it
    is_lossless: bool
    depth: str  # as PCM names it: s16, s24, s32, f32 or f64
    channel_bit_rate: int | None
    rate: int
    layout: av.AudioLayout
    format: av.AudioFormat
    origin_s: float  # the timestamp of its 0:00
    packet_s: float  # how long a packet lasts, where all are alike
    tags: dict[str, str]
    disposition: Disposition
    # The rest of the track, without a gap. Memory does not grow with its length.
    blocks: Iterator[Block]

    def silence(self, count: int) -> Iterator[Samples]:
        return _silence(count, self.layout, self.format, self.rate)


def is_named(layout: av.AudioLayout) -> bool:
    """Whether the channels are meant for certain speakers, unlike a recorder's microphones."""
    return layout.name != f"{layout.nb_channels} channels"


def positioned(pieces: Iterable[Samples], position: int) -> Iterator[Block]:
    for samples in pieces:
        yield position, samples
        position += samples.shape[1]


@contextmanager
def open_sound(
    file: BinaryIO,
    track: TrackChoice | None,
    *,
    from_s: float = 0.0,
    block_s: float = math.inf,
    on_progress: Callable[[], None] = lambda: None,
) -> Iterator[Sound]:
    """The blocks begin at `from_s` or earlier, on the clock of an analysis that starts there."""
    with Track(file, track, Repairs()) as opened:
        yield _sound_of(opened, opened.skip_towards(from_s, on_progress), block_s)


def _sound_of(track: Track, begin_s: float, block_s: float) -> Sound:
    container, stream, decoder = track.container, track.stream, track.stream.codec_context
    # Ogg and Matroska state only the bit rate of the whole file.
    bit_rate = decoder.bit_rate or (container.bit_rate if len(container.streams) == 1 else 0)
    items = track.items()
    late_s, first = 0.0, next(items, None)
    while isinstance(first, float):
        late_s, first = late_s + first, next(items, None)
    if first is None:
        raise UndecodableError(
            "The audio track is empty or too damaged to decode. "
            "Check that the file plays, and export it again."
        )
    stand_in = _STAND_INS.get(first.format.packed.name)
    format = av.AudioFormat(stand_in) if stand_in else first.format
    rate, layout = first.sample_rate, first.layout
    # The first frame may be trimmed.
    opening = [first, *islice(items, 1)]
    longest = max(item.samples for item in opening if isinstance(item, av.AudioFrame))
    size = round(min(_BLOCK_VALUES // layout.nb_channels, block_s * rate))
    samples = _Gatherer(format, layout, rate, size).gathered(chain([late_s], opening, items))
    return Sound(
        codec=decoder.codec.canonical_name,
        demuxer=container.format.name,
        picture=track.video.index if track.video else None,
        is_lossless=bool(decoder.codec.lossless),
        depth=_depth_of(decoder, format),
        channel_bit_rate=bit_rate // layout.nb_channels or None,
        rate=rate,
        layout=layout,
        format=format,
        origin_s=float((first.pts or 0) * (stream.time_base or 0)) - begin_s - late_s,
        packet_s=longest / rate,
        tags=track_tags(stream),
        disposition=stream.disposition,
        blocks=positioned(samples, round(begin_s * rate)),
    )


def track_tags(stream: av.stream.Stream) -> dict[str, str]:
    """Its language and its name. Ogg keeps the whole file's tags with the stream."""
    names = ["language"] + ["title", "name", "handler_name"] * (
        stream.container.format.name != "ogg"
    )
    tags = {key.lower(): value for key, value in stream.metadata.items() if key.lower() in names}
    # MP4 gives as `name` what it takes as `title`.
    return {"title" if key == "name" else key: value for key, value in tags.items()}


def _depth_of(decoder: av.AudioCodecContext, format: av.AudioFormat) -> str:
    """Lossy sound has no depth of its own, and gets that of a CD."""
    kind, codec, header = format.packed.name, decoder.codec.canonical_name, decoder.extradata or b""
    if kind == "s16" or not decoder.codec.lossless or codec == "dts":
        return "s16"
    if kind != "s32":
        return {"flt": "f32", "dbl": "f64"}[kind]
    if codec == "flac" and len(header) == _STREAMINFO_BYTES:
        bits = (int.from_bytes(header[12:14]) >> 4 & 31) + 1
        return "s32" if bits > 24 else "s24"
    return "s32" if codec.startswith(("pcm_s32", "pcm_s64", "wavpack")) else "s24"


@dataclass(frozen=True)
class _Gatherer:
    """Small frames of any kind to blocks of about `size` samples of one kind."""

    format: av.AudioFormat
    layout: av.AudioLayout
    rate: int
    size: int

    def gathered(self, items: Iterable[Item]) -> Iterator[Samples]:
        converter = self._converter()
        for item in gathered(items, lambda _: self.size):
            if isinstance(item, float):
                yield from _silence(round(item * self.rate), self.layout, self.format, self.size)
                continue
            yield from map(self._samples_of, converter.resample(item))
            if item is None:
                converter = self._converter()

    def _converter(self) -> av.AudioResampler:
        return av.AudioResampler(self.format, self.layout, self.rate, threads=1)

    def _samples_of(self, frame: av.AudioFrame) -> Samples:
        samples = np.stack(channels_of(frame))
        if samples.dtype.kind == "f" and not np.isfinite(samples).all():
            samples = np.where(np.isfinite(samples), samples, 0)
        return samples


def _silence(
    count: int, layout: av.AudioLayout, format: av.AudioFormat, size: int
) -> Iterator[Samples]:
    for done in range(0, count, size):
        yield np.zeros((layout.nb_channels, min(size, count - done)), _TYPES[format.packed.name])
