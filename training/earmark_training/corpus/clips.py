"""What every layout is read into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmark_training.errors import CorpusError

BUILT_IN = ("speech", "music", "applause", "laughter")


@dataclass(frozen=True)
class Span:
    """Where a label is present, or, if not `sure`, where it may be. Times are seconds."""

    label: str
    start: float = 0.0
    end: float = math.inf  # the label belongs to the whole clip
    sure: bool = True
    origin: str = field(default="", repr=False, compare=False)  # file and line, for messages

    def __post_init__(self) -> None:
        if not self.label:
            raise CorpusError(f"{self.origin}: the label is empty. Name the sound, or remove it.")
        if not 0 <= self.start < self.end:
            raise CorpusError(
                f"{self.origin}: {self.label!r} runs from {self.start:g} s to {self.end:g} s. "
                "Make it end after it starts."
            )


@dataclass(frozen=True)
class Clip:
    """One recording. A label is absent wherever it has no span."""

    path: Path
    spans: tuple[Span, ...]
    group: str = ""  # clips that share a speaker or a source; empty where the corpus does not say
    kind: str = ""
    dataset: str = ""
    weight: float = 1.0

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(span.label for span in self.spans if span.sure)


def labels_of(clips: Sequence[Clip]) -> tuple[str, ...]:
    """The built-in labels first, in their usual order, then the rest by name."""
    found = {label for clip in clips for label in clip.labels}
    return (*(label for label in BUILT_IN if label in found), *sorted(found.difference(BUILT_IN)))
