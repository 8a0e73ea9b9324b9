"""What a recording's arrays add to its segments: silence, and what a feed needs at its joins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earmark.arrays import Floats, TimedArray
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.findings import LEVELS, scores_name
from earmark.detection.segments import Rule, find_segments
from earmark.detection.shaper import SCORE_SCALE
from earmark.detection.silence import SILENCE_RULE, silence_scores
from earmark.intervals import union, within
from earmark.options import SILENCE
from earmark.results import AudioInfo, Segment
from earmark.store.encoding import Document

# Segments that end this close to a join touch, under any rule.
TOUCHING_MS = 200
# No rule acts further from a join than this.
REACH_MS = 60_000
_WEAK_REACH_S = REACH_MS / 2000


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


def arrays_needed(document: Document) -> list[str]:
    return [scores_name(document.analysis.results[0].model), LEVELS]


def silence_rule(threshold: float | None) -> Rule:
    return SILENCE_RULE.model_copy(update={"threshold": threshold} if threshold else {})


def heard_in(
    document: Document,
    arrays: Mapping[str, TimedArray],
    level: float | None,
    sides: tuple[bytes | None, bytes | None] = (None, None),
) -> Heard:
    """`level` is the threshold of silence. `sides` are the scores that its joins have given."""
    audio, (name, _) = document.analysis.audio, arrays_needed(document)
    values = arrays[name].values.copy()
    head, tail = (np.frombuffer(own or b"", "<u2").reshape(-1, values.shape[1]) for own in sides)
    values[: len(head)] = head[: len(values)]
    values[max(0, len(values) - len(tail)) :] = tail[-len(values) :]
    scores, edges = values.T / np.float32(SCORE_SCALE), {}
    for row, (label, rule) in zip(scores, document.rules.items(), strict=True):
        edges[label] = _edge(row, rule, audio)
        if any(sides):
            found = find_segments(row, label, rule, duration_s=audio.duration, start_s=audio.start)
            own = [s for s in document.analysis.segments if s.label == label]
            edges[label].fragments.extend(_in_thousandths(set(found) - set(own)))
            edges[label].withdrawn.extend(
                start for start, *_ in _in_thousandths(set(own) - set(found))
            )
    if LEVELS not in arrays or SILENCE in edges:
        return Heard(None, edges)
    row, rule = silence_scores(arrays[LEVELS].values[:, 0]), silence_rule(level)
    silence = find_segments(row, SILENCE, rule, duration_s=audio.duration, start_s=audio.start)
    return Heard(silence, edges | {SILENCE: _edge(row, rule, audio)})


def edge_without_scores(rule: Rule) -> Edge:
    """For a named sound. Its segments join, but what was too short on both sides is lost."""
    return Edge(round(1000 * min(rule.min_gap, REACH_MS / 3000)), 0, [], [], [])


def _in_thousandths(segments: Iterable[Segment], offset_s: float = 0) -> list[list[int]]:
    rows = ((offset_s + s.start, offset_s + s.end, s.confidence) for s in segments)
    return [[round(1000 * value) for value in row] for row in sorted(rows)]


def _edge(scores: Floats, rule: Rule, audio: AudioInfo) -> Edge:
    gap_s, shortest_s = (min(x, REACH_MS / 3000) for x in (rule.min_gap, rule.min_duration))
    near_s = gap_s + TOUCHING_MS / 1000
    steps = steps_reaching(2 * near_s + shortest_s + rule.smoothing)
    lenient = rule.model_copy(update={"min_duration": 0})

    def runs_from(first: int) -> list[Segment]:
        own, start_s = scores[first : first + steps], first * STEP_SECONDS
        if own.max(initial=0) < rule.threshold:
            return []
        return find_segments(own, "", lenient, start_s=start_s, duration_s=audio.duration - start_s)

    head = [s for s in runs_from(0) if s.start < near_s]
    tail = [s for s in runs_from(max(0, len(scores) - steps)) if audio.duration - s.end < near_s]
    # By their times alone, since a short file's head and tail find the same.
    short = {s.start: s for s in head + tail if s.end - s.start < shortest_s - 1e-9}
    fragments = _in_thousandths(short.values(), audio.start)
    weak = _in_thousandths(_weak_runs(scores, lenient, near_s, audio.duration), audio.start)
    return Edge(round(1000 * gap_s), round(1000 * shortest_s), fragments, [], weak)


def _weak_runs(scores: Floats, rule: Rule, near_s: float, duration_s: float) -> list[Segment]:
    """Those at either end that never reach the threshold, as far as a join acts."""
    if rule.sustain is None:
        return []
    runs = find_segments(
        scores, "", rule.model_copy(update={"threshold": rule.floor}), duration_s=duration_s
    )
    at_ends = [s for s in runs if s.start < near_s or duration_s - s.end < near_s]
    strong = find_segments(scores, "", rule, duration_s=duration_s) if at_ends else []
    reach = union([(0, _WEAK_REACH_S), (duration_s - _WEAK_REACH_S, duration_s)])
    return [
        run.model_copy(update={"start": start, "end": end})
        for run in at_ends
        if run not in strong
        for start, end in within(reach, (run.start, run.end))
        if start < near_s or duration_s - end < near_s
    ]
