"""Sets of time, as sorted lists of (start, end) seconds that do not overlap."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earmark.arrays import Spans

Interval = tuple[float, float]

# Times are usually rounded to milliseconds, so anything this short is left over from rounding.
SLIVER_S = 0.0011
_TOUCHING_S = 1e-9


def union(intervals: Iterable[Interval]) -> list[Interval]:
    return bridged(intervals, 2 * _TOUCHING_S)


def bridged(intervals: Iterable[Interval], gap_s: float) -> list[Interval]:
    """Joins those that are less than `gap_s` apart. At 0, those that only touch stay apart."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start - joined[-1][1] < gap_s - _TOUCHING_S:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def without(interval: Interval, holes: Sequence[Interval]) -> list[Interval]:
    """What the holes leave of an interval."""
    (start, end), left = interval, []
    index = bisect_right(holes, start, key=lambda hole: hole[1])
    while index < len(holes) and holes[index][0] < end:
        left.append((start, holes[index][0]))
        start = holes[index][1]
        index += 1
    return [(a, b) for a, b in [*left, (start, end)] if b - a > SLIVER_S]


def within(intervals: Iterable[Interval], extent: Interval) -> list[Interval]:
    clipped = ((max(start, extent[0]), min(end, extent[1])) for start, end in intervals)
    return [(start, end) for start, end in clipped if end - start > SLIVER_S]


def during(interval: Interval, extent: Interval) -> Interval | None:
    """What lies within the extent, however short it is."""
    start, end = max(interval[0], extent[0]), min(interval[1], extent[1])
    return (start, end) if round(end - start, 3) > 0 else None


def seconds_in(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def overlap(first: Interval, second: Interval) -> float:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))


def difference(intervals: Iterable[Interval], holes: Sequence[Interval]) -> list[Interval]:
    return [left for interval in intervals for left in without(interval, holes)]


def intersection(first: Sequence[Interval], second: Sequence[Interval]) -> list[Interval]:
    return difference(first, difference(first, second))


def merged(spans: "Spans") -> "Spans":
    """As `union`, for shape (spans, 2)."""
    import numpy as np  # here, since `import earmark` must not load it

    starts, ends = np.sort(spans, axis=0).T
    apart = starts[1:] > ends[:-1]
    firsts, lasts = np.append(starts[:1], starts[1:][apart]), np.append(ends[:-1][apart], ends[-1:])
    return np.stack([firsts, lasts], axis=1)


def time_before(spans: "Spans", instants: "Spans") -> "Spans":
    """How much of the spans lies before each instant. They are in order and do not overlap."""
    import numpy as np

    if not len(spans):
        return np.zeros_like(instants)
    begun = np.searchsorted(spans[:, 0], instants, "right")
    sums = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0]))
    before: Spans = sums[begun] - np.maximum(spans[begun - 1, 1] - instants, 0) * (begun > 0)
    return before
