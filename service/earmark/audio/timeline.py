"""Packets to decoded frames on a player's clock, through damage and jumping timestamps."""

import math
from collections.abc import Iterator
from itertools import chain

import av
from av.container import InputContainer

from earmark.audio.container import BROADCAST_FORMATS
from earmark.audio.repairs import Repairs
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE

Item = av.AudioFrame | float

MAX_GAP_S = 600.0
# Containers round their timestamps, and some recorders jitter.
JITTER_S = 0.1
# A jump must hold for this long; a damaged timestamp soon returns to the old clock.
_CONFIRM_S = 1.0
_MAX_READ_FAILURES = 100
WRAP_S = 2**33 / 90_000


class Timeline:
    """Yields frames in order, and between them the seconds of silence that keep the clock."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.AudioStream,
        decoder: av.AudioCodecContext,
        repairs: Repairs,
        *,
        origin_s: float,
        begin_s: float = 0.0,
    ) -> None:
        """`origin_s` is the timestamp of 0:00, and `begin_s` is where an earlier link ended."""
        self._container = container
        self._stream = stream
        self._decoder = decoder
        self._repairs = repairs
        self._tick_s = float(stream.time_base or 0)
        self._wraps = container.format.name in BROADCAST_FORMATS
        self._decoded = self._frames()
        self.origin_s = origin_s
        self.begin_s = self.position_s = begin_s

    def resume(self, origin_s: float, *, from_s: float, by_s: float) -> bool:
        """After a seek: take up the clock between two times, from the timestamps.

        `origin_s` is the timestamp of 0:00. The frames before `from_s` only warm the decoder up.
        """
        repairs, self._repairs, self.origin_s = self._repairs, Repairs(), origin_s
        for frame in self._decoded:
            time_s = self._lead_s(frame)
            if frame.pts is None or time_s > by_s:
                break
            if time_s + frame.samples / frame.sample_rate > from_s:
                self._decoded, self._repairs = chain([frame], self._decoded), repairs
                self.begin_s = self.position_s = time_s
                return True
        return False

    def __iter__(self) -> Iterator[Item]:
        held: list[av.AudioFrame] = []
        held_s = 0.0
        for frame in self._decoded:
            length_s = frame.samples / frame.sample_rate
            if abs(self._lead_s(frame) - held_s) <= JITTER_S:
                if held:
                    yield from held
                    self.position_s += held_s
                    held, held_s = [], 0.0
                self.position_s += length_s
                yield frame
                continue
            held.append(frame)
            held_s += length_s
            if held_s >= _CONFIRM_S:
                yield from self._follow_timestamps(held)
                held, held_s = [], 0.0
        yield from self._follow_timestamps(held)

    def _lead_s(self, frame: av.AudioFrame) -> float:
        """How far the frame's timestamp lies ahead of the audio given out so far."""
        if frame.pts is None:
            return 0.0
        lead_s = frame.pts * self._tick_s - self.origin_s - self.position_s
        return math.remainder(lead_s, WRAP_S) if self._wraps else lead_s

    def _follow_timestamps(self, frames: list[av.AudioFrame]) -> Iterator[Item]:
        for frame in frames:
            lead_s = self._lead_s(frame)
            if JITTER_S < lead_s <= MAX_GAP_S:
                self._repairs.add("timestamp_gap", self.position_s)
                self.position_s += lead_s
                yield lead_s
            elif abs(lead_s) > JITTER_S:
                if abs(lead_s) > _CONFIRM_S:
                    self._repairs.add("timestamp_jump", self.position_s)
                self.origin_s += lead_s
            self.position_s += frame.samples / frame.sample_rate
            yield frame

    def _frames(self) -> Iterator[av.AudioFrame]:
        decode = self._decoder.decode
        failures = 0
        while failures < _MAX_READ_FAILURES:
            try:
                for packet in self._container.demux(self._stream):
                    failures = 0
                    try:
                        frames = decode(packet)
                    except av.FFmpegError:
                        self._repairs.add("damaged_packets", self.position_s)
                        continue
                    for frame in frames:
                        if MIN_SOURCE_RATE <= frame.sample_rate <= MAX_SOURCE_RATE:
                            yield frame
                        else:
                            self._repairs.add("damaged_packets", self.position_s)
                return
            except IndexError:  # PyAV, after the last packet, if a stream appeared on the way
                return
            except (av.FFmpegError, OSError):
                self._repairs.add("damaged_container", self.position_s)
                failures += 1
