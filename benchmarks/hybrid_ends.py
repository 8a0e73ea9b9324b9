"""The hybrid model against its two ends, each trained and then tuned on the shows alike."""

import tempfile
from pathlib import Path

import numpy as np

import earmark
from benchmarks.material import load_scorer, parser_with_material, recordings, truth_table
from benchmarks.records import publish, table
from benchmarks.rig import EARMARK, run
from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import load_bundle


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("build", type=Path, help="the folder that recipes/shipped_bundle.sh filled")
    args = parser.parse_args()
    scorer = load_scorer(args.material)
    truth, rows = scorer.read_truth(truth_table(args.material, "shows")), []
    with tempfile.TemporaryDirectory() as work:
        bundles = {"Shipped, λ by cross-validation": load_bundle().folder}
        for name, lam in (("λ = 0, logistic regression", "0"), ("λ = ∞, naive Bayes", "inf")):
            bundles[name] = Path(work, lam)
            options = ("--model", "hybrid", "--lambda", lam, "--work-dir", args.build / "work")
            run(*EARMARK, "train", args.build / "corpus", "--output", bundles[name], *options)
        for name, bundle in bundles.items():
            scores = {}
            for path in recordings(args.material, "shows"):
                found = (
                    earmark.detect(path, bundle=bundle, model="hybrid", scores=True)
                    .results[0]
                    .scores
                )
                assert found
                frames = (np.arange(len(truth[path.stem]["speech"])) + 0.5) * scorer.HOP
                scores[path.stem] = {
                    label: np.interp(frames, (np.arange(len(values)) + 0.5) * STEP_SECONDS, values)
                    for label, values in found.values.items()
                }
            figures = scorer.score(truth, scorer.decide(scores, scorer.tune(truth, scores)))
            rows.append([name, *(f"{own['f1']:.1f}" for own in figures.values())])
    publish("benchmarks.md", "hybrid", table(["F1 on shows", *figures], rows))


if __name__ == "__main__":
    main()
