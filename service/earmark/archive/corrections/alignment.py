"""Where the sound of one recording lies in another, stretch by stretch.

A few seconds of the first, a probe, are looked for in the second by the rise and fall of their
fingerprints. That proposes an offset. Under it the two are then compared step by step, with the
level free to drift, as it does when loudness is evened out.
"""

import math
from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.arrays import Floats, TimedArray
from earmark.clock import STEP_SECONDS
from earmark.detection.findings import FINGERPRINT, PEAKS
from earmark.detection.segments import runs_of
from earmark.detection.spool import Spool, SpooledRows
from earmark.features.fingerprint import UNIT_DB
from earmark.intervals import Interval, bridged, seconds_in, without

ARRAYS = (FINGERPRINT, PEAKS)
Arrays = Mapping[str, TimedArray]

# Lengths are in steps, and levels in decibels.
_PROBE, _FIRST_PROBES, _MOST_COMPARISONS = 40, 8, 60_000_000
_LEAST_CORRELATION = 0.6
_WINDOW = 15
_RANGE_DB, _MASKED_DB, _STEEPEST_DB = 70, 30, 4
_MOST_GAIN_DB, _MOST_DRIFT_DB, _MOST_TILT_DB = 40, 20, 8
_CLOSE_DB, _APART_DB, _NOISE_DB = 1.3, 2.5, 0.35
# The power of the difference of two sounds' slopes, against their own: 1 if they are unrelated.
_SAME_SHARE, _OTHER_SHARE = 0.2, 0.5
_BLUR = 2  # how far smoothing spreads an edit
_STEPS_AT_ONCE, _WINDOWS_AT_ONCE, _PROBES_AT_ONCE = 4096, 4096, 256
_MARGIN = _WINDOW + 2  # how far the comparison of one step looks


class Match(NamedTuple):
    """A stretch of the first sound. Adding `offset` gives its time in the second."""

    start: float
    end: float
    offset: float


class _Run(NamedTuple):
    first: int
    end: int
    shift: int


def is_identical(first: Arrays, second: Arrays) -> bool:
    name = _shared(first, second)
    one, other = first[name], second[name]
    return one.start == other.start and np.array_equal(one.values, other.values)


def align(first: Arrays, second: Arrays, *, likely: Iterable[float] = ()) -> list[Match]:
    """In order. No time of either is matched twice. Offsets in `likely` win a tie."""
    if is_identical(first, second):
        return [Match(0, math.inf, 0)]
    sound, other = _Sound.pair(first, second)
    lag = other.start - sound.start
    shifts = dict.fromkeys(round((offset - lag) / STEP_SECONDS) for offset in [*likely, 0])
    return _matches(sound, other, _search(sound, other, list(shifts)[:_FIRST_PROBES]))


def kinship(first: Arrays, second: Arrays) -> list[Match]:
    """As `align`, if at least half of the shorter one lies in the other. Quick where it does not.

    So two broadcasts that share a jingle are no kin.
    """
    if is_identical(first, second):
        return align(first, second)
    sound, other = _Sound.pair(first, second)
    short, long = sorted((sound, other), key=len)
    if 4 * len(_located(short, long, _spread(short), most=1)) < len(_spread(short)):
        return []
    matches = align(first, second)
    shared_s = seconds_in((match.start, min(match.end, sound.end)) for match in matches)
    return matches if 2 * shared_s >= len(short) * STEP_SECONDS else []


def _shared(first: Arrays, second: Arrays) -> str:
    """What Earmark 0.2 analysed has only its peaks."""
    return FINGERPRINT if FINGERPRINT in first and FINGERPRINT in second else PEAKS


