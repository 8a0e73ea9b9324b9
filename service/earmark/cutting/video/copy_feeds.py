"""Picture and sound whose packets go into the new file as they are."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from earmark.cutting.render import Timed
from earmark.cutting.sound import Sound
from earmark.cutting.video.clock import SoundClock
from earmark.cutting.video.frames import FrameIndex
from earmark.cutting.video.packets import PictureTrack, packets_of, stamp_and_length_s
from earmark.cutting.video.picture import Picture
from earmark.cutting.video.splice import after_join
from earmark.intervals import Interval

_BATCH_S = 0.5
# Matroska rounds a packet's length to milliseconds.
_ROUNDING_S = 0.0015


class _Stored(NamedTuple):
    number: int
    time_s: float
    length_s: float
    packet: "av.Packet[Any]"


def _batches(packets: Iterable[_Stored]) -> Iterator[Timed]:
    """Handing them over one by one would cost more than copying them."""
    batch: list[_Stored] = []
    end_s = -math.inf
    for stored in packets:
        batch.append(stored)
        end_s = max(end_s, stored.time_s + stored.length_s)
        if end_s - batch[0].time_s >= _BATCH_S:
            yield Timed(batch[0].time_s, end_s, batch)
            batch = []
    if batch:
        yield Timed(batch[0].time_s, end_s, batch)


def _mux(
    stream: av.stream.Stream, packet: "av.Packet[Any]", scale: int, pts: int, dts: int, length: int
) -> None:
    packet.stream, packet.time_base = stream, Fraction(1, scale)
    packet.pts, packet.dts, packet.duration = pts, dts, length
    assert isinstance(stream.container, OutputContainer)
    stream.container.mux(packet)


def add_copy(output: OutputContainer, source: av.VideoStream, picture: Picture) -> av.VideoStream:
    stream = output.add_stream_from_template(source, opaque=True)
    picture.shape(stream)
    if picture.codec == "prores" or (picture.codec == "hevc" and output.format.name != "matroska"):
        stream.codec_context.codec_tag = picture.codec_tag or "hvc1"
    return stream


@dataclass(frozen=True)
class PictureCopy:
    track: PictureTrack
    index: FrameIndex
    picture: Picture

    def items(self) -> Iterator[Timed]:
        scale, frame_s = self.index.scale, self.index.frame / self.index.scale
        packets = zip(self.index.times, self.track.packets, strict=False)
        # Frames before 0:00 are hidden, but the first that is shown needs them.
        return _batches(
            _Stored(number, max(0, int(time)) / scale, frame_s, packet)
            for number, (time, packet) in enumerate(packets)
        )

    def lane(self, output: OutputContainer, pieces: Sequence[Interval]) -> "_PictureLane":
        stream = add_copy(output, self.track.stream, self.picture)
        stream.time_base = Fraction(1, self.index.scale)
        stream.codec_context.framerate = self.index.rate
        header = self.track.stream.codec_context.extradata or b""
        splice = partial(after_join, codec=self.picture.codec, header=header)
        return _PictureLane(stream, self.index, pieces, splice)


class _PictureLane:
    """The pieces lie on key frames."""

    def __init__(
        self,
        stream: av.VideoStream,
        index: FrameIndex,
        pieces: Sequence[Interval],
        splice: Callable[["av.Packet[Any]"], "av.Packet[Any]"],
    ) -> None:
        self._stream, self._scale, self._pieces = stream, index.scale, list(pieces)
        numbers, shown, offset = [], [], 0
        for start, end in index.ticks(pieces):
            packets = index.packets_for(start, end)
            times = index.times[packets.start : packets.stop]
            # What is shown before the key frame depends on packets that are cut away.
            kept = np.flatnonzero(times >= times[0])
            numbers.append(packets.start + kept)
            shown.append(times[kept] - start + offset)
            offset += end - start
        self._splice, self._after_joins = splice, {int(own[0]) for own in numbers[1:]}
        self._numbers, self._shown = np.concatenate(numbers), np.concatenate(shown)
        # Packets are decoded at the pace at which frames are shown, and early enough for each.
        steps = np.arange(len(self._shown))
        ordered = np.maximum.accumulate(np.sort(self._shown) - steps) + steps
        self._decoded = ordered - max(0, (ordered - self._shown).max())
        self._lengths = np.diff(ordered, append=max(offset, ordered[-1] + 1))
        self._lengths = self._lengths[np.argsort(np.argsort(self._shown))]
        self._index = 0

    @property
    def is_complete(self) -> bool:
        return self._index == len(self._numbers)

    def take(self, content: list[_Stored]) -> None:
        for stored in content:
            if not self.is_complete and stored.number == self._numbers[at := self._index]:
                times = (int(x[at]) for x in (self._shown, self._decoded, self._lengths))
                is_join = stored.number in self._after_joins
                packet = self._splice(stored.packet) if is_join else stored.packet
                _mux(self._stream, packet, self._scale, *times)
                self._index += 1

    def finish(self) -> list[Interval]:
        return self._pieces


@dataclass(frozen=True)
class SoundCopy:
    container: InputContainer
    stream: av.AudioStream
    sound: Sound
    clock: SoundClock

    def items(self) -> Iterator[Timed]:
        return _batches(self._stored(self.clock.reader()))

    def lane(self, output: OutputContainer, pieces: Sequence[Interval]) -> "_SoundLane":
        stream = output.add_stream_from_template(self.stream)
        stream.time_base = Fraction(1, self.sound.rate)
        stream.metadata.update(self.sound.tags)
        stream.disposition = self.sound.disposition
        return _SoundLane(stream, self.sound.rate, pieces)

    def _stored(self, time_of: Callable[[float | None, float], float]) -> Iterator[_Stored]:
        usual_s = self.sound.packet_s
        for number, packet in enumerate(packets_of(self.container, self.stream)):
            stamp_s, length_s = stamp_and_length_s(packet)
            # Only Opus has packets of several lengths.
            if self.sound.codec != "opus" or not length_s or abs(length_s - usual_s) < _ROUNDING_S:
                length_s = usual_s
            time_s = time_of(stamp_s, length_s)
            if not packet.is_corrupt:
                yield _Stored(number, time_s, length_s, packet)


class _SoundLane:
    """Packets follow each other without a gap, each within half its length of its true place."""

    def __init__(self, stream: av.AudioStream, rate: int, pieces: Sequence[Interval]) -> None:
        self._stream, self._rate, self._pieces = stream, rate, pieces
        self._index = 0
        self._offset_s = 0.0
        self._written: int | None = None

    @property
    def is_complete(self) -> bool:
        return self._index == len(self._pieces)

    def take(self, content: list[_Stored]) -> None:
        for stored in content:
            self._place(stored)

    def finish(self) -> list[Interval]:
        return []

    def _place(self, stored: _Stored) -> None:
        length = round(stored.length_s * self._rate)
        while not self.is_complete:
            start_s, end_s = self._pieces[self._index]
            place = round((stored.time_s - start_s + self._offset_s) * self._rate)
            free = self._written or 0
            if place + length / 2 < free:
                return
            # A gap in the source stays one.
            at = place if self._written is None or place > free + length / 2 else free
            if at + length / 2 < (self._offset_s + end_s - start_s) * self._rate:
                _mux(self._stream, stored.packet, self._rate, at, at, length)
                self._written = at + length
                return
            self._offset_s += end_s - start_s
            self._index += 1
