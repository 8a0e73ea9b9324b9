"""What a recording's arrays add to its segments: silence, and what a feed needs at its joins."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.findings import LEVELS, scores_name
from earmark.detection.segments import Rule, Segmenter, find_segments
from earmark.detection.shaper import SCORE_SCALE, segments_among
from earmark.detection.silence import SILENCE_RULE, silence_scores
from earmark.intervals import union, within
from earmark.options import SILENCE
from earmark.results import AudioInfo, Segment
from earmark.store.encoding import Chunk, Document, unpack_rows

# Segments that end this close to a join touch, under any rule.
TOUCHING_MS = 200
# No rule acts further from a join than this.
REACH_MS = 60_000
_WEAK_REACH_S = REACH_MS / 2000
# Twice the longest gap that counts, the shortest segment and the widest smoothing are less.
_EDGE_STEPS = steps_reaching(3 * REACH_MS / 1000)


class Edge(NamedTuple):
    """Of one label. Stored as JSON, so it is part of the store's format."""

    min_gap_ms: int
    min_duration_ms: int
    # What only its feed has: start, end and confidence. One that is too short to be a segment
    # counts if it goes on in the next file.
    fragments: list[list[int]]
    withdrawn: list[int]  # the starts of its own segments that the feed lacks
    # Fragments that stay under the threshold. One counts if it joins a piece that reaches it.
    weak: list[list[int]]


@dataclass(frozen=True)
class Heard:
    silence: list[Segment] | None = None  # None where no level was stored
    edges: dict[str, Edge] = field(default_factory=dict)


def silence_rule(threshold: float | None) -> Rule:
    return SILENCE_RULE.model_copy(update={"threshold": threshold} if threshold else {})


def heard_in(
    document: Document,
    chunks_of: Callable[[str], Iterable[Chunk]],
    level: float | None,
    sides: tuple[bytes | None, bytes | None] = (None, None),
) -> Heard:
    """`level` is the threshold of silence. `sides` are the scores that its joins have given."""
    audio, name = document.analysis.audio, scores_name(document.analysis.results[0].model)
    scans = {x: _Scan(x, rule, audio, whole=any(sides)) for x, rule in document.rules.items()}
    for place, (values, last) in enumerate(_stretches(chunks_of(name))):
        head, tail = (np.frombuffer(x or b"", "<u2").reshape(-1, values.shape[1]) for x in sides)
        if not place:
            values[: len(head)] = head[: len(values)]
        if last:
            values[max(0, len(values) - len(tail)) :] = tail[-len(values) :]
        for scan, row in zip(scans.values(), values.T / np.float32(SCORE_SCALE), strict=True):
            scan.push(row, last=last)
    edges = {label: scan.edge() for label, scan in scans.items()}
    for label, scan in scans.items() if any(sides) else ():
        found, own = set(scan.segments), {s for s in document.analysis.segments if s.label == label}
        edges[label].fragments.extend(_in_thousandths(found - own))
        edges[label].withdrawn.extend(start for start, *_ in _in_thousandths(own - found))
    silence, heard = _Scan(SILENCE, silence_rule(level), audio, whole=True), Heard(None, edges)
    for values, last in () if SILENCE in edges else _stretches(chunks_of(LEVELS)):
        silence.push(silence_scores(values[:, 0]), last=last)
        if last:
            heard = Heard(silence.segments, edges | {SILENCE: silence.edge()})
    return heard


def _stretches(chunks: Iterable[Chunk]) -> Iterator[tuple[NDArray[np.integer], bool]]:
    """Rows, and whether they are the last. The first and the last hold all that an edge needs."""
    held = None
    for rows in map(unpack_rows, chunks):
        if held is not None and len(held) >= 2 * _EDGE_STEPS:
            yield held[:-_EDGE_STEPS], False
            held = held[-_EDGE_STEPS:]
        held = rows.copy() if held is None else np.concatenate([held, rows])
    if held is not None:
        yield held, True


