"""Keep the named sounds of a bundle that come near YAMNet, and choose their rules.

Both are decided on the clips of `benchmarks.sounds`, and the rules also on the talk in the
benchmark's choosing part. Needs `ai-edge-litert`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from scipy.ndimage import uniform_filter1d

from benchmarks.material import parser_with_material
from benchmarks.records import table
from benchmarks.scoring import Benchmark, segments_of
from benchmarks.sounds import BY_NAME, ClipScores, SoundTest, named_sounds, sound_scores
from earmark.arrays import Floats
from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import Rule
from earmark_training.models.saving import TrainedModel, check_output, content_name, save_bundle
from earmark_training.scenes.mixer import PRESENT

LEAST_OF_YAMNET, FEWEST_TEST_CLIPS = 0.8, 3
THRESHOLDS = np.arange(0.2, 0.91, 0.05).round(2).tolist()
# The clips are few, and louder than a sound in a programme. So each tenth by which a threshold
# leaves even odds must earn this much F1.
COST_PER_TENTH = 0.04
# The share of meetings, broadcasts and podcasts that a sound may mark.
MOST_IN_TALK = 0.003


def rule_at(name: str, threshold: float) -> Rule:
    smoothing, least, gap = (0.288, 0.15, 0.5) if BY_NAME[name].brief else (0.864, 0.4, 1.5)
    return Rule(
        threshold=threshold,
        sustain=round(threshold / 2, 2),
        smoothing=smoothing,
        min_duration=least,
        min_gap=gap,
    )


def chosen_rule(test: SoundTest, scores: ClipScores, talk: ClipScores, name: str) -> Rule:
    """The best F1 over the clips, averaged over nearby thresholds since the clips are few."""
    rules = [rule_at(name, threshold) for threshold in THRESHOLDS]
    found, false = np.array([test.found(scores, name, rule) for rule in rules]).T
    f1 = uniform_filter1d(2 * found / (found + false + np.sum(test.truth(name) == PRESENT)), 5)
    merits = f1 - 10 * COST_PER_TENTH * np.abs(np.array(THRESHOLDS) - 0.5)
    expected = BY_NAME[name].with_music
    quiet = [expected or _share(talk[name], name, rule) <= MOST_IN_TALK for rule in rules]
    return rules[int(np.where(quiet, merits, -1).argmax())] if any(quiet) else rules[-1]


def _share(recordings: Sequence[Floats], name: str, rule: Rule) -> float:
    marked = sum(s.end - s.start for own in recordings for s in segments_of(own, name, rule))
    return marked / (STEP_SECONDS * sum(map(len, recordings)))


def talk_files(material: Path) -> list[Path]:
    files = Benchmark(material, "choosing").files
    return [path for path in files if path.parent.name in ("real", "podcasts")]


def with_columns(graph: bytes, columns: list[int]) -> bytes:
    """The graph of named sounds, with only those columns of its scores."""
    model = onnx.load_from_string(graph)
    [head] = (node for node in model.graph.node if node.op_type == "Gemm")
    for tensor in model.graph.initializer:
        if tensor.name in head.input[1:]:
            kept = numpy_helper.to_array(tensor)[..., columns]
            tensor.CopyFrom(numpy_helper.from_array(kept, tensor.name))
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(columns)
    return bytes(model.SerializeToString())


def tuned(material: Path, bundle: Path, model: TrainedModel, test: SoundTest) -> TrainedModel:
    sounds, scores = named_sounds(bundle), test.scores(bundle)
    precisions = {
        name: [test.average_precision(own, name) for own in (scores, test.yamnet)]
        for name in sounds.labels
        if np.sum(test.truth(name) == PRESENT) >= FEWEST_TEST_CLIPS
    }
    weak = {name for name, (own, peer) in precisions.items() if own < LEAST_OF_YAMNET * peer}
    talk = sound_scores(bundle, talk_files(material))
    rules = {name: chosen_rule(test, scores, talk, name) for name in precisions}
    weak |= {name for name, rule in rules.items() if not test.found(scores, name, rule)[0]}
    kept = sorted(name for name in precisions if name not in weak or BY_NAME[name].fixed)
    rows = [[name, *np.round(pair), "kept" * (name in kept)] for name, pair in precisions.items()]
    rows.append(["mean", *np.mean(list(precisions.values()), axis=0).round(1), len(kept)])
    print(table(["Average precision", "tcn", "YAMNet", ""], rows))
    assert model.sounds
    graph = with_columns(model.sounds, [sounds.labels.index(name) for name in kept])
    changes = {
        "file": content_name("tcn-sounds", graph, ".onnx"),
        "labels": kept,
        "rules": {name: rules[name] for name in kept},
        "weak": sorted(weak.intersection(kept)),
        "descriptions": {name: BY_NAME[name].description for name in kept},
    }
    entry = model.entry.model_copy(update={"sounds": sounds.model_copy(update=changes)})
    return replace(model, entry=entry, sounds=graph)


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    check_output(args.output)
    bundle, test = load_bundle(args.bundle), SoundTest(args.material)
    models = [TrainedModel.load(bundle, entry) for entry in bundle.manifest.models]
    models = [tuned(args.material, args.bundle, m, test) if m.sounds else m for m in models]
    save_bundle(args.output, bundle.manifest.labels, models)


if __name__ == "__main__":
    main()
