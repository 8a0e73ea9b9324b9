"""`earmark tune` and `train --adapt` on ten minutes of a kind of audio that no model has heard."""

import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import butter, hilbert, iirpeak, lfilter, sosfilt

import earmark
from benchmarks.learning import arguments, game_takes, report, timed
from benchmarks.material import load_scorer, recordings, truth_table
from benchmarks.records import table
from benchmarks.rig import write_audio
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE, STEP_SECONDS
from earmark.detection.segments import runs_of
from earmark.exports.tables import csv_text
from earmark_training.corpus import read_corpus
from earmark_training.corpus.chunking import into_pieces
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.corpus.decoding import store_clips
from earmark_training.scenes.composer import Composer, Scene
from earmark_training.scenes.mixer import PRESENT, UNSURE
from earmark_training.scenes.sound import gain, loudness

# Forty scenes last ten minutes.
RECORDINGS, SCENES_EACH, CLIPS = 10, 4, 600
Signal = NDArray[Any]
Channel = Callable[[Floats, Generator], Floats]


def shortwave(samples: Floats, rng: Generator) -> Floats:
    """A mistuned single-sideband receiver: shifted pitch, fading, hiss and a stray carrier."""
    times = np.arange(len(samples)) / SAMPLE_RATE
    shifted = (hilbert(samples / loudness(samples)) * _turning(rng.uniform(90, 200), times)).real
    fading = gain(-4) ** (1 + np.sin(2 * np.pi * rng.uniform(0.1, 0.3) * times))
    carrier = 0.1 * _turning(rng.uniform(800, 2000), times).real
    return _band(shifted * fading + carrier + rng.normal(0, 0.12, len(times)), 350, 2600)


def cylinder(samples: Floats, rng: Generator) -> Floats:
    """A wax cylinder: a horn's resonances, wavering speed, and crackle that swells each turn."""
    times = np.arange(len(samples)) / SAMPLE_RATE
    turn = np.sin(2 * np.pi * rng.uniform(2.3, 2.8) * times)
    wavering = np.interp(times + 0.0008 * turn, times, samples)
    peaks = [iirpeak(hz, 4, fs=SAMPLE_RATE) for hz in (450, 900, 1700, 2500)]
    sound = np.sum([lfilter(*peak, wavering) for peak in peaks], axis=0)
    sound = np.tanh(0.6 * _band(sound, 250, 3000) / loudness(sound))
    crackle = rng.standard_normal(len(times)) * (0.04 + 1.2 * (rng.random(len(times)) < 0.004))
    return np.asarray(sound + _band(crackle * (1 + 0.5 * turn), 400, 6000), np.float32)


