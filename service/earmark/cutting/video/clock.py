"""Puts a stream's timestamps on the clock of the segments, which counts the sound's samples.

The two part where timestamps jump, and where a recorder's two crystals drift.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Self

from earmark.audio.repairs import Repairs
from earmark.audio.timeline import MAX_GAP_S, WRAP_S
from earmark.audio.track import Track
from earmark.options import TrackChoice

# Less than a frame at 60 per second.
_DRIFT_S = 0.015
# Timestamps that only jitter come back sooner.
_LASTING_S = 1.0
# Packets are stored out of order by less than this.
_JUMP_S = 1.0


class Anchor(NamedTuple):
    """From `position_s` on, the timestamps are `ahead_s` ahead of the clock."""

    position_s: float
    ahead_s: float


@dataclass(frozen=True)
class SoundClock:
    anchors: Sequence[Anchor]
    end_s: float
    is_one_stream: bool  # a broadcast may give its sound a new id on the way

    @classmethod
    def of(
        cls,
        file: BinaryIO,
        track: TrackChoice | None,
        until_s: float,
        on_progress: Callable[[], None],
    ) -> Self:
        anchors: list[Anchor] = []
        position_s = 0.0
        apart_since_s = None
        with Track(file, track, Repairs()) as opened:
            first = opened.stream
            for item in opened.items():
                on_progress()
                if isinstance(item, float):
                    position_s += item
                    continue
                if item.pts is not None:
                    ahead_s = item.pts * float(opened.stream.time_base or 0) - position_s
                    if not anchors:
                        anchors.append(Anchor(position_s, ahead_s))
                    if _apart_s(ahead_s, anchors[-1].ahead_s) <= _DRIFT_S:
                        apart_since_s = None
                    elif apart_since_s is None:
                        apart_since_s = position_s
                    elif position_s - apart_since_s >= _LASTING_S:
                        anchors.append(Anchor(apart_since_s, ahead_s))
                        apart_since_s = None
                position_s += item.samples / item.sample_rate
                if position_s > until_s:
                    break
        return cls(anchors or [Anchor(0, 0)], position_s, opened.stream is first)

    def reader(self) -> Callable[[float | None, float], float]:
        """For one stream, packet by packet: its timestamp and its length give its time."""
        ahead_s, later = self.anchors[0].ahead_s, deque(self.anchors[1:])
        expected_s: float | None = None

        def is_due(anchor: Anchor, stamp_s: float, time_s: float) -> bool:
            if _apart_s(anchor.ahead_s, ahead_s) <= _JUMP_S or expected_s is None:
                return time_s >= anchor.position_s
            return _apart_s(stamp_s - anchor.ahead_s, expected_s) < abs(time_s - expected_s)

        def time_of(stamp_s: float | None, length_s: float) -> float:
            nonlocal ahead_s, expected_s
            time_s = near_s = expected_s or 0.0
            while stamp_s is not None:
                time_s = near_s + math.remainder(stamp_s - ahead_s - near_s, WRAP_S)
                if not (later and is_due(later[0], stamp_s, time_s)):
                    break
                ahead_s = later.popleft().ahead_s
            # A still picture may last for long, but a timestamp far outside the sound is damaged.
            if not near_s - MAX_GAP_S < time_s < max(near_s, self.end_s) + MAX_GAP_S:
                time_s = near_s
            expected_s = time_s + length_s
            return time_s

        return time_of


def _apart_s(first_s: float, second_s: float) -> float:
    """A broadcast's timestamps start again after a day."""
    return abs(math.remainder(first_s - second_s, WRAP_S))
