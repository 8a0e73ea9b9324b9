"""A loaded bundle that analyses whole recordings."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from typing import BinaryIO

import numpy as np

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.audio.source import Source
from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import Bundle, ModelEntry
from earmark.detection.findings import FINGERPRINT, LEVELS, PEAKS, Findings, scores_name
from earmark.detection.graph import Graph, load_graph, load_sound_graph
from earmark.detection.live_graph import LiveGraph, load_live_graph
from earmark.detection.peaks import PeakCollector
from earmark.detection.pipeline import FILE_BATCH_STEPS, ModelRun, Pipeline
from earmark.detection.plan import ModelPlan, plan_models
from earmark.detection.segments import in_order, thousandths, totals_of
from earmark.detection.shaper import segments_among
from earmark.detection.silence import LevelMeter
from earmark.detection.sounds import FoundSounds, SoundCollector
from earmark.detection.spool import Series, Spool, SpooledArray
from earmark.detection.vectors import Projection, VectorCollector
from earmark.options import Options
from earmark.results import Analysis, ModelResult, ModelTiming, Segment, Timing


class Analyser:
    """Loads each graph when it is first asked for. Safe to share between threads."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._graphs: dict[str, Graph] = {}
        self._live_graphs: dict[str, LiveGraph] = {}
        self._sound_graphs: dict[str, Graph] = {}
        self._loading = threading.RLock()

    def prove(self) -> None:
        """Load and try every graph now."""
        for entry in self.bundle.manifest.models:
            self._live_graph(entry)
            if entry.sounds:
                self._sound_graph(entry)

    def _graph(self, entry: ModelEntry) -> Graph:
        with self._loading:
            if entry.name not in self._graphs:
                self._graphs[entry.name] = load_graph(self.bundle, entry)
            return self._graphs[entry.name]

    def _sound_graph(self, entry: ModelEntry) -> Graph:
        with self._loading:
            if entry.name not in self._sound_graphs:
                graph = load_sound_graph(self.bundle, entry, self._graph(entry))
                self._sound_graphs[entry.name] = graph
            return self._sound_graphs[entry.name]

    def _live_graph(self, entry: ModelEntry) -> LiveGraph | Graph:
        """The ordinary graph, for a model that has no other."""
        with self._loading:
            if entry.live and entry.name not in self._live_graphs:
                graph = load_live_graph(self.bundle, entry, self._graph(entry))
                self._live_graphs[entry.name] = graph
            return self._live_graphs.get(entry.name) or self._graph(entry)

    @cached_property
    def projection(self) -> Projection | None:
        """None for a bundle without a net."""
        return Projection.of(self.bundle.background) if self.bundle.background else None

    def pipeline(
        self,
        options: Options,
        *,
        batch_steps: int = FILE_BATCH_STEPS,
        live: bool = False,
        vectors: VectorCollector | None = None,
        sounds: SoundCollector | None = None,
    ) -> Pipeline:
        """For `vectors` or `sounds` the net runs too, with no labels if it was not asked for."""
        plans, net = plan_models(self.bundle.manifest, options), self.bundle.manifest.net
        if (vectors or sounds) and net and all(plan.entry is not net for plan in plans):
            plans.append(ModelPlan(net, {}, {}))
        runs = [
            ModelRun(
                plan,
                self._live_graph(plan.entry) if live else self._graph(plan.entry),
                start_s=options.start,
                batch_steps=batch_steps,
                keep_scores=options.scores,
                sound_graph=(
                    self._sound_graph(plan.entry)
                    if plan.sounds or (sounds and plan.entry is net)
                    else None
                ),
                sounds=sounds if plan.entry is net else None,
                vectors=vectors if plan.entry is net else None,
            )
            for plan in plans
        ]
        return Pipeline(runs, batch_steps=batch_steps)

    def analyse_file(
        self,
        file: BinaryIO,
        *,
        name: str,
        options: Options,
        max_duration_s: float = math.inf,
        on_progress: Callable[[], None] = lambda: None,
    ) -> Analysis:
        recording = FileSource(
            file, options, max_duration_s=max_duration_s, on_progress=on_progress
        )
        return self.analyse(recording, name=name, options=options)

    def analyse(self, source: Source, *, name: str, options: Options) -> Analysis:
        return self.find(source, name=name, options=options).listed()

    def find(
        self,
        source: Source,
        *,
        name: str,
        options: Options,
        keep: bool = False,
        spool: Spool | None = None,
    ) -> Findings:
        """With `keep`, it has all the arrays and named sounds that the archive holds.

        The arrays lie in `spool`, or else in memory.
        """
        options = options.changed(scores=True, peaks=True) if keep else options
        spool, net = spool or Spool(on_disk=False), self.bundle.manifest.net
        vectors = sounds = None
        if keep and self.projection:
            vectors = VectorCollector(self.projection, spool, start_s=options.start)
        if keep and net and net.sound_rules:
            sounds = SoundCollector(net, start_s=options.start)
        pipeline = self.pipeline(options, vectors=vectors, sounds=sounds)
        started = time.perf_counter()
        segments: list[list[Segment]] = [[] for _ in pipeline.runs]
        collector = _ArrayCollector(pipeline, options, spool, keep=keep)
        with closing(source.blocks()) as blocks:  # an error here ends the decoder's thread too
            for block, last in pipeline.stopwatch.decoding(blocks):
                for own, events in zip(segments, pipeline.push(block, last=last), strict=True):
                    own.extend(segments_among(events))
                collector.push(block, last=last)
        pipeline.stopwatch.seconds["decode"] += source.overlap_s
        runs = zip(pipeline.runs, segments, strict=True)
        analysis = Analysis(
            audio=source.info(name),
            results=[_result(run, found, pipeline) for run, found in runs if run.plan.rules],
            timing=Timing(
                decode_ms=pipeline.stopwatch.ms("decode"),
                features_ms=pipeline.stopwatch.ms("features"),
                total_ms=round(1000 * (time.perf_counter() - started), 3),
            ),
            warnings=source.notices(),
            bundle=self.bundle.id,
        )
        return Findings(
            analysis,
            {**collector.finish(), **(vectors.finish() if vectors else {})},
            sounds.finish(pipeline.duration_s) if sounds else FoundSounds(),
        )