def battle(takes: Sequence[Floats], samples: Floats, rng: Generator) -> Floats:
    """The programme over a game's battle: blows, arrows and cries, about five a second."""
    din = np.zeros(len(samples), np.float32)
    for start in rng.integers(len(samples), size=5 * len(samples) // SAMPLE_RATE):
        take = takes[int(rng.integers(len(takes)))][: len(samples) - start]
        din[start:][: len(take)] += take * gain(-rng.uniform(0, 12))
    return np.asarray(samples / loudness(samples) + din / loudness(din) * gain(-8), np.float32)


def _turning(hz: float, times: Signal) -> Signal:
    return np.asarray(np.exp(2j * np.pi * hz * times))


def _band(samples: Signal, low: float, high: float) -> Floats:
    sections = butter(4, [low, high], "bandpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(sosfilt(sections, samples), np.float32)


def channels(downloads: Path) -> dict[str, tuple[Channel, Channel]]:
    """For the user's recordings and for the test. Their battles share no take."""
    takes = game_takes(downloads, "(attack/(impact|weapon)|actor/human/death)/.*")
    return {
        "shortwave radio": (shortwave, shortwave),
        "wax cylinder": (cylinder, cylinder),
        "game battle": (partial(battle, takes[::2]), partial(battle, takes[1::2])),
    }


def scenes_of(material: Path, work: Path) -> list[Scene]:
    clips = random.Random(0).sample(read_corpus(material / "corpus"), CLIPS)
    composer = Composer(into_pieces(store_clips(clips, work, jobs=1)), BUILT_IN)
    return [
        composer.compose(np.random.default_rng([1, n])) for n in range(RECORDINGS * SCENES_EACH)
    ]


def write_corpus(scenes: Sequence[Scene], channel: Channel, folder: Path) -> Path:
    folder.mkdir()
    rows: list[Sequence[str | float]] = [("file", "label", "certainty", "start", "end")]
    for number in range(RECORDINGS):
        own, name = scenes[number::RECORDINGS], f"{number}.wav"
        samples = np.concatenate([scene.samples / loudness(scene.samples) for scene in own])
        _write(folder / name, channel(samples, np.random.default_rng([2, number])))
        for label, truth in zip(BUILT_IN, np.concatenate([s.truth for s in own]).T, strict=True):
            for certainty, value in (("sure", PRESENT), ("unsure", UNSURE)):
                rows += [
                    (name, label, certainty, first * STEP_SECONDS, end * STEP_SECONDS)
                    for first, end in runs_of(truth == value)
                ]
    (folder / "labels.csv").write_text(csv_text(rows), newline="")
    return folder


def write_shows(material: Path, channel: Channel, folder: Path) -> list[Path]:
    folder.mkdir()
    return [
        _write(folder / f"{path.stem}.wav", channel(read_samples(path), np.random.default_rng(n)))
        for n, path in enumerate(recordings(material, "shows"))
    ]


def _write(path: Path, samples: Floats) -> Path:
    return write_audio(path, 0.9 * samples / np.abs(samples).max())


def f1_cells(material: Path, shows: Sequence[Path], bundle: Path | None) -> list[str]:
    scorer, detector = load_scorer(material), earmark.Detector(bundle, model="tcn")
    truth, found = scorer.read_truth(truth_table(material, "shows")), {}
    for path in shows:
        covered = {label: np.zeros(len(truth[path.stem][label]), bool) for label in BUILT_IN}
        for s in detector.detect(path).segments:
            covered[s.label] |= scorer.cover(len(covered[s.label]), s.start, s.end)
        found[path.stem] = covered
    f1 = [scorer.score(truth, found)[label]["f1"] for label in BUILT_IN]
    return [f"{value:.1f}" for value in (*f1, np.mean(f1))]


def main() -> None:
    args = arguments(__doc__)
    material, plain = args.material, recordings(args.material, "shows")
    gains, kept = [], [["shipped", *f1_cells(material, plain, None)]]
    with tempfile.TemporaryDirectory() as folder:
        scenes = scenes_of(material, Path(folder))
        for name, (own, tested) in islice(
            channels(args.downloads).items(), 1 if args.quick else None
        ):
            corpus = write_corpus(scenes, own, Path(folder, name))
            shows = write_shows(material, tested, Path(folder, f"{name} shows"))
            gains.append([name, "shipped", *f1_cells(material, shows, None), ""])
            ways: dict[str, list[object]] = {
                "tuned": ["tune", "--model", "tcn"],
                "adapted": ["train", "--adapt"],
                "adapted and tuned": [
                    *("tune", "--model", "tcn"),
                    *("--bundle", Path(folder, f"{name} adapted")),
                ],
            }
            for way, command in ways.items():
                bundle = Path(folder, f"{name} {way}")
                printed, seconds = timed(*command, corpus, "--output", bundle)
                print(printed, flush=True)
                gains.append(["", way, *f1_cells(material, shows, bundle), f"{seconds:.0f} s"])
                kept.append([f"{way} to {name}", *f1_cells(material, plain, bundle)])
    labels = [*BUILT_IN, "mean"]
    report(args, "adapt", table(["Audio", "Bundle", *labels, "Training"], gains))
    report(args, "forgetting", table(["Bundle", *labels], kept))


if __name__ == "__main__":
    main()
