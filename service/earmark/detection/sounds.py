"""Named sounds: their scores from the net's embedding, and their segments for the archive."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from earmark.arrays import Floats
from earmark.detection.bundle import ModelEntry
from earmark.detection.segments import Rule, Segmenter, in_order
from earmark.detection.shaper import segments_among
from earmark.results import Segment


class FoundSounds(BaseModel):
    """Every named sound of a recording, under its own rule. Part of the store's format.

    Their scores are not kept, since they would be ten times those of the usual labels.
    """

    rules: dict[str, Rule] = {}
    segments: list[Segment] = []


def sound_columns(entry: ModelEntry, labels: Sequence[str]) -> list[int]:
    """Their places in the output of the graph of named sounds."""
    return [entry.sounds.labels.index(label) for label in labels] if entry.sounds else []


class SoundCollector:
    def __init__(self, entry: ModelEntry, *, start_s: float) -> None:
        self._rules = entry.sound_rules
        self._columns = sound_columns(entry, list(self._rules))
        self._segmenters = [Segmenter(x, rule, start_s=start_s) for x, rule in self._rules.items()]
        self._waiting: Floats = np.zeros((0, len(self._columns)), np.float32)
        self._segments: list[Segment] = []

    def push(self, scores: Floats) -> None:
        """The last scores wait, because the duration decides where their segments end."""
        if len(self._waiting):
            self._segment(None)
        self._waiting = scores[:, self._columns]

    def finish(self, duration_s: float) -> FoundSounds:
        self._segment(duration_s)
        return FoundSounds(rules=self._rules, segments=in_order(self._segments))

    def _segment(self, duration_s: float | None) -> None:
        for segmenter, scores in zip(self._segmenters, self._waiting.T, strict=True):
            events = segmenter.push(scores, duration_s=duration_s)
            self._segments += segments_among(events)