@dataclass(frozen=True)
class _Sound:
    start: float
    floor: float  # what lies under it is noise of the codec
    bands: int
    smooth: SpooledRows  # levels, of shape (steps, bands)

    @classmethod
    def pair(cls, first: Arrays, second: Arrays) -> tuple[Self, Self]:
        name = _shared(first, second)
        return cls._of(name, first[name]), cls._of(name, second[name])

    @classmethod
    def _of(cls, name: str, array: TimedArray) -> Self:
        values: NDArray[np.integer] | Floats = array.values
        unit = np.float32(UNIT_DB if name == FINGERPRINT else 1)
        if name != FINGERPRINT:
            firsts = np.arange(0, len(array.values) - 0.5, STEP_SECONDS / array.hop).round()
            peaks = np.maximum.reduceat(array.values, firsts.astype(int)).astype(np.float32)
            values = 20 * np.log10(np.maximum(peaks, 4))  # lower ones are too coarse
        floor = float(np.percentile(values.max(axis=1) * unit, 99)) - _RANGE_DB
        smooth = SpooledRows(Spool())
        for first, end, inner in _blocks(0, len(values)):
            levels = _masked(np.asarray(values[first:end] * unit, np.float32), floor)
            # As power, so that a click weighs the same wherever it falls among the steps.
            power = 10 ** np.pad(levels / 10, ((1, 1), (0, 0)), "edge")
            own = 10 * np.log10(power[:-2] + 2 * power[1:-1] + power[2:]) - 6
            smooth.extend(np.asarray(own[inner], np.float32))
        return cls(array.start, floor, values.shape[1], smooth)

    def __len__(self) -> int:
        return self.smooth.length

    def levels(self, first: int, end: int) -> Floats:
        """Beyond either end, its outermost step goes on."""
        return self._beyond(self.smooth.read(max(0, first), end), first, end)

    def slopes(self, first: int, end: int) -> Floats:
        """Likewise."""
        levels = self.levels(max(0, first) - 1, min(len(self), end) + 1)
        return self._beyond(_slopes_within(levels), first, end)

    def _beyond(self, rows: Floats, first: int, end: int) -> Floats:
        before, after = max(0, -first), max(0, end - len(self))
        return (
            np.concatenate([*[rows[:1]] * before, rows, *[rows[-1:]] * after])
            if before or after
            else rows
        )

    @property
    def end(self) -> float:
        return self.start + len(self) * STEP_SECONDS


def _masked(levels: Floats, floor: float) -> Floats:
    lowest = np.maximum(levels.max(axis=1, keepdims=True) - _MASKED_DB, floor)
    masked: Floats = np.maximum(levels, lowest)
    return masked


def _slopes(levels: Floats) -> Floats:
    return _slopes_within(np.pad(levels, ((1, 1), (0, 0)), "edge"))


def _slopes_within(levels: Floats) -> Floats:
    """Of all but the outermost. Capped, so that one onset does not outweigh all around it."""
    slopes: Floats = (levels[2:] - levels[:-2]).clip(-_STEEPEST_DB, _STEEPEST_DB)
    return slopes


def _blocks(first: int, end: int) -> Iterator[tuple[int, int, slice]]:
    """Ranges of steps that overlap, each with the part of it that is its own."""
    for start in range(first, end, _STEPS_AT_ONCE):
        outer, stop = max(first, start - _MARGIN), min(end, start + _STEPS_AT_ONCE)
        yield outer, min(end, stop + _MARGIN), slice(start - outer, stop - outer)


