"""A stretch of any recording as WAV, which browsers play and seek exactly."""

import math
import wave
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from earmark.audio.file_source import FileSource
from earmark.clock import SAMPLE_RATE
from earmark.cutting.containers import WAV
from earmark.cutting.encoding import playable_encoding
from earmark.cutting.render import Order, render
from earmark.cutting.sound import open_sound
from earmark.cutting.sound_feed import SoundFeed
from earmark.cutting.tags.tags import Tags
from earmark.errors import InvalidOptionError
from earmark.options import Options, TrackChoice

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

_FULL_QUALITY_S = 900
# What every browser plays. At these limits, a stretch at full quality is 346 MB.
_RATES = range(8000, 96_001)
_MOST_CHANNELS = 2


@dataclass(frozen=True)
class Excerpt:
    """A child's task, on two files: the recording, and an empty one for the WAV.

    The sound keeps its rate and channels where it can, and is otherwise what the models hear.
    """

    start_s: float
    end_s: float
    track: TrackChoice | None
    channel: int | None

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> None:
        source, output = files
        if self._keeps_its_quality(source):
            write_excerpt(
                source,
                output,
                start_s=self.start_s,
                end_s=self.end_s,
                track=self.track,
                on_progress=on_progress,
            )
            return
        part = Options(start=self.start_s, end=self.end_s, track=self.track, channel=self.channel)
        with wave.open(output, "wb") as writer:
            writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            for block in FileSource(source, part, on_progress=on_progress).blocks():
                writer.writeframesraw((block.clip(-1, 1) * 32767).astype(np.int16).tobytes())

    def _keeps_its_quality(self, source: BinaryIO) -> bool:
        if self.channel is not None or self.end_s - self.start_s > _FULL_QUALITY_S:
            return False
        if self.track == "all":
            return False
        with open_sound(source, self.track) as sound:
            return sound.rate in _RATES and sound.layout.nb_channels <= _MOST_CHANNELS


def write_excerpt(
    file: BinaryIO,
    output: BinaryIO,
    *,
    start_s: float,
    end_s: float,
    track: TrackChoice | None = None,
    max_bytes: float = math.inf,
    on_progress: Callable[[], None] = lambda: None,
) -> float:
    """Write 16 bits at the source's rate and channels, and return the seconds written."""
    with open_sound(file, track, from_s=start_s, on_progress=on_progress) as sound:
        order = Order(lambda: nullcontext(output), [(start_s, end_s)], Tags())
        feed = SoundFeed(sound, playable_encoding(sound))
        (pieces,) = render(
            [feed], WAV, [order], max_bytes=max_bytes, on_progress=lambda done=None: on_progress()
        )
    if not pieces:
        raise InvalidOptionError(
            f"There is no sound from start={start_s:g} to end={end_s:g}. Choose an earlier start."
        )
    return pieces[0].end
