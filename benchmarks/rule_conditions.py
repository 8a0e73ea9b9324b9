"""What Earmark's own rules must do beyond a good F1. The peers are free from all of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from benchmarks import reported
from benchmarks.rule_search import Bounds, grid_for, merits_of
from benchmarks.scoring import Benchmark, Scores
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.segments import Rule
from earmark_training.corpus import read_corpus
from earmark_training.models.rules import LIVE_DELAY_S, Track, counts_of
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE

# A lone word is short, and scores lower than a sentence. A pause of over a second ends a turn.
WORD_S, TURN_GAP_S = 0.3, 1.0
# A pause for breath must not split a turn.
BREATH_S = 0.7
# Of the lone syllables that this lenient rule finds, the rule for speech must keep nearly all.
LENIENT = Rule(threshold=0.6, smoothing=0.288, min_duration=0.15, min_gap=BREATH_S)
SYLLABLES, SYLLABLE_S, SYLLABLES_KEPT = 80, 0.24, 0.97
# Most of the benchmark's clips hold one sound throughout, and reward a segment that never ends.
LEAST_SUSTAIN = 0.2
NET = "tcn"
# The bounds are by model, label and set, in percent. The net's false alarms are 85% of what is
# acceptable, since other recordings give more. Its F1 is its goal. The classic models may not fall
# back, on the choosing part: on the shows behind version 0.1, and elsewhere behind version 0.2.
# The podcasts and the meetings (`real`) are so short that their bounds leave room for one passage.
MOST_FALSE: dict[str, dict[str, Bounds]] = {
    NET: {
        "music": {"street": 3.0, "films": 5.1},
        "applause": {"street": 0.6},
        "laughter": {"street": 0.6},
    },
    "svm": {
        "music": {"street": 19.7, "films": 4.0, "real": 5},
        "applause": {"street": 1.3},
        "laughter": {"street": 4.9},
    },
    "hybrid": {
        "music": {"street": 16.9, "films": 3.7, "real": 5},
        "applause": {"street": 1.0},
        "laughter": {"street": 9.8},
    },
    "gmm": {
        "music": {"street": 28.9, "films": 5.6, "real": 5},
        "applause": {"street": 1.2},
        "laughter": {"street": 6.7},
    },
}
LEAST_F1: dict[str, dict[str, Bounds]] = {
    NET: {"speech": {"real": 94, "podcasts": 98.5}, "music": {"films": 94, "podcasts": 99}},
    "svm": {
        "speech": {"shows": 95.2, "real": 90.6, "podcasts": 96.8},
        "music": {"shows": 80.9, "films": 86.1},
        "applause": {"shows": 87.6},
        "laughter": {"shows": 76.2},
    },
    "hybrid": {
        "speech": {"shows": 94.4, "real": 90.0, "podcasts": 97.0},
        "music": {"shows": 78.6, "films": 88.8},
        "applause": {"shows": 86.3},
        "laughter": {"shows": 72.7},
    },
    "gmm": {
        "speech": {"shows": 94.6, "real": 90.5, "podcasts": 96.5},
        "music": {"shows": 82.0, "films": 89.1},
        "applause": {"shows": 86.6},
        "laughter": {"shows": 73.6},
    },
}
# A condition that lowers the best merit by so many points is pointed out.
NOTABLE_COST = 0.3
NOISE_FILES, NOISE_S = 10, 10
# Dial and busy tones: their pitches, and the seconds on and off.
LINE_TONES = (((425,), 1, 0), ((350, 440), 1, 0), ((425,), 1, 4), ((480, 620), 0.5, 0.5))

Allowed = NDArray[np.bool_]  # broadcasts to the shape of a grid


def eventless_sounds() -> Iterator[Floats]:
    """Noise of three colours, dither and telephone tones. Short files bring many first seconds."""
    rng, times = np.random.default_rng(1), np.arange(NOISE_S * SAMPLE_RATE) / SAMPLE_RATE
    for slope in (0, 0.5, 1) * NOISE_FILES:
        white = np.fft.rfft(rng.standard_normal(len(times)))
        noise = np.fft.irfft(white / (NOISE_S * 2 + np.arange(len(white))) ** slope)
        yield (0.05 * noise / noise.std()).astype(np.float32)
    for level in (3e-5, 1e-4, 1e-4) * NOISE_FILES:
        yield rng.normal(0, level, len(times)).astype(np.float32)
    for pitches_hz, on_s, off_s in LINE_TONES:
        tone = np.sin(2 * np.pi * np.outer(pitches_hz, times)).sum(axis=0)
        line = 0.1 * tone * (times % (on_s + off_s) < on_s) + rng.normal(0, 3e-4, len(times))
        yield line.astype(np.float32)


def lone_syllables(material: Path) -> Iterator[Floats]:
    """The loudest moment of voices that no model was trained on, alone in a quiet room."""
    clips = read_corpus(material / "corpus", split="dev")
    voices = [clip for clip in clips if {span.label for span in clip.spans} == {"speech"}]
    rng, length = np.random.default_rng(2), round(SYLLABLE_S * SAMPLE_RATE)
    fade = np.hanning(length).clip(max=0.1) * 10
    for index in rng.permutation(len(voices))[:SYLLABLES]:
        voice = np.pad(read_samples(voices[index].path), length)
        first = uniform_filter1d(voice**2, length)[length:-length].argmax() + length // 2
        syllable = fade * voice[first : first + length]
        alone = np.pad(0.05 * syllable / (syllable.std() + 1e-9), 2 * SAMPLE_RATE)
        yield (alone + rng.normal(0, 3e-4, len(alone))).astype(np.float32)


def trial_sounds(material: Path) -> dict[str, Floats]:
    """`fit_rule` needs a model's scores for these, and for the reported inputs."""
    return {f"eventless {n}": sound for n, sound in enumerate(eventless_sounds())} | {
        f"syllable {n}": sound for n, sound in enumerate(lone_syllables(material))
    }


