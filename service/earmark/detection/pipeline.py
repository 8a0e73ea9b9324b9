"""The one streaming pipeline: samples, to features, to each model's scores, to events."""

from collections.abc import Sequence

import numpy as np

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from earmark.detection.bundle import ModelEntry
from earmark.detection.graph import Graph
from earmark.detection.live_graph import LiveGraph, LiveScorer, score_together
from earmark.detection.plan import ModelPlan
from earmark.detection.segments import Segmenter
from earmark.detection.silence import LevelMeter, silence_scores
from earmark.detection.sounds import SoundCollector, sound_columns
from earmark.detection.stopwatch import Stopwatch
from earmark.detection.vectors import VectorCollector
from earmark.features.stream import STREAMS
from earmark.features.windowed import Windowed
from earmark.results import Opened, Segment

# Long enough that the overlap between batches costs little. Summaries are wider, and stay in the
# processor's cache only in shorter batches.
FILE_BATCH_STEPS, _MOST_SUMMARY_STEPS = 1600, 480


class WindowScorer:
    """Gives an ordinary graph its context again with every batch. `embeds` is as for live audio."""

    def __init__(
        self, graph: Graph, entry: ModelEntry, stopwatch: Stopwatch, *, batch: int, embeds: bool
    ) -> None:
        self._stopwatch = stopwatch
        self._window = Windowed(
            graph.run_with_embedding if embeds else graph.run,
            before=entry.steps_back,
            after=entry.steps_ahead,
            batch=batch if entry.steps_back else 1,
        )
        self._ready: Floats | None = None

    def add(self, features: Floats | None, *, last: bool) -> None:
        with self._stopwatch.timing("inference"):
            self._ready = self._window.push(features, last=last)

    def take(self) -> Floats | None:
        return self._ready


class ModelRun:
    """One model's progress through one recording.

    `sound_graph` is needed if the plan has named sounds, or if `sounds` collects them all.
    """

    def __init__(
        self,
        plan: ModelPlan,
        graph: Graph | LiveGraph,
        *,
        start_s: float,
        batch_steps: int,
        keep_scores: bool,
        sound_graph: Graph | None = None,
        sounds: SoundCollector | None = None,
        vectors: VectorCollector | None = None,
    ) -> None:
        entry = plan.entry
        self.plan = plan
        self.stopwatch = Stopwatch()
        self.scores = [np.zeros((0, len(plan.columns)), np.float32)]
        self.meter = LevelMeter() if plan.columns != entry.labels + plan.sounds else None
        self._keep_scores, self._sounds, self._vectors = keep_scores, sounds, vectors
        self._sound_columns = sound_columns(entry, plan.sounds)
        self._sound_window = (
            Windowed(sound_graph.run, before=entry.sounds.steps_back, after=0, batch=1)
            if sound_graph and entry.sounds
            else None
        )
        embeds = bool(sound_graph or vectors)
        self.scorer = (
            LiveScorer(graph, batch=batch_steps, embeds=embeds)
            if isinstance(graph, LiveGraph)
            else WindowScorer(graph, entry, self.stopwatch, batch=batch_steps, embeds=embeds)
        )
        self._segmenters = {
            plan.columns.index(label): Segmenter(
                label, rule, shape=plan.shapes[label], start_s=start_s
            )
            for label, rule in plan.rules.items()
        }

    def events(self, duration_s: float | None) -> list[Opened | Segment]:
        """The last call gives the audio's duration."""
        output = self.scorer.take()
        scores = self._columns(output) if output is not None and len(output) else None
        return self.segment(scores, duration_s)

    def take_scores(self) -> list[Floats]:
        """Those that it has kept since the last call."""
        taken, self.scores = self.scores[1:], self.scores[:1]
        return taken

    def _columns(self, output: Floats) -> Floats:
        """The plan's, from the model's scores and the embedding that may follow them."""
        labels = len(self.plan.entry.labels)
        if output.shape[1] == labels and not self.meter:
            return output
        columns, embedding = [output[:, :labels]], output[:, labels:]
        if self._vectors:
            self._vectors.push(embedding)
        if self._sound_window:
            with self.stopwatch.timing("inference"):
                named = self._sound_window.push(embedding)
            assert named is not None  # it looks no step ahead
            columns.append(named[:, self._sound_columns])
            if self._sounds:
                with self.stopwatch.timing("segmentation"):
                    self._sounds.push(named)
        if self.meter:
            columns.append(silence_scores(self.meter.take(len(output))))
        return np.column_stack(columns)

    def segment(self, scores: Floats | None, duration_s: float | None) -> list[Opened | Segment]:
        if scores is None:
            if duration_s is None:
                return []
            scores = self.scores[0]
        if self._keep_scores:
            self.scores.append(scores)
        with self.stopwatch.timing("segmentation"):
            return [
                event
                for column, segmenter in self._segmenters.items()
                for event in segmenter.push(scores[:, column], duration_s=duration_s)
            ]


class Pipeline:
    """Computes the features once, however many models read them."""

    def __init__(self, runs: Sequence[ModelRun], *, batch_steps: int) -> None:
        self.runs = runs
        self.stopwatch = Stopwatch()
        self.samples = 0
        entries = [run.plan.entry for run in runs]
        self.features = {
            version: STREAMS[version](
                {entry.features for entry in entries if entry.features_version == version},
                batch_steps=min(batch_steps, _MOST_SUMMARY_STEPS),
            )
            for version in {entry.features_version for entry in entries}
        }

    @property
    def duration_s(self) -> float:
        return self.samples / SAMPLE_RATE

    def push(self, samples: Floats, *, last: bool = False) -> list[list[Opened | Segment]]:
        """Each model's new events."""
        return push_together([(self, samples, last)])[0]


def push_together(
    pushes: Sequence[tuple[Pipeline, Floats, bool]],
) -> list[list[list[Opened | Segment]]]:
    """As `Pipeline.push` for each pipeline, its samples and whether they are the last.

    They share the work on features, which is timed on the first, and the runs of live graphs.
    """
    for version, kind in STREAMS.items():
        if not (own := [push for push in pushes if version in push[0].features]):
            continue
        with own[0][0].stopwatch.timing("features"):
            found = kind.push_together([(p.features[version], x, last) for p, x, last in own])
        for (pipeline, _, last), features in zip(own, found, strict=True):
            for run in pipeline.runs:
                if run.plan.entry.features_version == version:
                    run.scorer.add(features[run.plan.entry.features], last=last)
    for pipeline, samples, last in pushes:
        pipeline.samples += len(samples)
        for run in pipeline.runs:
            if run.meter:
                run.meter.push(samples, last=last)
    scorers = (run.scorer for pipeline, _, _ in pushes for run in pipeline.runs)
    score_together(scorer for scorer in scorers if isinstance(scorer, LiveScorer))
    return [
        [run.events(pipeline.duration_s if last else None) for run in pipeline.runs]
        for pipeline, _, last in pushes
    ]
