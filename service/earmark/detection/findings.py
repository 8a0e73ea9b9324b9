"""An analysis whose long series of numbers are arrays, as they are computed and stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import TimedArray
from earmark.detection.shaper import SCORE_SCALE
from earmark.detection.sounds import FoundSounds
from earmark.detection.spool import Series
from earmark.options import Options
from earmark.results import Analysis, ModelResult, Peaks, Scores, Segment

PEAKS = "peaks"  # hundredths of the loudest sample
FINGERPRINT = "fingerprint"
LEVELS = "levels"  # half decibels under full scale

# Lists share these, and so cost 8 bytes a number and not 32.
_HUNDREDTHS, _THOUSANDTHS = ((np.arange(n + 1) / n).astype(object) for n in (100, SCORE_SCALE))


def scores_name(model: str) -> str:
    """Thousandths, with a column for each label in the order of the model's totals."""
    return f"scores/{model}"


@dataclass(frozen=True)
class Findings:
    analysis: Analysis  # without scores and peaks
    arrays: Mapping[str, Series]
    sounds: FoundSounds = field(default_factory=FoundSounds)  # for the archive

    def __reduce__(self) -> tuple[Callable[..., "Findings"], tuple[object, ...]]:
        """Pickled one by one, segments would need twice their memory on both sides of a pipe."""
        lists = [own.segments for own in self.analysis.results] + [self.sounds.segments]
        bare = self._with_segments([[] for _ in lists])
        return _unpickled, (bare.analysis, bare.arrays, bare.sounds, [*map(_Table.of, lists)])

    def _with_segments(self, lists: Sequence[list[Segment]]) -> Self:
        """For each result, and then for the named sounds."""
        results = [
            result.model_copy(update={"segments": own})
            for result, own in zip(self.analysis.results, lists[:-1], strict=True)
        ]
        analysis = self.analysis.model_copy(update={"results": results})
        sounds = self.sounds.model_copy(update={"segments": lists[-1]})
        return type(self)(analysis, self.arrays, sounds)

    def as_asked(self, options: Options) -> Self:
        """Without what only the archive wanted."""
        names = [scores_name(r.model) for r in self.analysis.results if options.scores]
        names += [PEAKS] if options.peaks else []
        return type(self)(self.analysis, {name: self.arrays[name] for name in names})

    def loaded(self) -> dict[str, TimedArray]:
        """Its arrays, whole and in memory."""
        return {x: TimedArray(own.start, own.hop, own.values) for x, own in self.arrays.items()}

    def listed(self) -> Analysis:
        """With the scores and peaks as lists, which is how users get them."""
        results = [
            result.model_copy(update={"scores": self._scores(result)})
            for result in self.analysis.results
        ]
        own = self.arrays.get(PEAKS)
        peaks = own and Peaks(hop=own.hop, values=_HUNDREDTHS[own.values[:, 0]].tolist())
        return self.analysis.model_copy(update={"results": results, "peaks": peaks})

    def _scores(self, result: ModelResult) -> Scores | None:
        if not (own := self.arrays.get(scores_name(result.model))):
            return None
        columns = (_THOUSANDTHS[column].tolist() for column in own.values.T)
        values = dict(zip(result.totals, columns, strict=True))
        return Scores(start=own.start, hop=own.hop, values=values)


class _Table(NamedTuple):
    labels: list[str]
    numbers: NDArray[np.float64]  # (segments, 3)

    @classmethod
    def of(cls, segments: Sequence[Segment]) -> Self:
        rows = ((s.start, s.end, s.confidence) for s in segments)
        return cls([s.label for s in segments], np.fromiter(rows, np.dtype((np.float64, 3))))

    def segments(self) -> list[Segment]:
        given = set(Segment.model_fields)  # shared, since it is over a third of a segment's size
        rows = (row.tolist() for row in self.numbers)
        return [
            Segment.model_construct(given, label=label, start=start, end=end, confidence=confidence)
            for label, (start, end, confidence) in zip(self.labels, rows, strict=True)
        ]


def _unpickled(
    analysis: Analysis, arrays: Mapping[str, Series], sounds: FoundSounds, tables: list[_Table]
) -> Findings:
    return Findings(analysis, arrays, sounds)._with_segments([own.segments() for own in tables])
