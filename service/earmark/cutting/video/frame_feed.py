"""A picture that is cut on the frame and encoded again."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType

from earmark.cutting.render import Timed
from earmark.cutting.video.frames import FrameIndex
from earmark.cutting.video.packets import PictureTrack
from earmark.cutting.video.picture import Picture
from earmark.errors import UndecodableError
from earmark.intervals import Interval

# From when to when a frame is shown, in ticks, and the frame.
Shown = tuple[int, int, av.VideoFrame]

# A frame that stays for longer is repeated, so that no file waits long for its picture.
_LONGEST_FRAME_S = 2


@dataclass(frozen=True)
class FrameFeed:
    """Decodes only what the `wanted` stretches need."""

    track: PictureTrack
    index: FrameIndex
    picture: Picture
    encoder: str
    wanted: Sequence[Interval]
    on_progress: Callable[[], None]

    def items(self) -> Iterator[Timed]:
        scale, step = self.index.scale, _LONGEST_FRAME_S * self.index.scale
        for start, end, frame in self._shown():
            for at in range(start, end, step):
                until = min(at + step, end)
                yield Timed(at / scale, until / scale, (at, until, frame))

    def lane(self, output: OutputContainer, pieces: Sequence[Interval]) -> "_FrameLane":
        stream = self.picture.add_to(output, self.encoder, self.index.rate, self.index.scale)
        return _FrameLane(output, stream, self, pieces)

    def _shown(self) -> Iterator[Shown]:
        """Without a gap. The first and the last frame also stand in where there is none."""
        wanted = self.index.ticks(self.wanted)
        held, since, begin = None, 0, wanted[0][0]
        for time, frame in self._decoded(wanted):
            if held is not None:
                if time <= since:
                    continue
                yield begin, time, held
                begin = time
            held, since = frame, time
        if held is None:
            raise UndecodableError(
                "The picture is too damaged to decode where it is to be cut. "
                "Choose an audio format instead."
            )
        yield begin, wanted[-1][1], held

    def _decoded(self, wanted: Sequence[tuple[int, int]]) -> Iterator[tuple[int, av.VideoFrame]]:
        needed = np.zeros(len(self.index.times) + 1, bool)
        for start, end in wanted:
            packets = self.index.packets_for(start, end)
            needed[packets.start : packets.stop] = True
        decoder = self.track.stream.codec_context
        decoder.thread_type = "AUTO"
        # AVI has timestamps only in the order of storage, so frames take them as they come out.
        by_turn = self.track.container.format.name == "avi"
        turns: list[int] = []

        def frames_from(
            packet: "av.Packet[av.VideoStream] | None",
        ) -> Iterator[tuple[int, av.VideoFrame]]:
            with suppress(av.FFmpegError):  # the frame before stays for longer
                for frame in decoder.decode(packet):
                    time = heapq.heappop(turns) if turns else frame.pts
                    if time is not None:
                        yield time, frame

        count = int(np.flatnonzero(needed)[-1]) + 1
        for number, packet in zip(range(count), self.track.packets, strict=False):
            self.on_progress()
            if not needed[number]:
                continue
            packet.pts, packet.dts = int(self.index.times[number]), None
            if by_turn:
                heapq.heappush(turns, packet.pts)
            yield from frames_from(packet)
            if not needed[number + 1]:
                yield from frames_from(None)
                decoder.flush_buffers()
                turns.clear()


class _FrameLane:
    def __init__(
        self,
        output: OutputContainer,
        stream: av.VideoStream,
        feed: FrameFeed,
        pieces: Sequence[Interval],
    ) -> None:
        self._output, self._stream, self._picture = output, stream, feed.picture
        self._pieces, self._ticks = list(pieces), feed.index.ticks(pieces)
        self._tick = Fraction(1, feed.index.scale)
        self._index = self._written = 0
        self._lengths: dict[int | None, int] = {}

    @property
    def is_complete(self) -> bool:
        return self._index == len(self._ticks)

    def take(self, content: Shown) -> None:
        since, until, frame = content
        while not self.is_complete and self._ticks[self._index][0] < until:
            start, end = self._ticks[self._index]
            if (length := min(end, until) - max(start, since)) > 0:
                self._write(self._picture.fitted(frame, self._stream), length)
            if end > until:
                break
            self._index += 1

    def finish(self) -> list[Interval]:
        self._mux(self._stream.encode(None))
        return self._pieces

    def _write(self, frame: av.VideoFrame, length: int) -> None:
        frame.pts, frame.time_base = self._written, self._tick
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's choices
        self._lengths[self._written] = length
        self._written += length
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: Sequence["av.Packet[av.VideoStream]"]) -> None:
        for packet in packets:
            packet.duration = self._lengths.pop(packet.pts, 0)
            self._output.mux(packet)
