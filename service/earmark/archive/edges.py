"""What a recording's arrays add to its segments: silence, and what a feed needs at its joins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earmark.arrays import Floats, TimedArray
from earmark.clock import STEP_SECONDS, steps_reaching
from earmark.detection.findings import LEVELS, scores_name
from earmark.detection.segments import Rule, find_segments
from earmark.detection.shaper import SCORE_SCALE
from earmark.detection.silence import SILENCE_RULE, silence_scores
from earmark.options import SILENCE
from earmark.results import AudioInfo, Segment
from earmark.store.encoding import Document

# Segments that end this close to a join touch, under any rule.
TOUCHING_MS = 200
# No rule acts further from a join than this.
REACH_MS = 60_000


class Edge(NamedTuple):
    """Of one label. Stored as JSON, so it is part of the store's format."""

    min_gap_ms: int
    min_duration_ms: int
    # Too short to be segments, unless they go on in the next file: start, end and confidence.
    fragments: list[list[int]]


@dataclass(frozen=True)
class Heard:
    silence: list[Segment] | None = None  # None where no level was stored
    edges: dict[str, Edge] = field(default_factory=dict)


def arrays_needed(document: Document) -> list[str]:
    return [scores_name(document.analysis.results[0].model), LEVELS]


def silence_rule(threshold: float | None) -> Rule:
    return SILENCE_RULE.model_copy(update={"threshold": threshold} if threshold else {})


def heard_in(document: Document, arrays: Mapping[str, TimedArray], level: float | None) -> Heard:
    """`level` is the threshold of silence."""
    audio, (name, _) = document.analysis.audio, arrays_needed(document)
    scores = arrays[name].values.T / np.float32(SCORE_SCALE)
    edges = {
        label: _edge(row, rule, audio)
        for row, (label, rule) in zip(scores, document.rules.items(), strict=True)
    }
    if LEVELS not in arrays or SILENCE in edges:
        return Heard(None, edges)
    row, rule = silence_scores(arrays[LEVELS].values[:, 0]), silence_rule(level)
    silence = find_segments(row, SILENCE, rule, duration_s=audio.duration, start_s=audio.start)
    return Heard(silence, edges | {SILENCE: _edge(row, rule, audio)})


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
    found = {
        (audio.start + s.start, audio.start + s.end, s.confidence)
        for s in head + tail
        if s.end - s.start < shortest_s - 1e-9
    }
    fragments = [[round(1000 * value) for value in fragment] for fragment in sorted(found)]
    return Edge(round(1000 * gap_s), round(1000 * shortest_s), fragments)
