"""The hybrid model against its two ends, each trained on the same scenes and tuned alike."""

import tempfile
from pathlib import Path

from benchmarks.material import PARTS, parser_with_material
from benchmarks.records import publish, table
from benchmarks.rig import EARMARK, run
from benchmarks.rule_search import searched_rule
from benchmarks.scoring import Benchmark, own_scores
from earmark.detection.bundle import load_bundle

LAMBDAS = {
    "λ by cross-validation": "cv",
    "λ = 0, logistic regression": "0",
    "λ = ∞, naive Bayes": "inf",
}


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("build", type=Path, help="the folder that recipes/shipped_bundle.sh filled")
    args = parser.parse_args()
    choosing, reporting = (Benchmark(args.material, part) for part in PARTS[:2])
    shipped, rows = load_bundle().manifest, []
    hours = next(m.training["scene_hours"] for m in shipped.models if m.name == "hybrid")
    options = ("--model", "hybrid", "--hours", hours, "--work-dir", args.build / "work")
    with tempfile.TemporaryDirectory() as work:
        for name, lam in LAMBDAS.items():
            bundle = Path(work, lam)
            corpus = args.build / "corpus"
            run(*EARMARK, "train", corpus, "--output", bundle, "--lambda", lam, *options)
            scores = own_scores(bundle, choosing.files + reporting.files)["hybrid"]
            figures = (
                reporting.figures(scores, "shows", label, searched_rule(choosing, scores, label))
                for label in shipped.labels
            )
            rows.append([name, *(f"{own['f1']:.1f}" for own in figures)])
    publish("accuracy.md", "hybrid", table(["F1 on the shows", *shipped.labels], rows))


if __name__ == "__main__":
    main()
