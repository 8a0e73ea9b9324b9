"""Join bundles, and choose thresholds, smoothing, gaps and shortest segments on the benchmark.

No weight changes, only the rules in the manifest. Peers get the same search, without the
conditions in `is_fit_to_ship`.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import reported
from benchmarks.material import parser_with_material
from benchmarks.rig import write_audio
from benchmarks.rule_search import ranked_rules
from benchmarks.scoring import Benchmark, Scores, own_scores, segments_of
from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import Rule
from earmark_training.models.rules import LIVE_DELAY_S, live_delay
from earmark_training.models.saving import TrainedModel, save_bundle

# A lone word is short, and scores lower than a sentence. A pause of over a second ends a turn.
WORD_S, WORD_SCORE, TURN_GAP_S = 0.3, 0.6, 1.0
# A pause for breath must not split a turn.
BREATH_S = 0.7
NOISE_FILES, NOISE_S = 10, 10
# Dial and busy tones: their pitches, and the seconds on and off.
LINE_TONES = (((425,), 1, 0), ((350, 440), 1, 0), ((425,), 1, 4), ((480, 620), 0.5, 0.5))


def eventless_sounds() -> Iterator[Floats]:
    """Noise of three colours, dither and telephone tones. Short files bring many first seconds."""
    rng, times = np.random.default_rng(1), np.arange(NOISE_S * SAMPLE_RATE) / SAMPLE_RATE
    for slope in (0, 0.5, 1) * NOISE_FILES:
        white = np.fft.rfft(rng.standard_normal(len(times)))
        noise = np.fft.irfft(white / (NOISE_S * 2 + np.arange(len(white))) ** slope)
        yield (0.05 * noise / noise.std()).astype(np.float32)
    for level in (3e-5, 1e-4, 1e-4) * NOISE_FILES:
        yield rng.normal(0, level, len(times)).astype(np.float32)
    for pitches_hz, on_s, off_s in LINE_TONES:
        tone = np.sin(2 * np.pi * np.outer(pitches_hz, times)).sum(axis=0)
        line = 0.1 * tone * (times % (on_s + off_s) < on_s) + rng.normal(0, 3e-4, len(times))
        yield line.astype(np.float32)


def eventless_scores(bundle: Path) -> dict[str, Scores]:
    with tempfile.TemporaryDirectory() as work:
        sounds = enumerate(eventless_sounds())
        return own_scores(bundle, [write_audio(Path(work, f"{i}.wav"), x) for i, x in sounds])


def keeps_words_and_turns(rule: Rule) -> bool:
    short = max(rule.min_duration, rule.smoothing) <= WORD_S
    return short and rule.threshold <= WORD_SCORE and BREATH_S <= rule.min_gap <= TURN_GAP_S


def is_fit_to_ship(rule: Rule, label: str, eventless: Scores, *, first_model: bool) -> bool:
    """Whatever its score, a rule must serve users in what the benchmark does not hold."""
    if first_model and live_delay(rule) > LIVE_DELAY_S:
        return False
    if first_model and label == "speech" and not keeps_words_and_turns(rule):
        return False
    return not any(segments_of(scores[label], label, rule) for scores in eventless.values())


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("bundles", type=Path, nargs="+", help="with the best model first")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    benchmark, bundles = Benchmark(args.material), [load_bundle(path) for path in args.bundles]
    scores: dict[str, Scores] = {}
    eventless: dict[str, Scores] = {}
    for folder in args.bundles:
        scores |= own_scores(folder, benchmark.files)
        eventless |= eventless_scores(folder)
    untuned = [TrainedModel.load(b, entry) for b in bundles for entry in b.manifest.models]
    first = untuned[0].entry.name
    eventless[first] |= own_scores(args.bundles[0], reported.eventless_files(args.material))[first]
    models: list[TrainedModel] = []
    for model in untuned:
        entry, rules = model.entry, {}
        for label in entry.rules:
            rules[label] = next(
                rule
                for rule in ranked_rules(benchmark, scores[entry.name], label)
                if is_fit_to_ship(rule, label, eventless[entry.name], first_model=not models)
            )
            print(entry.name, label, rules[label])
        training = {**entry.training, "rules_chosen_on": "the benchmark and the reported inputs"}
        tuned = entry.model_copy(update={"rules": rules, "training": training})
        models.append(replace(model, entry=tuned))
    save_bundle(args.output, bundles[0].manifest.labels, models)


if __name__ == "__main__":
    main()
