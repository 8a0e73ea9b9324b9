"""Examples of a sound: how users name them, and what a search needs of them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from earmark.arrays import Floats, TimedArray
from earmark.detection.bundle import Manifest
from earmark.detection.findings import FINGERPRINT, PEAKS, Findings
from earmark.detection.vectors import PREFIX, unit
from earmark.errors import Blame, EarmarkError, InvalidOptionError
from earmark.features.fingerprint import FULL_SCALE, UNIT_DB
from earmark.intervals import Interval, overlap
from earmark.options import MAX_SECONDS, Options
from earmark.sources.files import display_name

SHORTEST_S, LONGEST_S, MOST_EXAMPLES = 0.5, 60, 100
_SILENT_DB = -75
_TIME = re.compile(r"(?:([0-9]{1,6}):)??(?:([0-9]{1,6}):)?([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)s?")


@dataclass(frozen=True)
class Excerpt:
    """`NAME#t=START,END`, as in the address of a video. Either time may be left out."""

    text: str
    name: str
    start: float | None = None
    end: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        name, mark, times = text.rpartition("#t=")
        if not mark:
            return cls(text, text)
        first, _, last = (part.strip() for part in times.partition(","))
        start, end = (_seconds(part, text) if part else None for part in (first, last))
        excerpt = cls(text, name, start, end)
        if end is not None:
            if end <= (start or 0):
                raise excerpt.refusal("does not end after its start. Write #t=START,END.")
            if start is not None:
                excerpt.check_length(end - start)
        return excerpt

    def options_for(self, manifest: Manifest, track: int | str | None) -> Options:
        """For its file. Of a long one, no more is decoded than it takes to refuse it."""
        start = self.start or 0
        end = min(self.end or MAX_SECONDS, start + LONGEST_S + 1)
        model = manifest.net or manifest.models[0]
        return Options.checked(start=start, end=end, model=[model.name], track=track)

    def check_length(self, seconds: float) -> None:
        if round(seconds, 3) < SHORTEST_S:
            raise self.refusal(f"lasts {seconds:.2f} s. Give at least half a second.")
        if round(seconds, 1) > LONGEST_S:
            raise self.refusal("lasts over a minute. Choose a stretch of it, such as #t=10,20.")

    def refusal(self, reason: str) -> InvalidOptionError:
        return InvalidOptionError(f"The example {display_name(self.text)!r:.200} {reason}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """So that an error says which of several files it is about."""
        try:
            yield
        except EarmarkError as error:
            if error.blame is not Blame.MACHINE:
                error.args = self.refusal(f"cannot be used. {error}").args
            raise


def _seconds(time: str, text: str) -> float:
    if match := _TIME.fullmatch(time):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if (total := 3600 * hours + 60 * minutes + seconds) < MAX_SECONDS:
            return total
    raise Excerpt(text, text).refusal(
        "has a range that cannot be read. Write it as #t=62.5,70 or as #t=1:02.5,1:10."
    )


@dataclass(frozen=True)
class Example:
    excerpt: Excerpt
    span: Interval
    net: str  # the name of its vectors' array
    arrays: Mapping[str, TimedArray]  # their rows that touch the span
    recording: str | None = None  # its id

    @classmethod
    def of(
        cls,
        excerpt: Excerpt,
        span: Interval,
        arrays: Mapping[str, TimedArray],
        recording: str | None = None,
    ) -> Self:
        excerpt.check_length(span[1] - span[0])
        net = next((x for x in arrays if x.startswith(PREFIX) and len(arrays[x].values)), None)
        if not net:
            raise excerpt.refusal(
                "has no vectors to search by. Run `earmark index` on its recording again, with a "
                "bundle that has a tcn."
                if recording
                else "cannot be searched for with a bundle that has no tcn. Use another bundle."
            )
        return cls(excerpt, span, net, arrays, recording)

    @classmethod
    def found_in(cls, excerpt: Excerpt, findings: Findings) -> Self:
        """From the analysis of its file under `excerpt.options_for`."""
        audio = findings.analysis.audio
        return cls.of(excerpt, (audio.start, audio.start + audio.duration), findings.loaded())

    @property
    def seconds(self) -> float:
        return self.span[1] - self.span[0]

    @property
    def is_silent(self) -> bool:
        loudest_db = (int(self.arrays[FINGERPRINT].values.max()) - FULL_SCALE) * UNIT_DB
        # The fingerprint does not hear high sounds, nor do the peaks hear faint ones.
        return loudest_db < _SILENT_DB and not self.arrays[PEAKS].values.any()

    @property
    def direction(self) -> Floats:
        """The mean of its vectors, each by how much of it lies in the span."""
        vectors = self.arrays[self.net]
        starts = vectors.start + vectors.hop * np.arange(len(vectors.values))
        weights = [overlap((start, start + vectors.hop), self.span) for start in starts]
        return unit(np.asarray(weights, np.float32) @ vectors.values)
