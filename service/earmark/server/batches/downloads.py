"""How a batch's results are given to clients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from earmark.detection.plan import narrowed
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.results import Analysis, ModelResult


@dataclass(frozen=True)
class Delivery:
    format: Format
    models: Sequence[str]
    timeline: TimecodeOptions

    def changed(
        self, format: Format | None, models: Sequence[str] | None, timeline: TimecodeOptions
    ) -> Self:
        """What is asked for now wins."""
        given = timeline.model_dump(include=set(TimecodeOptions.model_fields), exclude_none=True)
        return replace(
            self,
            format=format or self.format,
            models=models or self.models,
            timeline=self.timeline.model_copy(update=given),
        )

    def applied_to(self, analysis: Analysis, corrected: ModelResult | None = None) -> Analysis:
        if corrected:
            return self.timeline.applied_to(analysis.model_copy(update={"results": [corrected]}))
        return self.timeline.applied_to(narrowed(analysis, self.format, self.models))