def _search(sound: _Sound, other: _Sound, likely: Sequence[int]) -> list[_Run]:
    whole = (0, len(sound))
    proposed = [shift for _, shift in _located(sound, other, _spread(sound), most=3)]
    shifts = dict.fromkeys([*likely, *proposed])
    runs = [run for shift in shifts for run in _runs(sound, other, shift, whole)]
    matched = np.zeros(len(sound), bool)
    for run in runs:
        matched[run.first : run.end] = True
    probes = [
        probe
        for first, end in runs_of(~matched)
        for probe in range(first, max(first, end - _PROBE) + 1, _PROBE // 2)
        if end - first > _WINDOW and probe + _PROBE <= len(sound)
    ]
    thinning = 1 + len(probes) * len(other) // _MOST_COMPARISONS
    for probe, shift in _located(sound, other, probes[::thinning], most=1):
        if not matched[probe : probe + _PROBE].all():
            for run in _runs_around(sound, other, shift, probe):
                runs.append(run)
                matched[run.first : run.end] = True
    return runs


def _spread(sound: _Sound) -> list[int]:
    last = max(0, len(sound) - _PROBE)
    return sorted(set(np.linspace(0, last, _FIRST_PROBES).astype(int).tolist()))


def _located(
    sound: _Sound, other: _Sound, probes: Sequence[int], *, most: int
) -> list[tuple[int, int]]:
    """Probes, each with up to `most` shifts under which it resembles the other sound."""
    groups = (probes[x : x + _PROBES_AT_ONCE] for x in range(0, len(probes), _PROBES_AT_ONCE))
    return [found for own in groups for found in _located_together(sound, other, own, most)]


def _located_together(
    sound: _Sound, other: _Sound, probes: Sequence[int], most: int
) -> list[tuple[int, int]]:
    length = min(_PROBE, len(sound))

    def unit(windows: Floats) -> Floats:
        flat = windows[:, :, ::2].reshape(len(windows), -1)
        norms: Floats = np.sqrt(np.einsum("ij,ij->i", flat, flat))[:, None]
        return flat / (norms + np.float32(1e-3))

    wanted = unit(np.array([sound.slopes(probe, probe + length).T for probe in probes]))
    places, heights = [], []
    for first in range(0, len(other) + 1, _WINDOWS_AT_ONCE):
        # Half of a probe may lie beyond either end.
        start = first - length // 2
        end = start + min(_WINDOWS_AT_ONCE, len(other) + 1 - first) + length - 1
        slopes = other.slopes(max(0, start), min(end, len(other)))
        padded = np.pad(slopes, ((max(0, -start), max(0, end - len(other))), (0, 0)))
        correlations = wanted @ unit(sliding_window_view(padded, length, axis=0)).T
        for _ in range(most):
            best = correlations.argmax(axis=1)
            places.append(start + best)
            heights.append(correlations.max(axis=1))
            near = (best[:, None] + np.arange(-_BLUR, _BLUR + 1)).clip(0, correlations.shape[1] - 1)
            np.put_along_axis(correlations, near, 0, axis=1)
    return [
        (probe, int(own[place]) - probe)
        for probe, own, height in zip(probes, np.array(places).T, np.array(heights).T, strict=True)
        for place in np.argsort(-height, kind="stable")[:most]
        if height[place] >= _LEAST_CORRELATION
    ]


def _runs_around(sound: _Sound, other: _Sound, shift: int, probe: int) -> list[_Run]:
    """Looks no further than the match reaches, so that many cuts cost no more than a few."""
    reach = 4 * _PROBE
    while True:
        first, end = probe - reach, probe + reach
        runs = _runs(sound, other, shift, (first, end))
        if not any(run.first <= first + _WINDOW or run.end >= end - _WINDOW for run in runs):
            return runs
        reach *= 4


def _runs(sound: _Sound, other: _Sound, shift: int, steps: tuple[int, int]) -> list[_Run]:
    """The stretches within `steps` in which the two are the same sound under this shift."""
    first, end = max(0, steps[0], -shift), min(len(sound), steps[1], len(other) - shift)
    if end <= first:
        return []
    blocks = _levelled(sound, other, shift, first, end)
    alike, telling, close = np.hstack([_compared(x, y)[:, inner] for inner, x, y in blocks])
    close[1:-1] |= close[:-2] & close[2:]
    # One band says little, so it takes longer to be sure.
    enough = _WINDOW * (1 if sound.bands > 1 else 3)
    spans = bridged(runs_of(alike), _BLUR + 1)
    runs = []
    for a, b in ((int(a), int(b)) for a, b in spans):
        # Steady sound proves nothing by itself, unless it is all that both recordings hold.
        if b - a + 2 * _BLUR >= max(len(sound), len(other)):
            return [_Run(first, end, shift)]
        if np.count_nonzero(told := telling[a:b]) >= enough:
            # A window tells of its middle only, so the edges are found step by step.
            inner, outer = (
                (a + _place_of(_WINDOW // 2, told), b - 1 - _place_of(_WINDOW // 2, told[::-1])),
                (max(0, a - _WINDOW // 2), b + _WINDOW // 2),
            )
            a = 0 if a <= _BLUR else inner[0] - _leading(close[outer[0] : inner[0]][::-1])
            b = (
                len(close)
                if b >= len(close) - _BLUR
                else inner[1] + _leading(close[inner[1] : outer[1]])
            )
            runs.append((0 if a <= _BLUR else a, len(close) if b >= len(close) - _BLUR else b))
    return [_Run(first + int(a), first + int(b), shift) for a, b in bridged(runs, _BLUR + 1)]


def _compared(own: Floats, theirs: Floats) -> NDArray[np.bool_]:
    """By step: whether two sounds are alike, whether that tells, and whether they are close."""
    slopes, their_slopes = _slopes(own), _slopes(theirs)
    # Where the level changes fast, the slightest lag shows as a difference.
    distance = (np.abs(own - theirs) - np.abs(slopes) / 4).mean(axis=1)
    power = _windowed((slopes**2 + their_slopes**2).mean(axis=1))
    difference = _windowed(((slopes - their_slopes) ** 2).mean(axis=1))
    alike = (difference < _OTHER_SHARE * power + _NOISE_DB**2) & (distance < _APART_DB)
    telling = (difference < _SAME_SHARE * power) & (power > 4 * _NOISE_DB**2)
    return np.array([alike, telling, distance < _CLOSE_DB])


def _levelled(
    sound: _Sound, other: _Sound, shift: int, first: int, end: int
) -> Iterator[tuple[slice, Floats, Floats]]:
    """The levels of both, with the other's lag, tone and gain taken out, in `_blocks`."""
    lag, sure = _lag(sound, other, shift, first, end)

    def levels(a: int, b: int) -> tuple[Floats, Floats]:
        around = other.levels(a + shift - 1, b + shift + 1)
        nearest = around[2:] if lag > 0 else around[:-2]
        return sound.levels(a, b), (1 - abs(lag)) * around[1:-1] + abs(lag) * nearest

    spool, any_sure = Spool(), any(map(np.any, sure))
    differences = [SpooledRows(spool) for _ in range(sound.bands)]
    for (a, b, inner), own_sure in zip(_blocks(first, end), sure, strict=True):
        rows = np.subtract(*levels(a, b))[inner][own_sure if any_sure else slice(None)]
        for band, column in zip(differences, rows.T, strict=True):
            band.extend(column[:, None])
    gains = np.array([np.median(x.read(0, x.length), overwrite_input=True) for x in differences])
    gain = float(np.clip(np.median(gains), -_MOST_GAIN_DB, _MOST_GAIN_DB))
    floor = max(sound.floor, other.floor + gain)
    for a, b, inner in _blocks(first, end):
        own, theirs = levels(a, b)
        theirs += gain + any_sure * (gains - gain).clip(-_MOST_TILT_DB, _MOST_TILT_DB)
        drifts = np.pad(own.max(axis=1) - theirs.max(axis=1), _WINDOW // 2, "reflect")
        drift = np.sort(sliding_window_view(drifts, _WINDOW))[:, _WINDOW // 2, None]  # the median
        theirs += drift.clip(-_MOST_DRIFT_DB, _MOST_DRIFT_DB)
        yield inner, _masked(own, floor), _masked(theirs, floor)


def _lag(
    sound: _Sound, other: _Sound, shift: int, first: int, end: int
) -> tuple[float, list[NDArray[np.bool_]]]:
    """In steps, since an edit need not fall on one. Also each block's steps that surely match."""
    sure, product, norm = [], 0.0, 1.0
    for a, b, inner in _blocks(first, end):
        slopes, around = sound.slopes(a, b), other.slopes(a + shift - 1, b + shift + 1)
        error = slopes - around[1:-1]
        power = _windowed((slopes**2 + around[1:-1] ** 2).mean(axis=1))
        sure.append((_windowed((error**2).mean(axis=1)) < _OTHER_SHARE / 2 * power)[inner])
        trend = ((around[2:] - around[:-2]) / 2)[inner][sure[-1]]
        product += float(np.vdot(error[inner][sure[-1]], trend))
        norm += float(np.vdot(trend, trend))
    return min(max(product / norm, -0.5), 0.5), sure


def _windowed(values: Floats) -> Floats:
    padded = np.pad(values, _WINDOW // 2, "reflect")
    return np.convolve(padded, np.full(_WINDOW, 1 / _WINDOW, np.float32), "valid")


def _place_of(number: int, flags: NDArray[np.bool_]) -> int:
    """Of a true flag, counted from 0."""
    place = -1
    for _ in range(number + 1):
        place += 1 + int(flags[place + 1 :].argmax())
    return place


def _leading(flags: NDArray[np.bool_]) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _matches(sound: _Sound, other: _Sound, runs: Sequence[_Run]) -> list[Match]:
    """The longest runs have their way. The blur at a join is shared between its two sides."""
    chosen: list[_Run] = []
    taken: tuple[list[Interval], list[Interval]] = [], []
    for run in sorted(runs, key=lambda run: (run.first - run.end) // _BLUR):
        for a, b in without((run.first, run.end), taken[0]):
            for c, d in without((a + run.shift, b + run.shift), taken[1]):
                if d - c >= min(_WINDOW, run.end - run.first):
                    chosen.append(_Run(int(c) - run.shift, int(d) - run.shift, run.shift))
                    insort(taken[0], (c - run.shift, d - run.shift))
                    insort(taken[1], (c, d))
    chosen.sort()
    for place in range(1, len(chosen)):
        left, right = chosen[place - 1 : place + 1]
        gap = right.first + right.shift - left.end - left.shift
        if 0 < gap <= min(2 * _BLUR, right.first - left.end):
            chosen[place - 1] = left._replace(end=left.end + gap // 2)
            chosen[place] = right._replace(first=right.first - gap + gap // 2)
    return [
        Match(
            round(sound.start + run.first * STEP_SECONDS, 3),
            round(sound.start + run.end * STEP_SECONDS, 3),
            round(other.start - sound.start + run.shift * STEP_SECONDS, 3),
        )
        for run in chosen
    ]
