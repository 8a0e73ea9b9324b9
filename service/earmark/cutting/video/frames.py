"""When each frame of a picture is shown, and so where a cut can fall."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earmark.cutting.video.clock import SoundClock
from earmark.cutting.video.packets import PictureTrack, stamp_and_length_s
from earmark.errors import UndecodableError
from earmark.intervals import Interval

Ticks = NDArray[np.int64]

# Matroska rounds its timestamps to milliseconds.
_ROUNDING_S = 0.0015
_LEAST_SCALE, _VARIABLE_SCALE = 10_000, 90_000
# A cut moves no further to reach a frame. Within a longer frame, it divides that frame.
_REACH_S = 0.1
_USUAL_RATE = Fraction(25)


@dataclass(frozen=True)
class FrameIndex:
    """Times are ticks on the clock of the segments. Packets are numbered as they are stored."""

    scale: int  # ticks per second
    rate: Fraction  # the usual frames per second
    times: Ticks  # by packet
    keys: Ticks  # the numbers of the key frames' packets
    end: int

    @classmethod
    def of(
        cls,
        track: PictureTrack,
        clock: SoundClock,
        until_s: float,
        on_progress: Callable[[], None],
    ) -> Self:
        """Reads, without decoding, up to the second key frame after `until_s`."""
        seconds, keys = array("d"), array("q")
        time_of = clock.reader()
        end_s, keys_beyond = 0.0, 0
        for packet in track.packets:
            on_progress()
            stamp_s, length_s = stamp_and_length_s(packet)
            time_s = time_of(stamp_s, length_s)
            if packet.is_keyframe:
                if (keys_beyond := keys_beyond + (time_s > until_s)) > 2:
                    break
                keys.append(len(seconds))
            seconds.append(time_s)
            end_s = max(end_s, time_s + length_s)
        if not seconds:
            raise UndecodableError("The video track is empty. Choose an audio format instead.")
        scale, rate, times = _in_ticks(np.array(seconds), track.stream.guessed_rate or _USUAL_RATE)
        frame = round(scale / rate)
        last_length = round((end_s - max(seconds)) * scale)
        end = int(times.max()) + (last_length if last_length > 1.5 * frame else frame)
        return cls(scale, rate, times, np.array(keys or [0], np.int64), end)

    @property
    def frame(self) -> int:
        """The usual length of one."""
        return round(self.scale / self.rate)

    def ticks(self, pieces: Sequence[Interval]) -> list[tuple[int, int]]:
        return [(round(start * self.scale), round(end * self.scale)) for start, end in pieces]

    def on_frames(self, piece: Interval) -> Interval:
        """From the start of one frame to that of another."""
        start, end = map(self._nearest_edge, self.ticks([piece])[0])
        return start / self.scale, (end if end > start else start + self.frame) / self.scale

    def on_key_frames(self, piece: Interval) -> Interval:
        """Widened, so that nothing that was wanted is lost."""
        start, end = self.ticks([self.on_frames(piece)])[0]
        first = int(self.times[self._key_before(start)])
        after = np.searchsorted(self._group_starts, max(end, first + 1))
        last = self._group_starts[after] if after < len(self.keys) else max(self.end, end)
        return max(first, 0) / self.scale, int(last) / self.scale

    def packets_for(self, start: int, end: int) -> range:
        """Those that a decoder needs to show this stretch."""
        first = self._key_before(start)
        return range(first, max(first + 1, int(np.searchsorted(self._earliest_from, end))))

    def _key_before(self, time: int) -> int:
        return int(self.keys[max(0, int(np.searchsorted(self._key_times, time, "right")) - 1)])

    def _nearest_edge(self, time: int) -> int:
        after = int(np.searchsorted(self._edges, time))
        near = self._edges[max(0, after - 1) : after + 1].tolist()
        nearest: int = min(near, key=lambda edge: abs(edge - time), default=time)
        return nearest if abs(nearest - time) <= _REACH_S * self.scale else time

    @cached_property
    def _edges(self) -> Ticks:
        return np.unique(np.append(self.times[self.times >= 0], max(self.end, 0)))

    @cached_property
    def _earliest_from(self) -> Ticks:
        """For each packet, the earliest time of it and of all after it."""
        return np.minimum.accumulate(self.times[::-1])[::-1]

    @cached_property
    def _key_times(self) -> Ticks:
        return np.maximum.accumulate(self.times[self.keys])

    @cached_property
    def _group_starts(self) -> Ticks:
        """Frames that are stored after a key frame may be shown before it, and need it."""
        return self._earliest_from[self.keys]


def _in_ticks(seconds: NDArray[np.float64], stated: Fraction) -> tuple[int, Fraction, Ticks]:
    """The scale, the usual rate and the times. A steady rate stays exactly steady."""
    first_s = float(seconds.min())
    numbers = np.round((seconds - first_s) * float(stated))
    steps = np.diff(np.unique(seconds))
    usual = Fraction(1 / np.median(steps)).limit_denominator(1001) if len(steps) else stated
    is_on_grid = np.abs(seconds - first_s - numbers / float(stated)).max() <= _ROUNDING_S
    rate = stated if abs(usual / stated - 1) < 0.1 else max(usual, Fraction(1))
    # So that a picture which starts a moment before the sound keeps its first frame.
    start_s = 0 if -0.5 / rate < first_s < _ROUNDING_S else first_s
    if is_on_grid and rate == stated:
        scale = rate.numerator * math.ceil(_LEAST_SCALE / rate.numerator)
        ticks = round(start_s * scale) + numbers * int(scale / rate)
    else:
        scale = _VARIABLE_SCALE
        ticks = np.round((seconds - first_s + start_s) * scale)
    return scale, rate, ticks.astype(np.int64)
