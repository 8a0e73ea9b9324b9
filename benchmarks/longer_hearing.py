"""Would a second stage that hears half a minute each way find music better than `tcn` does?

The stage is a small perceptron over running means of the net's embedding. It learns from
programmes of two minutes, in which music lasts up to one. Every row gets the same rule search.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.special import logit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.figures import accuracy_of, figure_table
from benchmarks.material import parser_with_material
from benchmarks.records import publish
from benchmarks.rule_search import searched_rule
from benchmarks.scoring import Benchmark
from earmark.arrays import Floats
from earmark.clock import STEP_SAMPLES, STEP_SECONDS
from earmark.detection.bundle import load_bundle
from earmark_training.corpus import read_corpus
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.corpus.decoding import StoredClip, store_clips
from earmark_training.models.calibration import Truth
from earmark_training.models.trunk import Trunk
from earmark_training.scenes.composer import Composer
from earmark_training.scenes.mixer import PRESENT, UNSURE
from earmark_training.scenes.pool import Pool
from earmark_training.scenes.sound import excerpt, gain, loudness

CLIPS, PROGRAMMES, SCENES_EACH = 4000, 120, 8
# The stage that hears no further than the net tells what the extra layer alone is worth.
REACHES_S = {"With a stage of 2 s": (2,), "With a stage of 30 s": (2, 8, 30)}


def programmes(clips: Sequence[StoredClip], rng: Generator) -> Iterator[tuple[Floats, Truth]]:
    """Scenes without music, one after another, with stretches of music laid across them."""
    tunes = Pool([stored for stored in clips if "music" in stored.clip.labels])
    composer = Composer([stored for stored in clips if "music" not in stored.clip.labels], BUILT_IN)
    for _ in range(PROGRAMMES):
        scenes = [composer.compose(rng) for _ in range(SCENES_EACH)]
        samples = np.concatenate([s.samples / (loudness(s.samples) + 1e-6) for s in scenes])
        truth = np.concatenate([scene.truth[:, BUILT_IN.index("music")] for scene in scenes])
        step = int(rng.integers(400))
        while step < len(truth):
            steps = truth[step : step + rng.integers(40, 600)]
            tune = excerpt(tunes.draw(rng), start_s=0, seconds=60, speed=1).samples
            looped = np.resize(tune, len(steps) * STEP_SAMPLES) * gain(rng.uniform(-22, 10))
            samples[step * STEP_SAMPLES :][: len(looped)] += looped
            steps[:] = PRESENT
            step += len(steps) + int(rng.integers(40, 800))
        yield samples / np.abs(samples).max(), truth


def views(embedding: Floats, scores: Floats, reaches_s: Sequence[float]) -> Floats:
    own = np.column_stack([embedding, logit(scores.clip(1e-3, 1 - 1e-3))])
    widths = (2 * round(reach_s / STEP_SECONDS) + 1 for reach_s in reaches_s)
    return np.hstack([own, *(uniform_filter1d(own, width, axis=0) for width in widths)])


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("build", type=Path, help="the folder that recipes/shipped_bundle.sh filled")
    args = parser.parse_args()
    trunk, rng = Trunk(load_bundle()), np.random.default_rng(0)
    column = trunk.model.entry.labels.index("music")

    def heard(embedding: Floats) -> tuple[Floats, Floats]:
        return embedding, trunk.scores(embedding)[:, column]

    corpus = read_corpus(args.build / "corpus")
    with tempfile.TemporaryDirectory() as work:
        chosen = [corpus[index] for index in rng.permutation(len(corpus))[:CLIPS]]
        made = programmes(store_clips(chosen, Path(work), jobs=1), rng)
        lessons = [(heard(trunk.embed([samples])), truth) for samples, truth in made]
    truth = np.concatenate([truth[::4] for _, truth in lessons])
    choosing, whole = Benchmark(args.material, "choosing"), Benchmark(args.material, "whole")
    tests = {path.stem: heard(trunk.embed_file(path)) for path in whole.files}
    systems = {"`tcn`": {stem: {"music": scores} for stem, (_, scores) in tests.items()}}
    for name, reaches_s in REACHES_S.items():
        perceptron = MLPClassifier((32,), alpha=0.1, early_stopping=True, tol=0.01, random_state=0)
        rows = np.concatenate([views(*own, reaches_s)[::4] for own, _ in lessons])
        stage = make_pipeline(StandardScaler(), perceptron)
        stage.fit(rows[truth != UNSURE], truth[truth != UNSURE])
        systems[name] = {
            stem: {"music": stage.predict_proba(views(*own, reaches_s))[:, 1]}
            for stem, own in tests.items()
        }
    figures = {}
    for name, scores in systems.items():
        rule = searched_rule(choosing, scores, "music")
        figures[name] = accuracy_of(Benchmark(args.material, "reporting"), scores, {"music": rule})
    publish("accuracy.md", "longer", figure_table(figures))


if __name__ == "__main__":
    main()
