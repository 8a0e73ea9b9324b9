"""What YAMNet and Silero heard in a clip, read from the files that they left."""

import wave
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from earmark_training.corpus import Span
from recipes.listen import HOP_SAMPLES

CLASSES = {
    "speech": ("Speech", "Child speech, kid speaking", "Conversation", "Narration, monologue"),
    "music": ("Music", "Singing", "Musical instrument"),
    "applause": ("Applause", "Clapping"),
    "laughter": ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle"),
}
# These describe almost any clip, or are our own labels.
VAGUE = ("Speech", "Music", "Silence", "Animal", "Sound effect", "Inside, small room")


@cache
def _class_names(folder: Path) -> list[str]:
    return (folder / "classes.txt").read_text(encoding="utf-8").splitlines()


class Hearing:
    """`folder` is the one that `recipes.listen` wrote, with Silero's tables in its `silero`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._scores: Floats = np.load(folder / f"{name}.npy").astype(np.float32)
        self.times = np.arange(len(self._scores)) * (HOP_SAMPLES / SAMPLE_RATE)
        self.audio = folder / f"{name}.wav"
        with wave.open(str(self.audio)) as file:
            self.seconds = file.getnframes() / SAMPLE_RATE

    def label(self, label: str) -> Floats:
        """YAMNet's score at each of `times`."""
        return self.classes(CLASSES[label])

    def classes(self, names: Sequence[str]) -> Floats:
        """The highest score among those classes."""
        columns = [_class_names(self._folder).index(name) for name in names]
        return np.asarray(self._scores[:, columns].max(axis=1))

    def likeliest_class(self) -> str:
        means = zip(self._scores.mean(axis=0).tolist(), _class_names(self._folder), strict=True)
        return max(pair for pair in means if pair[1] not in VAGUE)[1]

    def silero(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Times, and the score for speech at each."""
        path = self._folder / "silero" / f"{self._name}.csv"
        times, scores = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2).T
        return times, scores


def around(times: NDArray[np.floating], reach_s: float, label: str, *, sure: bool) -> list[Span]:
    """Spans that reach either side of each time, merged."""
    spans: list[Span] = []
    for time in times:
        start = spans.pop().start if spans and spans[-1].end >= time - reach_s else time - reach_s
        spans.append(Span(label, max(0, start), time + reach_s, sure))
    return spans
