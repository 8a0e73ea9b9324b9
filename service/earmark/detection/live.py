"""The pipeline for audio that is still arriving: events as soon as they are certain."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS
from earmark.detection.analyser import Analyser
from earmark.detection.events import CloseEvent, EndEvent, Event, OpenEvent
from earmark.detection.pipeline import push_together
from earmark.detection.plan import options_for
from earmark.options import Options
from earmark.results import Opened, Segment

# Every round has its own cost, so this trades delay against speed.
_BATCH_STEPS = 3
BATCH_S = _BATCH_STEPS * STEP_SECONDS


class LiveRun:
    """Keeps nothing of the past but the models' context."""

    def __init__(self, analyser: Analyser, options: Options) -> None:
        options = options_for(analyser.bundle.manifest, options, None)
        self.pipeline = analyser.pipeline(options, batch_steps=_BATCH_STEPS, live=True)
        self.models = [run.plan.entry.name for run in self.pipeline.runs]

    @property
    def duration_s(self) -> float:
        return self.pipeline.duration_s

    def push(self, samples: Floats, *, last: bool = False) -> list[Event]:
        return push_round([(self, samples, last)])[0]

    def as_events(self, found: list[list[Opened | Segment]], *, last: bool) -> list[Event]:
        events: list[Event] = [
            CloseEvent(model=model, **event.model_dump())
            if isinstance(event, Segment)
            else OpenEvent(model=model, label=event.label, start=event.start)
            for model, own in zip(self.models, found, strict=True)
            for event in own
        ]
        return [*events, EndEvent(duration=round(self.duration_s, 3))] if last else events

    def follow(self, blocks: Iterable[Floats]) -> Iterator[Event]:
        for block in blocks:
            yield from self.push(block)
        yield from self.push(np.zeros(0, np.float32), last=True)


def push_round(pushes: Sequence[tuple[LiveRun, Floats, bool]]) -> list[list[Event]]:
    """As `LiveRun.push` for several streams, which costs far less than one after another."""
    found = push_together([(run.pipeline, samples, last) for run, samples, last in pushes])
    return [
        run.as_events(own, last=last) for (run, _, last), own in zip(pushes, found, strict=True)
    ]
