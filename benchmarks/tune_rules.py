"""Join bundles, choose their rules on the benchmark's choosing part, and print their figures.

No weight changes, only the labels' rules in the manifest. Named sounds keep theirs. Peers get the
same search, without the conditions in `rule_conditions.py`.
"""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import reported
from benchmarks.figures import figure_table, parts_table, precision_of, reported_table
from benchmarks.material import PARTS, parser_with_material
from benchmarks.rule_conditions import fit_rule, trial_sounds
from benchmarks.scoring import Benchmark, Scores, own_scores
from earmark.detection.bundle import load_bundle
from earmark_training.models.rules import described
from earmark_training.models.saving import TrainedModel, check_output, save_bundle

_CHOSEN_ON = "the benchmark's choosing part, the reported inputs and syllables of the dev split"


def scores_for_tuning(material: Path, bundle: Path) -> dict[str, Scores]:
    files = [*Benchmark(material, "whole").files, *reported.expectations(material)]
    trials = own_scores(bundle, trial_sounds(material))
    return {model: own | trials[model] for model, own in own_scores(bundle, files).items()}


def tuned(material: Path, model: TrainedModel, scores: Scores) -> TrainedModel:
    choosing, entry = Benchmark(material, "choosing"), model.entry
    rules = {}
    for label in entry.rules:
        rules[label], remarks = fit_rule(material, choosing, entry.name, scores, label)
        print(f"{entry.name} {label}: {described(rules[label])}", *remarks, sep="\n  ", flush=True)
    training = {**entry.training, "rules_chosen_on": _CHOSEN_ON}
    return replace(model, entry=entry.model_copy(update={"rules": rules, "training": training}))


def print_figures(material: Path, models: list[TrainedModel], scores: dict[str, Scores]) -> None:
    rules, parts = {m.entry.name: m.entry.rules for m in models}, PARTS[:2]
    precision = {
        f"{name}, {part}": precision_of(Benchmark(material, part), scores[name], own)
        for name, own in rules.items()
        for part in parts
    }
    print("", parts_table(material, scores, rules), sep="\n", end="\n\n")
    print("Average precision", figure_table(precision), sep="\n", end="\n\n")
    print(reported_table(material, scores, rules))


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("bundles", type=Path, nargs="+", help="with the best model first")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    check_output(args.output)
    bundles, scores = [load_bundle(path) for path in args.bundles], dict[str, Scores]()
    untuned = [TrainedModel.load(b, entry) for b in bundles for entry in b.manifest.models]
    if len({model.entry.name for model in untuned}) < len(untuned):
        raise SystemExit("Two of the bundles hold a model of the same name. Leave one out.")
    with threadpool_limits(1):  # on these small matrices, more threads only spin
        for folder in args.bundles:
            scores |= scores_for_tuning(args.material, folder)
        models = [tuned(args.material, model, scores[model.entry.name]) for model in untuned]
    save_bundle(args.output, bundles[0].manifest.labels, models)
    print_figures(args.material, models, scores)


if __name__ == "__main__":
    main()
