"""The pipeline for audio that is still arriving: events as soon as they are certain."""

from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS
from earmark.detection.detector import Detector
from earmark.detection.plan import best_only
from earmark.options import Options
from earmark.results import Segment

Event = dict[str, str | float]

# Each run of the net repeats its context, so this trades delay against cost.
_BATCH_STEPS = 3
BATCH_S = _BATCH_STEPS * STEP_SECONDS


class LiveRun:
    """Keeps nothing of the past but the models' context. Without `model`, the best one runs."""

    def __init__(self, detector: Detector, options: Options) -> None:
        if not options.model:
            options = best_only(detector.bundle.manifest, options)
        self._pipeline = detector.pipeline(options, batch_steps=_BATCH_STEPS)
        self.models = [run.plan.entry.name for run in self._pipeline.runs]

    @property
    def duration_s(self) -> float:
        return self._pipeline.duration_s

    def push(self, samples: Floats, *, last: bool = False) -> list[Event]:
        events: list[Event] = []
        for model, found in zip(self.models, self._pipeline.push(samples, last=last), strict=True):
            for event in found:
                if isinstance(event, Segment):
                    events.append({"type": "close", "model": model, **event.model_dump()})
                else:
                    events.append(
                        {"type": "open", "model": model, "label": event.label, "start": event.start}
                    )
        if last:
            events.append({"type": "end", "duration": round(self.duration_s, 3)})
        return events
