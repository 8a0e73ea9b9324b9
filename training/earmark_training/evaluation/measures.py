"""Truth against detections for one label: by frame, by event, and the stretches that went wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.clock import STEP_SECONDS, steps_within
from earmark.detection.segments import runs_of
from earmark.results import Segment
from earmark_training.corpus import Span
from earmark_training.models.calibration import frame_scores
from earmark_training.models.rules import percentages
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE

# A detection finds an event if their overlap is at least this share of their union.
EVENT_OVERLAP = 0.3


@dataclass(frozen=True)
class Mistake:
    path: Path
    label: str
    missed: bool  # or else a false alarm
    start: float
    end: float


@dataclass
class Tally:
    """One model and one label, over the recordings seen so far."""

    truth: list[NDArray[np.int8]] = field(default_factory=list)
    found: list[NDArray[np.bool_]] = field(default_factory=list)
    scores: list[NDArray[np.float32]] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    events: int = 0
    detections: int = 0
    matched: int = 0
    false_alarms: int = 0

    def add(
        self,
        path: Path,
        label: str,
        spans: Sequence[Span],
        segments: Sequence[Segment],
        scores: Sequence[float],
    ) -> None:
        steps = len(scores)
        truth = truth_of(spans, steps)
        present, doubted = truth == PRESENT, truth == UNSURE
        found = _covered(segments, steps)
        self.truth.append(truth)
        self.found.append(found)
        self.scores.append(np.array(scores, np.float32))
        events = runs_of(present)
        # A detection that lies only where the truth is unsure is neither right nor wrong.
        detections = [
            (a, b) for a, b in runs_of(found) if present[a:b].any() or not doubted[a:b].any()
        ]
        self.events += len(events)
        self.detections += len(detections)
        self.matched += _matches(events, detections)
        self.false_alarms += sum(not present[a:b].any() for a, b in detections)
        for missed, wrong in ((True, present & ~found), (False, found & (truth == ABSENT))):
            self.mistakes += [
                Mistake(path, label, missed, a * STEP_SECONDS, b * STEP_SECONDS)
                for a, b in runs_of(wrong)
            ]

    def figures(self) -> dict[str, float]:
        truth = np.concatenate(self.truth)
        by_event = percentages(hits=self.matched, claimed=self.detections, present=self.events)
        hours = np.sum(truth != UNSURE) * STEP_SECONDS / 3600
        return {
            **{f"frame_{k}": v for k, v in frame_scores(np.concatenate(self.found), truth).items()},
            **{f"event_{k}": v for k, v in by_event.items()},
            "events": self.events,
            "false_alarms_per_hour": round(self.false_alarms / hours, 2) if hours else 0,
        }


def truth_of(spans: Sequence[Span], steps: int) -> NDArray[np.int8]:
    """PRESENT, ABSENT or UNSURE for each step, from one label's spans."""
    present = _covered((span for span in spans if span.sure), steps)
    doubted = _covered((span for span in spans if not span.sure), steps)
    return np.select([present, doubted], [PRESENT, UNSURE], ABSENT).astype(np.int8)


def _covered(stretches: Iterable[Span | Segment], steps: int) -> NDArray[np.bool_]:
    covered = np.zeros(steps, bool)
    for stretch in stretches:
        covered[steps_within(stretch.start, min(stretch.end, steps * STEP_SECONDS))] = True
    return covered


def _matches(events: list[tuple[int, int]], detections: list[tuple[int, int]]) -> int:
    """Pairs, each event and each detection used once. Both lists are sorted and disjoint."""
    count = event = detection = 0
    while event < len(events) and detection < len(detections):
        (a, b), (c, d) = events[event], detections[detection]
        matched = min(b, d) - max(a, c) >= EVENT_OVERLAP * (max(b, d) - min(a, c))
        count += matched
        event += matched or b <= d
        detection += matched or d < b
    return count
