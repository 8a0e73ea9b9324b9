"""Arias's tables 1 to 3, and what covariance, reduction and each modulation feature are worth."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from earmark.arrays import Floats
from earmark.features.cepstra import CEPSTRA
from earmark.features.harmonics import FINE_BINS
from earmark.features.summary import summary_parts
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.models.calibration import choose_rule, frame_scores, platt_scaling
from earmark_training.models.classic.gmm import fit_gmm
from earmark_training.models.classic.model import ClassDetector, Fit, export, run_on_scenes
from earmark_training.models.classic.svm import fit_svm
from earmark_training.models.classic.vectors import fit_projection, split_by_class
from earmark_training.models.settings import GmmSettings, SvmSettings
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.mixer import ABSENT, UNSURE
from experiments.setting import Setting

# In the order of BUILT_IN.
TALK_SCORES = {"GMM": (98.93, 97.63, 98.58, 97.26), "SVM": (96.4, 97.53, 98.35, 97.12)}
TALK_VECTORS = {
    "GMM": ((769_501, 769_501), (429_826, 429_826), (7512, 337_160), (1714, 342_874)),
    "SVM": ((11_333, 5130), (1024, 1024), (7512, 20_000), (1714, 20_000)),
}
# He had 4 minutes of applause and 1 of laughter in 3 hours.
TALK_ABSENT = ("", "", f"{100 - 400 / 180:.1f}", f"{100 - 100 / 180:.1f}")
TALK_TIMES = {
    ("GMM", 7500): (98.58, 175, 205),
    ("GMM", 2500): (95.04, 57, 183),
    ("SVM", 7500): (98.35, 388, 1343),
    ("SVM", 2500): (97.56, 149, 735),
}
CEPSTRAL = ("cepstral mean", "cepstral variance", "delta variance")
FEATURE_SETS = {
    "4 Hz modulation alone": ("4 Hz modulation",),
    "Entropy modulation alone": ("entropy modulation",),
    "Both": ("4 Hz modulation", "entropy modulation"),
    "Cepstra": CEPSTRAL,
    "Cepstra and 4 Hz": (*CEPSTRAL, "4 Hz modulation"),
    "Cepstra and entropy": (*CEPSTRAL, "entropy modulation"),
    "Cepstra and both": (*CEPSTRAL, "4 Hz modulation", "entropy modulation"),
}


@dataclass(frozen=True)
class Trial:
    accuracy: float
    f1: float
    vectors: tuple[int, int]
    training_s: float
    classifying_s: float


class Bench:
    """Fits on the `train` scenes, calibrates on the held-out ones, and scores on `dev`."""

    def __init__(self, scenes: Mapping[str, Scenes]) -> None:
        self._fit, self._calibration, self._test = (
            scenes["train"],
            scenes["held out"],
            scenes["dev"],
        )
        self._projection = fit_projection(self._fit, dimensions=GmmSettings.dimensions)

    def trial(self, fit: Fit, label: str) -> Trial:
        column = BUILT_IN.index(label)
        sides = split_by_class(
            self._projection(self._fit.features), self._fit.truth[..., column], label
        )
        started = time.process_time()
        detector = fit(*sides)
        training_s, model = time.process_time() - started, export(self._projection, [detector])
        margins = run_on_scenes(model, self._calibration)[..., 0]
        slope, offset = platt_scaling(margins, self._calibration.truth[..., column], label)
        rule, _ = choose_rule(
            expit(slope * margins + offset), self._calibration.truth[..., column], label
        )
        started = time.process_time()
        margins = run_on_scenes(model, self._test)[..., 0]
        classifying_s, truth = time.process_time() - started, self._test.truth[..., column]
        scores = uniform_filter1d(expit(slope * margins + offset), 11, axis=1)
        # Even odds are best for accuracy, and the middle of the trainer's rule is best for F1.
        accuracy = 100 * float(np.mean(((scores >= 0.5) == truth)[truth != UNSURE]))
        found = scores >= (rule.floor + rule.threshold) / 2
        used = np.array(detector.facts()["vectors"])
        return Trial(
            accuracy,
            frame_scores(found, truth)["f1"],
            (used[0], used[1]),
            training_s,
            classifying_s,
        )


def with_features(scenes: Mapping[str, Scenes], names: Collection[str]) -> dict[str, Scenes]:
    parts = summary_parts(np.zeros((1, 6, 2 + CEPSTRA + FINE_BINS), np.float32))
    kept = np.concatenate([np.full(values.size, name in names) for name, values in parts.items()])
    return {name: replace(own, features=own.features[..., kept]) for name, own in scenes.items()}


def run(setting: Setting) -> None:
    test = setting.scenes["dev"]
    bench, shrink = Bench(setting.scenes), 25 if setting.tiny else 1
    gmm = GmmSettings(components=2 if setting.tiny else 16)
    svm = SvmSettings(vectors=2500 // shrink)
    fits: dict[str, Fit] = {
        "GMM": partial(fit_gmm, settings=gmm, seed=0),
        "GMM, diagonal": partial(fit_gmm, settings=replace(gmm, covariance="diag"), seed=0),
        "SVM": partial(fit_svm, settings=svm, seed=0),
        "SVM, quantised": partial(fit_svm, settings=replace(svm, reduction="vq"), seed=0),
    }
    trials = {name: [bench.trial(fit, label) for label in BUILT_IN] for name, fit in fits.items()}
    absent = 100 * np.sum(test.truth == ABSENT, (0, 1)) / np.sum(test.truth != UNSURE, (0, 1))
    scores: list[list[object]] = [
        ["Always absent", *(f"{x:.1f}" for x in absent)],
        ["Always absent, talk", *TALK_ABSENT],
    ]
    vectors = []
    for name, talk in TALK_SCORES.items():
        scores += [[name, *(f"{t.accuracy:.1f}" for t in trials[name])], [f"{name}, talk", *talk]]
        for title, pairs in (
            (name, [t.vectors for t in trials[name]]),
            (f"{name}, talk", TALK_VECTORS[name]),
        ):
            vectors.append([title, *(f"{inside:,} / {outside:,}" for inside, outside in pairs)])
    setting.publish("arias-1", ["Frame accuracy, %", *BUILT_IN], scores)
    setting.publish("arias-2", ["Class / non-class vectors", *BUILT_IN], vectors)
    rows = [
        [name, *(f"{t.f1:.1f}" for t in own), f"{sum(t.training_s for t in own):.0f} s"]
        for name, own in trials.items()
    ]
    setting.publish("arias-variants", ["Frame F1, %", *BUILT_IN, "Training"], rows)

    rows = []
    for (name, count), (score, training_s, classifying_s) in TALK_TIMES.items():

        def fit(
            inside: Floats, outside: Floats, name: str = name, count: int = count
        ) -> ClassDetector:
            inside, outside = (
                spread(side, n // shrink) for side, n in ((inside, count), (outside, 20_000))
            )
            if name == "GMM":
                return fit_gmm(inside, outside, gmm, seed=0)
            return fit_svm(inside, outside, replace(svm, vectors=len(outside)), seed=0)

        t = bench.trial(fit, "applause")
        rows.append(
            [
                name,
                f"{t.vectors[0]:,}",
                f"{t.accuracy:.1f} ({score})",
                f"{t.training_s:.1f} s ({training_s} s)",
                f"{t.classifying_s:.1f} s ({classifying_s} s)",
            ]
        )
    setting.publish(
        "arias-3",
        [
            "Applause",
            "Class vectors",
            "Accuracy, % (talk)",
            "Training (talk)",
            "Classifying (talk)",
        ],
        rows,
    )

    rows, small = (
        [],
        partial(
            fit_gmm, settings=replace(gmm, components=gmm.components // 2, vectors=15_000), seed=0
        ),
    )
    benches = {
        name: Bench(with_features(setting.scenes, own)) for name, own in FEATURE_SETS.items()
    }
    for name, own in (benches | {"All of Earmark's": bench}).items():
        rows.append(
            [name, *(f"{own.trial(small, label).accuracy:.1f}" for label in ("speech", "music"))]
        )
    setting.publish("arias-features", ["GMM frame accuracy, %", "speech", "music"], rows)


def spread(vectors: Floats, count: int) -> Floats:
    """Exactly `count` vectors, evenly through time, or all if there are fewer."""
    return vectors[np.linspace(0, len(vectors) - 1, min(count, len(vectors)), dtype=int)]
