"""`earmark train --extend` from 10 clips of a kind, scored on other clips mixed into shows."""

import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import earmark
from benchmarks.learning import arguments, game_takes, report, timed
from benchmarks.material import load_scorer, recordings
from benchmarks.records import table
from benchmarks.rig import write_audio
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE, to_samples
from earmark.processes.pool import usable_cores
from earmark_training.corpus import Clip, Span, read_corpus
from earmark_training.corpus.chunking import timed_spans
from earmark_training.scenes.sound import gain, loudness

EXAMPLES, SHOWS, EVERY_S = 10, 5, 20
# Of the corpus's kinds with 10 clips in `train`, those with the most in `dev`.
HEARD_KINDS = 7
# Effects of the game 0 A.D., which no model is trained on. Each has 15 takes or more.
UNHEARD_KINDS = {
    "arrows in earth": "arrow_dirt",
    "arrows in wood": "arrow_wood",
    "metal shields": "shield_metal",
    "wooden shields": "shield_wood",
    "swung swords": "sword_attack",
    "reaping": "gather_field",
    "butchering": "gather_meat",
}
BOUT_S = 4.0


@dataclass(frozen=True)
class Kind:
    name: str
    examples: Sequence[Floats]
    unseen: Sequence[Floats]


def heard_kinds(material: Path) -> Iterator[Kind]:
    train, dev = (_by_kind(material, split) for split in ("train", "dev"))
    eligible = [kind for kind in dev if len(train.get(kind, ())) >= EXAMPLES]
    for kind in sorted(eligible, key=lambda kind: (-len(dev[kind]), kind))[:HEARD_KINDS]:
        examples = random.Random(0).sample(train[kind], EXAMPLES)
        yield Kind(
            kind, *([read_samples(path) for path in paths] for paths in (examples, dev[kind]))
        )


def _by_kind(material: Path, split: str) -> dict[str, list[Path]]:
    kinds: dict[str, list[Path]] = {}
    for clip in read_corpus(material / "corpus", split=split):
        if clip.path.parent.name == "other":
            kinds.setdefault(clip.kind, []).append(clip.path)
    return kinds


def unheard_kinds(downloads: Path) -> Iterator[Kind]:
    for kind, stem in UNHEARD_KINDS.items():
        rng, takes = random.Random(0), game_takes(downloads, rf".*/{stem}[_\d]*")
        rng.shuffle(takes)
        bouts = [_bout(take, rng) for take in takes]
        yield Kind(kind, bouts[:EXAMPLES], bouts[EXAMPLES:])


def _bout(take: Floats, rng: random.Random) -> Floats:
    """A take is one stroke, too short to score by frames. It recurs unevenly, as in the game."""
    bout, start = np.zeros(to_samples(BOUT_S) + len(take), np.float32), 0
    while start < to_samples(BOUT_S):
        bout[start:][: len(take)] += take * gain(-rng.uniform(6, 12))
        end, start = start + len(take), start + to_samples(rng.uniform(0.3, 0.8))
    return bout[:end]


def mixed_shows(material: Path, clips: Sequence[Floats], work: Path) -> Path:
    """A clip every 20 s over whatever the show has there, from 3 dB under its level to 6 over."""
    rng, lines, placed = random.Random(0), ["file\tstart\tend\tlabel\tcertainty"], 0
    for number, path in enumerate(recordings(material, "shows")[:SHOWS]):
        show, name = read_samples(path), f"{number}.wav"
        level, seconds = loudness(show), len(show) / SAMPLE_RATE
        lines.append(f"{name}\t0\t{seconds}\tduration\tsure")
        for slot_s in range(0, int(seconds), EVERY_S):
            sound, at_s = clips[placed % len(clips)][: 10 * SAMPLE_RATE], slot_s + rng.uniform(2, 8)
            spans = timed_spans(Clip(path, (Span("x"),)), len(sound) / SAMPLE_RATE, sound.copy)
            loud = np.concatenate([sound[to_samples(s.start) : to_samples(s.end)] for s in spans])
            scale = level / loudness(loud) * gain(rng.uniform(-3, 6))
            show[to_samples(at_s) :][: len(sound)] += sound * scale
            # The scorer knows four labels, so the new class borrows the first one's place.
            lines += [f"{name}\t{at_s + s.start}\t{at_s + s.end}\tspeech\tsure" for s in spans]
            placed += 1
        write_audio(work / name, show / np.abs(show).max())
    (work / "truth.tsv").write_text("\n".join(lines) + "\n")
    return work / "truth.tsv"


def write_examples(kind: Kind, corpus: Path) -> Path:
    (corpus / kind.name).mkdir(parents=True)
    for number, samples in enumerate(kind.examples):
        write_audio(corpus / kind.name / f"{number}.wav", samples)
    return corpus


def trial(material: Path, kind: Kind) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as work:
        return _trial_in(Path(work), material, kind)


def _trial_in(work: Path, material: Path, kind: Kind) -> tuple[float, float, float]:
    """The F1 that training printed, the F1 in the shows, and the seconds that training took."""
    scorer, bundle = load_scorer(material), work / "bundle"
    corpus = write_examples(kind, work / "corpus")
    printed, seconds = timed("train", corpus, "--extend", "--output", bundle)
    truth, found = scorer.read_truth(mixed_shows(material, kind.unseen, work)), {}
    for stem, frames in truth.items():
        covered = np.zeros(len(frames["speech"]), bool)
        for s in earmark.detect(work / f"{stem}.wav", bundle=bundle, label=kind.name).segments:
            covered |= scorer.cover(len(covered), s.start, s.end)
        found[stem] = {"speech": covered}
    expected = float(re.findall(rf"{kind.name} ([\d.]+)", printed)[0])
    return expected, scorer.score(truth, found)["speech"]["f1"], seconds


def main() -> None:
    args = arguments(__doc__)
    sets = {"unheard": unheard_kinds(args.downloads), "heard": heard_kinds(args.material)}
    for name, kinds in sets.items():
        tried = list(islice(kinds, 1 if args.quick else None))
        with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
            results = list(pool.map(partial(trial, args.material), tried))
        rows = [[k.name, len(k.unseen), *_cells(*r)] for k, r in zip(tried, results, strict=True)]
        rows.append(["median", "", *_cells(*np.median(results, axis=0))])
        header = ["Kind", "Test clips", "F1 printed", "F1 in the shows", "Training"]
        report(args, f"extend-{name}", table(header, rows))


def _cells(printed: float, scored: float, seconds: float) -> list[str]:
    return [f"{printed:.1f}", f"{scored:.1f}", f"{seconds:.0f} s"]


if __name__ == "__main__":
    main()