class _ArrayCollector:
    """Takes the peaks, scores, fingerprint and levels out of a pipeline as they are computed."""

    def __init__(self, pipeline: Pipeline, options: Options, spool: Spool, *, keep: bool) -> None:
        self._start_s, self._keep = options.start, keep
        self._peaks = PeakCollector() if options.peaks else None
        self._runs = pipeline.runs if options.scores else ()
        self._meter = LevelMeter()
        self._features = next(iter(pipeline.features.values()))
        self._features.fingerprint = [] if keep else None
        self._arrays: dict[str, SpooledArray] = defaultdict(
            lambda: SpooledArray(spool, options.start, STEP_SECONDS)
        )
        for run in self._runs:
            self._add_scores(run, run.scores)  # so that even no sound has an array of its width

    def push(self, samples: Floats, *, last: bool) -> None:
        """After the pipeline has had them."""
        if self._peaks:
            self._peaks.push(samples)
        for run in self._runs:
            self._add_scores(run, run.take_scores())
        if self._keep:
            self._meter.push(samples, last=last)
        if self._features.fingerprint:
            self._arrays[FINGERPRINT].extend(np.concatenate(self._features.fingerprint))
            self._features.fingerprint.clear()
        if FINGERPRINT in self._arrays:
            self._arrays[LEVELS].extend(self._meter.take()[:, None])

    def _add_scores(self, run: ModelRun, scores: Sequence[Floats]) -> None:
        if scores and (columns := [run.plan.columns.index(label) for label in run.plan.rules]):
            values = thousandths(np.concatenate(scores)[:, columns]).astype(np.uint16)
            self._arrays[scores_name(run.plan.entry.name)].extend(values)

    def finish(self) -> dict[str, Series]:
        peaks = {PEAKS: self._peaks.finish(self._start_s)} if self._peaks else {}
        return {**peaks, **self._arrays}


def _result(run: ModelRun, segments: list[Segment], pipeline: Pipeline) -> ModelResult:
    entry, labels = run.plan.entry, run.plan.rules
    cost_s = pipeline.stopwatch.seconds["features"] + sum(run.stopwatch.seconds.values())
    return ModelResult(
        model=entry.name,
        segments=in_order(segments),
        totals=totals_of(segments, labels),
        timing=ModelTiming(
            inference_ms=run.stopwatch.ms("inference"),
            segmentation_ms=run.stopwatch.ms("segmentation"),
            times_real_time=round(pipeline.duration_s / cost_s, 1),
        ),
    )