def edge_without_scores(rule: Rule) -> Edge:
    """For a named sound. Its segments join, but what was too short on both sides is lost."""
    return Edge(round(1000 * min(rule.min_gap, REACH_MS / 3000)), 0, [], [], [])


def _in_thousandths(segments: Iterable[Segment], offset_s: float = 0) -> list[list[int]]:
    rows = ((offset_s + s.start, offset_s + s.end, s.confidence) for s in segments)
    return [[round(1000 * value) for value in row] for row in sorted(rows)]


class _Scan:
    """One label's scores, a stretch at a time. With `whole` it finds all their segments too."""

    def __init__(self, label: str, rule: Rule, audio: AudioInfo, *, whole: bool) -> None:
        self.segments: list[Segment] = []
        self._audio, self._rule = audio, rule
        self._gap_s, self._shortest_s = (
            min(x, REACH_MS / 3000) for x in (rule.min_gap, rule.min_duration)
        )
        self._near_s = self._gap_s + TOUCHING_MS / 1000
        self._steps = steps_reaching(2 * self._near_s + self._shortest_s + rule.smoothing)
        self._lenient = rule.model_copy(update={"min_duration": 0})
        self._whole = Segmenter(label, rule, start_s=audio.start) if whole else None
        self._any = Segmenter("", self._lenient.model_copy(update={"threshold": rule.floor}))
        self._strong = Segmenter("", self._lenient)
        self._length = 0
        self._outer: list[Segment] = []  # the runs of the first and the last steps alone
        self._weak: list[Segment] = []  # the runs at either end that never reach the threshold

    def push(self, scores: Floats, *, last: bool) -> None:
        duration_s = self._audio.duration if last else None
        if self._whole:
            self.segments += segments_among(self._whole.push(scores, duration_s=duration_s))
        if not self._length:
            self._outer += [s for s in self._runs(scores[: self._steps], 0) if self._at_start(s)]
        self._length += len(scores)
        if last:
            runs = self._runs(scores[-self._steps :], max(0, self._length - self._steps))
            self._outer += filter(self._at_end, runs)
        if self._rule.sustain is None:
            return
        # Both close a run at the same step, because they bridge the same gaps.
        runs = segments_among(self._any.push(scores, duration_s=duration_s))
        at_ends = [s for s in runs if self._at_start(s) or self._at_end(s)]
        if at_ends or not last:
            strong = segments_among(self._strong.push(scores, duration_s=duration_s))
            self._weak += [run for run in at_ends if run not in strong]

    def edge(self) -> Edge:
        # By their times alone, since a short file's head and tail find the same.
        short = {s.start: s for s in self._outer if s.end - s.start < self._shortest_s - 1e-9}
        duration_s = self._audio.duration
        reach = union([(0, _WEAK_REACH_S), (duration_s - _WEAK_REACH_S, duration_s)])
        parts = [
            run.model_copy(update={"start": start, "end": end})
            for run in self._weak
            for start, end in within(reach, (run.start, run.end))
        ]
        weak = [s for s in parts if self._at_start(s) or self._at_end(s)]
        return Edge(
            round(1000 * self._gap_s),
            round(1000 * self._shortest_s),
            _in_thousandths(short.values(), self._audio.start),
            [],
            _in_thousandths(weak, self._audio.start),
        )

    def _runs(self, scores: Floats, first: int) -> list[Segment]:
        if scores.max(initial=0) < self._rule.threshold:
            return []
        start_s = first * STEP_SECONDS
        duration_s = self._audio.duration - start_s
        return find_segments(scores, "", self._lenient, start_s=start_s, duration_s=duration_s)

    def _at_start(self, segment: Segment) -> bool:
        return segment.start < self._near_s

    def _at_end(self, segment: Segment) -> bool:
        return self._audio.duration - segment.end < self._near_s
