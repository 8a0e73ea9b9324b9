"""Scores on both sides of the place where one file follows another, heard without the break."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import STEP_SAMPLES, STEP_SECONDS, steps_reaching
from earmark.detection.segments import thousandths
from earmark.options import Options

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

# The features forget a peak at 2 dB a second, and the net hears 6 s back and under 2 s ahead.
_RUN_UP, _HEAD, _TAIL = map(steps_reaching, (40, 25, 4))

Scores = NDArray[np.uint16]  # thousandths, of shape (steps, labels)


@dataclass(frozen=True)
class JoinJob:
    options: Options
    duration_s: float  # of the earlier file

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> tuple[Scores, Scores]:
        """For the last steps of the earlier file, and for the first of the later one."""
        from earmark.audio.file_source import FileSource  # only children hold FFmpeg

        def read(file: BinaryIO, **span: float) -> Floats:
            source = FileSource(file, self.options.changed(**span), on_progress=on_progress)
            return np.concatenate([np.zeros(0, np.float32), *source.blocks()])

        def scores_of(*sounds: Floats) -> Scores:
            pipeline = analyser.pipeline(self.options.changed(scores=True))
            pipeline.push(np.concatenate(sounds), last=True)
            return thousandths(np.concatenate(pipeline.runs[0].scores)).astype(np.uint16)

        skipped = max(0, steps_reaching(self.duration_s) - _RUN_UP)
        earlier = read(files[0], start=skipped * STEP_SECONDS)
        later = read(files[1], end=(_HEAD + _TAIL) * STEP_SECONDS)
        # Each file's steps count from its own start, so they may be out of phase.
        steps, rest = divmod(len(earlier), STEP_SAMPLES)
        scores = scores_of(earlier, later)
        head = (scores_of(earlier[rest:], later) if rest else scores)[steps:][:_HEAD]
        return scores[: steps + bool(rest)][-_TAIL:], head
