"""Measure the shipped bundles' named sounds beside YAMNet, on clips that no net learnt from.

Needs `ai-edge-litert`.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.metrics import average_precision_score

import earmark
from benchmarks.material import parser_with_material
from benchmarks.records import publish, table
from benchmarks.scoring import scores_in, segments_of
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.detection.bundle import NamedSounds, load_bundle
from earmark.detection.segments import Rule
from earmark_training.corpus import Clip
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE
from recipes.listen import Yamnet, class_names
from recipes.sounds import ASSORTED, SOUNDS, NamedSound
from recipes.sources import split_material

ClipScores = dict[str, list[Floats]]  # by sound, one array for each clip
BY_NAME = {sound.name: sound for sound in SOUNDS}


class SoundTest:
    """A clip holds the sound of its kind. It lacks any other that is not near that kind."""

    def __init__(self, material: Path) -> None:
        clips = (source.clip for source in split_material(material)[1])
        self.clips = [clip for clip in clips if clip.kind not in ASSORTED]
        self.yamnet = _yamnet_scores(material / "peers" / "yamnet.tflite", self.clips)

    def truth(self, name: str) -> NDArray[np.int8]:
        return np.array([_truth(BY_NAME[name], clip) for clip in self.clips], np.int8)

    def scores(self, bundle: Path | str) -> ClipScores:
        return sound_scores(bundle, (clip.path for clip in self.clips))

    def average_precision(self, scores: ClipScores, name: str) -> float:
        """In percent, with clips ranked by their peak or by their mean, whichever is better."""
        truth = self.truth(name)
        ranks = (np.array([pool(own) for own in scores[name]]) for pool in (np.max, np.mean))
        sure = truth != UNSURE
        return 100 * max(float(average_precision_score(truth[sure], r[sure])) for r in ranks)

    def found(self, scores: ClipScores, name: str, rule: Rule) -> tuple[int, int]:
        """In how many clips with the sound, and in how many without it, the rule finds it."""
        marked = np.array([_marks(own, name, rule) for own in scores[name]])
        truth = self.truth(name)
        return int(marked[truth == PRESENT].sum()), int(marked[truth == ABSENT].sum())


def _marks(scores: Floats, name: str, rule: Rule) -> bool:
    return bool(scores.max() >= rule.floor and segments_of(scores, name, rule))


def _truth(sound: NamedSound, clip: Clip) -> int:
    return PRESENT if clip.kind in sound.kinds else UNSURE if clip.kind in sound.near else ABSENT


def _yamnet_scores(model: Path, clips: Sequence[Clip]) -> ClipScores:
    """From its log-odds, since its own output rounds most scores to zero."""
    yamnet, names = Yamnet(model), class_names(model)
    heard = [expit(yamnet(read_samples(clip.path))) for clip in clips]
    return {
        sound.name: [own[:, [names.index(x) for x in sound.classes]].max(axis=1) for own in heard]
        for sound in SOUNDS
    }


def named_sounds(bundle: Path | str) -> NamedSounds:
    net = load_bundle(bundle).manifest.net
    if not (net and net.sounds):
        raise SystemExit(f"{bundle} has no named sounds. Give a bundle that recipes.distil wrote.")
    return net.sounds


def sound_scores(bundle: Path | str, files: Iterable[Path]) -> ClipScores:
    names = named_sounds(bundle).labels
    detector = earmark.Detector(bundle, model="tcn", label=names)
    heard = [scores_in(path, detector)["tcn"] for path in files]
    return {name: [scores[name] for scores in heard] for name in names}


def sounds_table(test: SoundTest) -> str:
    bundles = {name: named_sounds(name) for name in ("default", "open")}
    scores = {name: test.scores(name) for name in bundles} | {"YAMNet": test.yamnet}

    @cache
    def precision(system: str, name: str) -> float:
        return test.average_precision(scores[system], name)

    def cell(bundle: str, name: str) -> str:
        own = bundles[bundle]
        weak = ", weak" * (name in own.weak)
        return f"{precision(bundle, name):.0f}{weak}" if name in own.labels else ""

    def row(name: str) -> list[object]:
        rule = bundles["default"].rules.get(name)
        return [
            f"`{name}`",
            BY_NAME[name].description,
            np.sum(test.truth(name) == PRESENT),
            f"{precision('YAMNet', name):.0f}",
            *(cell(bundle, name) for bundle in bundles),
            *(test.found(scores["default"], name, rule) if rule else ("", "")),
        ]

    def mean(bundle: str) -> str:
        own, peer = (
            np.mean([precision(system, name) for name in bundles[bundle].labels])
            for system in (bundle, "YAMNet")
        )
        count = len(bundles[bundle].labels)
        return f"The {count} sounds of `{bundle}` have a mean of {own:.1f}, against {peer:.1f}."

    header = ["Name", "What it is", "Clips", "YAMNet", "`default`", "`open`", "Found", "False"]
    shipped = sorted({name for own in bundles.values() for name in own.labels})
    means = " ".join(map(mean, bundles))
    return f"{table(header, map(row, shipped))}\n\nThere are {len(test.clips)} clips. {means}"


def main() -> None:
    args = parser_with_material(__doc__).parse_args()
    publish("sounds.md", "sounds", sounds_table(SoundTest(args.material)))


if __name__ == "__main__":
    main()
