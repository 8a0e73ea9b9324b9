"""Runs a bundle over a corpus, exactly as the service would."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from earmark.audio.file_source import read_samples
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import Bundle
from earmark.detection.plan import plan_models
from earmark.detection.usage import usage_of
from earmark.errors import EarmarkError
from earmark.options import Options
from earmark.sources.files import open_file
from earmark_training.corpus import Clip, labels_of
from earmark_training.corpus.chunking import timed_spans
from earmark_training.errors import CorpusError
from earmark_training.evaluation.measures import Tally
from earmark_training.jobs.progress import counted, say


@dataclass
class Evaluation:
    recordings: int
    audio_s: float = 0.0
    tallies: dict[str, dict[str, Tally]] = field(default_factory=dict)  # by model, then label
    seconds: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))

    def model_seconds(self, model: str) -> float:
        return self.seconds["inference", model] + self.seconds["segmentation", model]


def shared_labels(bundle: Bundle, clips: Sequence[Clip], options: Options) -> list[str]:
    """Those that the options name, or else those that corpus and bundle share.

    A corpus says nothing of a label that it never uses, unless the user vouches for it.
    """
    plans = plan_models(bundle.manifest, options)
    known = list(dict.fromkeys(label for plan in plans for label in plan.rules))
    named = [label for plan in plans for label in plan.entry.sound_rules]
    labels = known if options.label else [x for x in labels_of(clips) if x in known + named]
    if not labels:
        raise CorpusError(
            f"The corpus labels {', '.join(labels_of(clips)) or 'nothing'}, and the bundle detects "
            f"{', '.join(known)}. Choose a --bundle that shares a label, or name with --label "
            "one that these recordings do not hold."
        )
    return labels


def evaluate_bundle(bundle: Bundle, clips: Sequence[Clip], options: Options) -> Evaluation:
    labels = shared_labels(bundle, clips, options)
    known = [*bundle.manifest.labels, *bundle.manifest.sounds]
    if unknown := [label for label in labels_of(clips) if label not in known]:
        say(f"The bundle has no detector for {', '.join(unknown)}.")
    options = options.model_copy(update={"label": labels, "scores": True})
    plan_models(bundle.manifest, options)
    analyser, evaluation = Analyser(bundle), Evaluation(len(clips))
    for clip in counted(clips, total=len(clips), task="Evaluating"):
        try:
            with open_file(clip.path) as file:
                analysis = analyser.analyse_file(file, name=clip.path.name, options=options)
        except EarmarkError as error:
            raise CorpusError(f"{clip.path}: {error}") from error
        spans = timed_spans(clip, analysis.audio.duration, partial(read_samples, clip.path))
        evaluation.audio_s += analysis.audio.duration
        for measure, seconds in usage_of(analysis).items():
            evaluation.seconds[measure] += seconds
        for result in analysis.results:
            assert result.scores
            tallies = evaluation.tallies.setdefault(result.model, {})
            for label, scores in result.scores.values.items():
                own = [span for span in spans if span.label == label]
                segments = [segment for segment in result.segments if segment.label == label]
                tallies.setdefault(label, Tally()).add(clip.path, label, own, segments, scores)
    return evaluation
