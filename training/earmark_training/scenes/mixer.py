"""Where sounds are placed in time, and from which the mixture and its truth are read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, minimum_filter1d, uniform_filter1d

from earmark.arrays import Floats
from earmark.clock import STEP_SAMPLES, STEP_SECONDS, steps_within, to_samples
from earmark_training.scenes.sound import Sound, gain
from earmark_training.scenes.synthetic import THUMP

SCENE_STEPS = 160
SCENE_SAMPLES = SCENE_STEPS * STEP_SAMPLES
SCENE_SECONDS = SCENE_STEPS * STEP_SECONDS
PRESENT, ABSENT, UNSURE = 1, 0, -1

# A sound this far under the rest may be inaudible. Music shows through the pauses of a voice.
_MASKED_DB, _MASKED_MUSIC_DB = -15.0, -27.0
_LULL_STEPS = 21
# People mark a sentence or a laugh across its short pauses, and disagree about longer ones.
_BRIDGED_STEPS, _DOUBTFUL_STEPS = 4, 9


@dataclass(frozen=True)
class _Placed:
    sound: Sound
    at_s: float
    power: Floats  # per step of the scene


class Mixer:
    """Two buses: sounds near the microphone, and sounds out in the room."""

    def __init__(self) -> None:
        self.near: Floats = np.zeros(SCENE_SAMPLES, np.float32)
        self.far: Floats = np.zeros(SCENE_SAMPLES, np.float32)
        self.noise_power = 0.0
        self._placed: list[_Placed] = []

    def place(self, sound: Sound, *, at_s: float, level_db: float, far: bool) -> None:
        start = to_samples(at_s)
        first, last = max(0, start), min(SCENE_SAMPLES, start + len(sound.samples))
        if last <= first:
            return
        samples = sound.samples[first - start : last - start] * gain(level_db)
        (self.far if far else self.near)[first:last] += samples
        steps = np.pad(samples, (first % STEP_SAMPLES, -last % STEP_SAMPLES))
        steps = steps.reshape(-1, STEP_SAMPLES)
        power = np.zeros(SCENE_STEPS, np.float32)
        power[first // STEP_SAMPLES :][: len(steps)] = np.einsum("ij,ij->i", steps, steps)
        power /= STEP_SAMPLES
        self._placed.append(_Placed(sound, at_s, power))

    def truth(self, labels: Sequence[str]) -> NDArray[np.int8]:
        """PRESENT, ABSENT or UNSURE for each step and label."""
        present = np.zeros((SCENE_STEPS, len(labels)), bool)
        doubted = np.zeros_like(present)
        power = np.zeros(present.shape)
        total = np.full(SCENE_STEPS, self.noise_power)
        for placed in self._placed:
            # Rumble is loud, but hides nothing above it.
            total += placed.power * (placed.sound.kind != THUMP)
            for label in {span.label for span in placed.sound.spans}.intersection(labels):
                column = labels.index(label)
                spans = [span for span in placed.sound.spans if span.label == label]
                for span in spans:
                    steps = steps_within(placed.at_s + span.start, placed.at_s + span.end)
                    (present if span.sure else doubted)[steps, column] = True
                if any(span.sure for span in spans):
                    power[:, column] += placed.power
        limits = [gain(_MASKED_MUSIC_DB if x == "music" else _MASKED_DB) ** 2 for x in labels]
        smoothed = uniform_filter1d(power, 9, axis=0)
        audible = smoothed >= np.outer(uniform_filter1d(total, 9), limits)
        # Steady noise has no pauses to show through.
        lulls = minimum_filter1d(total[:, None] - power, _LULL_STEPS, axis=0)
        audible &= smoothed >= lulls * gain(_MASKED_DB) ** 2
        doubted |= binary_closing(present, np.ones((_DOUBTFUL_STEPS + 1, 1)))
        present |= binary_closing(present, np.ones((_BRIDGED_STEPS + 1, 1)))
        conditions = [present & audible, present | doubted]
        return np.select(conditions, [PRESENT, UNSURE], ABSENT).astype(np.int8)

    def loudest_kinds(self) -> list[str]:
        """The kind of the sound that dominates each step, or "" where only noise does."""
        kinds = ["", *(placed.sound.kind for placed in self._placed)]
        floor = np.full(SCENE_STEPS, max(self.noise_power, 1e-3))
        powers = [floor, *(uniform_filter1d(placed.power, 5) for placed in self._placed)]
        return [kinds[index] for index in np.argmax(powers, axis=0)]
