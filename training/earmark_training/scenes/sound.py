"""A stretch of audio together with its labels."""

from dataclasses import dataclass, replace

import numpy as np
import soxr

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE, to_samples
from earmark_training.corpus import Span
from earmark_training.corpus.decoding import StoredClip

_LOUDNESS_WINDOW = 800


@dataclass(frozen=True)
class Sound:
    samples: Floats
    spans: tuple[Span, ...]
    kind: str

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def repeated(self, period_s: float, seconds: float) -> "Sound":
        """The stretch around its loudest moment, over and over, with the labels of that moment."""
        loudest = int(np.abs(self.samples).argmax())
        start, loudest_s = max(0, loudest - to_samples(period_s / 3)), loudest / SAMPLE_RATE
        once = replace(self, samples=self.samples[start:][: to_samples(period_s)]).faded(0.01, 0.03)
        spans = tuple(
            replace(span, start=0, end=seconds)
            for span in self.spans
            if span.start <= loudest_s <= span.end
        )
        return Sound(np.resize(once.samples, to_samples(seconds)), spans, self.kind).faded(0, 0.02)

    def faded(self, in_s: float, out_s: float) -> "Sound":
        samples = self.samples.copy()
        for seconds, view in ((in_s, samples), (out_s, samples[::-1])):
            count = min(to_samples(seconds), len(samples) // 2)
            view[:count] *= np.linspace(0, 1, count, dtype=np.float32)
        return replace(self, samples=samples)


def excerpt(stored: StoredClip, *, start_s: float, seconds: float, speed: float) -> Sound:
    """Up to `seconds` of the clip, played at `speed`, at unit loudness."""
    samples = stored.read(to_samples(start_s), to_samples(seconds * speed))
    if speed != 1:
        samples = soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE, "QQ")
    length_s = len(samples) / SAMPLE_RATE
    times = (((s.start - start_s) / speed, (s.end - start_s) / speed, s) for s in stored.clip.spans)
    spans = tuple(
        replace(span, start=max(0, start), end=min(length_s, end))
        for start, end, span in times
        if max(0, start) < min(length_s, end)
    )
    # The floor keeps a pause in a clip from being raised to the level of the sound itself.
    samples /= max(loudness(samples), 0.01)
    sound = Sound(samples, spans, stored.clip.kind)
    return sound.faded(0.01, 0.02)


def loudness(samples: Floats) -> float:
    """The RMS of the louder half of the 50 ms windows, so that pauses do not count."""
    count = len(samples) // _LOUDNESS_WINDOW
    if not count:
        return float(np.abs(samples).max(initial=0))
    windows = samples[: count * _LOUDNESS_WINDOW].reshape(count, -1)
    energies = np.sort(np.einsum("ij,ij->i", windows, windows))[count // 2 :]
    return float(np.sqrt(energies.mean() / _LOUDNESS_WINDOW))


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))
