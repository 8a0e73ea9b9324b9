"""Any system's scores on the benchmark, step by step, and the figures that follow from them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

import earmark
from benchmarks.material import SETS, Part, in_part, load_scorer, recordings, truth_table
from benchmarks.rig import run
from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE, STEP_FRAMES, STEP_SECONDS
from earmark.detection.segments import Rule, find_segments
from earmark.results import Segment
from earmark_training.models.rules import Track
from earmark_training.scenes.mixer import UNSURE

Scores = dict[str, dict[str, Floats]]  # by recording and label, with one value per step


def own_scores(
    bundle: Path | str, recordings: Iterable[Path] | Mapping[str, Floats]
) -> dict[str, Scores]:
    """By model. The recordings are files, or samples by name."""
    detector, found = earmark.Detector(bundle), dict[str, Scores]()
    if not isinstance(recordings, Mapping):
        heard = ((path.stem, scores_in(path, detector)) for path in recordings)
    else:
        heard = ((name, scores_in(own, detector)) for name, own in recordings.items())
    for name, by_model in heard:
        for model, scores in by_model.items():
            found.setdefault(model, {})[name] = scores
    return found


def scores_in(audio: Path | Floats, detector: earmark.Detector) -> dict[str, dict[str, Floats]]:
    """By model and label."""
    rate = None if isinstance(audio, Path) else SAMPLE_RATE
    return {
        result.model: {x: np.array(own, np.float32) for x, own in result.scores.values.items()}
        for result in detector.detect(audio, rate, scores=True).results
        if result.scores
    }


def peer_scores(material: Path, peer: str, files: list[Path], folder: Path) -> Scores:
    """A peer's scores averaged over Earmark's steps, so that the same rules apply to them."""
    if missing := [path for path in files if not (folder / f"{path.stem}.csv").exists()]:
        run(material / "peers" / "run_peer.py", peer, folder, *missing)
    found: Scores = {}
    for path in files:
        rows = _read_table(folder / f"{path.stem}.csv")
        # The last frame reaches as far past its centre as the first one does before its own.
        steps = int((rows["time"][-1] + rows["time"][0]) / STEP_SECONDS) + 1
        times = (np.arange(steps * STEP_FRAMES) + 0.5) * (STEP_SECONDS / STEP_FRAMES)
        found[path.stem] = {
            label: np.interp(times, rows["time"], rows[label]).reshape(steps, -1).mean(1, "f4")
            for label in list(rows)[1:]
        }
    return found


def _read_table(path: Path) -> dict[str, NDArray[np.float64]]:
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    return dict(zip(header.split(","), np.loadtxt(lines, delimiter=",", ndmin=2).T, strict=True))


def segments_of(scores: Floats, label: str, rule: Rule) -> list[Segment]:
    return find_segments(scores, label, rule, duration_s=len(scores) * STEP_SECONDS)


class Benchmark:
    def __init__(self, material: Path, part: Part) -> None:
        self.files: list[Path] = []
        self._scorer, self._truths = load_scorer(material), {}
        for name in SETS:
            truth = self._scorer.read_truth(truth_table(material, name))
            own = self._truths[name] = {stem: truth[stem] for stem in in_part(truth, part)}
            self.files += [path for path in recordings(material, name) if path.stem in own]

    def tracks(self, scores: Scores, name: str, label: str) -> list[Track]:
        """One set's recordings, with the truth of the frame in which each step's centre lies."""
        tracks = []
        for stem, labels in self._truths[name].items():
            values = scores[stem][label]
            frames = ((np.arange(len(values)) + 0.5) * STEP_SECONDS / self._scorer.HOP).astype(int)
            truth = np.append(labels[label], np.int8(UNSURE))
            tracks.append(Track(values, truth[frames.clip(max=len(truth) - 1)]))
        return tracks

    def figures(self, scores: Scores, name: str, label: str, rule: Rule) -> dict[str, float]:
        """The scorer's own figures for one set, in percent."""
        truth, found = [], []
        for stem, labels in self._truths[name].items():
            truth.append(labels[label])
            found.append(np.zeros(len(truth[-1]), bool))
            for segment in segments_of(scores[stem][label], label, rule):
                found[-1] |= self._scorer.cover(len(truth[-1]), segment.start, segment.end)
        return dict(self._scorer.figures(np.concatenate(truth), np.concatenate(found)))

    def average_precision(self, scores: Scores, name: str, label: str) -> float:
        """Of the scores as they are, with no rule, in percent."""
        tracks = self.tracks(scores, name, label)
        truth = np.concatenate([track.truth for track in tracks])
        values = np.concatenate([track.scores for track in tracks])
        return 100 * float(average_precision_score(truth[truth != UNSURE], values[truth != UNSURE]))