def fit_rule(
    material: Path, choosing: Benchmark, model: str, scores: Scores, label: str
) -> tuple[Rule, list[str]]:
    """Whatever its score, a rule must serve users in what the benchmark does not hold.

    The remarks name each condition that was dear, or that no rule could add to the earlier ones.
    """
    most_false, least_f1 = (MOST_FALSE[model].get(label), LEAST_F1[model].get(label))
    merits = merits_of(choosing, scores, label, most_false=most_false, least_f1=least_f1)
    remarks = []
    for condition, allowed in _conditions(material, model, scores, label):
        left = np.where(allowed, merits, -np.inf)
        cost = merits.max() - left.max()
        if np.isinf(cost):
            remarks.append(f"NOT MET: {condition}. No rule can do that with these scores.")
            continue
        if cost >= NOTABLE_COST:
            remarks.append(f"It costs {cost:.1f} points to {condition}.")
        merits = left
    return grid_for(label).rule(merits.argmax()), remarks


def _conditions(
    material: Path, model: str, scores: Scores, label: str
) -> Iterator[tuple[str, Allowed]]:
    """The most important first."""
    axes = grid_for(label).axes
    if model == NET:
        yield "open live events in time", axes.live_delay <= LIVE_DELAY_S
        yield "end where the sound ends", axes.floor >= LEAST_SUSTAIN
    if model == NET and label == "speech":
        yield (
            "bridge breaths and end turns",
            (axes.min_gap >= BREATH_S) & (axes.min_gap <= TURN_GAP_S),
        )
        yield "keep short words", np.maximum(axes.min_duration, axes.smoothing) <= WORD_S
        words = [scores[stem][label][steps] for stem, steps in reported.speech_starts(material)]
        yield "keep the reported words", _found(words) == len(words)
        syllables = [own[label] for name, own in scores.items() if name.startswith("syllable")]
        leniently = counts_of(LENIENT, _word_tracks(syllables))[0]
        yield "keep lone syllables", _found(syllables) >= SYLLABLES_KEPT * leniently
    eventless = [own[label] for name, own in scores.items() if name.startswith("eventless")]
    yield "hear nothing in noise and telephone tones", _hears_nothing(label, eventless)
    for path in reported.eventless_files(material) if model == NET else ():
        yield f"hear nothing in {path.name}", _hears_nothing(label, [scores[path.stem][label]])


def _hears_nothing(label: str, eventless: list[Floats]) -> Allowed:
    tracks = [Track(scores, np.full(len(scores), ABSENT, np.int8)) for scores in eventless]
    return np.asarray(grid_for(label).counts(tracks)[..., 1] == 0)


def _found(words: list[Floats]) -> NDArray[np.int64]:
    return grid_for("speech").counts(_word_tracks(words))[..., 0]


def _word_tracks(words: list[Floats]) -> list[Track]:
    """One step of each counts, so that the steps found are the words found."""
    return [Track(own, _true_at_peak(own)) for own in words]


def _true_at_peak(scores: Floats) -> NDArray[np.int8]:
    truth = np.full(len(scores), UNSURE, np.int8)
    truth[uniform_filter1d(scores, 3).argmax()] = PRESENT
    return truth
