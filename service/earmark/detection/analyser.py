"""A loaded bundle that analyses whole recordings."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import BinaryIO

import numpy as np

from earmark.arrays import TimedArray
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
from earmark.detection.silence import LevelMeter
from earmark.detection.sounds import FoundSounds, SoundCollector
from earmark.detection.vectors import Projection, VectorCollector
from earmark.options import Options
from earmark.results import (
    Analysis,
    AudioInfo,
    ModelResult,
    ModelTiming,
    Notice,
    Segment,
    Timing,
)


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

    def find(self, source: Source, *, name: str, options: Options, keep: bool = False) -> Findings:
        """With `keep`, it has all the arrays and named sounds that the archive holds."""
        options = options.changed(scores=True, peaks=True) if keep else options
        vectors = VectorCollector(self.projection) if keep and self.projection else None
        net, sounds = self.bundle.manifest.net, None
        if keep and net and net.sound_rules:
            sounds = SoundCollector(net, start_s=options.start)
        pipeline = self.pipeline(options, vectors=vectors, sounds=sounds)
        features = next(iter(pipeline.features.values()))
        features.fingerprint = [] if keep else None
        started = time.perf_counter()
        segments: list[list[Segment]] = [[] for _ in pipeline.runs]
        peaks = PeakCollector() if options.peaks else None
        meter = LevelMeter()
        for block, last in pipeline.stopwatch.decoding(source.blocks()):
            if peaks:
                peaks.push(block)
            if keep:
                meter.push(block, last=last)
            for own, events in zip(segments, pipeline.push(block, last=last), strict=True):
                own.extend(event for event in events if isinstance(event, Segment))
        found = report(
            pipeline,
            segments,
            options,
            audio=source.info(name),
            warnings=source.notices(),
            peaks=peaks,
            bundle=self.bundle,
            total_s=time.perf_counter() - started,
        )
        named = sounds.finish(pipeline.duration_s) if sounds else FoundSounds()
        if not features.fingerprint:
            return Findings(found.analysis, found.arrays, named)
        fingerprint = TimedArray(options.start, STEP_SECONDS, np.concatenate(features.fingerprint))
        levels = TimedArray(options.start, STEP_SECONDS, meter.take()[:, None])
        kept = {FINGERPRINT: fingerprint, LEVELS: levels}
        kept |= vectors.finish(options.start) if vectors else {}
        return Findings(found.analysis, {**found.arrays, **kept}, named)


def report(
    pipeline: Pipeline,
    segments: Sequence[list[Segment]],
    options: Options,
    *,
    audio: AudioInfo,
    warnings: list[Notice],
    peaks: PeakCollector | None,
    bundle: Bundle,
    total_s: float,
) -> Findings:
    """`segments` holds those of each of the pipeline's runs."""
    arrays = {PEAKS: peaks.finish(options.start)} if peaks else {}
    asked = [own for own in zip(pipeline.runs, segments, strict=True) if own[0].plan.rules]
    for run, _ in asked if options.scores else ():
        entry = run.plan.entry
        columns = [run.plan.columns.index(label) for label in run.plan.rules]
        values = thousandths(np.concatenate(run.scores)[:, columns]).astype(np.uint16)
        arrays[scores_name(entry.name)] = TimedArray(options.start, STEP_SECONDS, values)
    analysis = Analysis(
        audio=audio,
        results=[_result(run, found, pipeline) for run, found in asked],
        timing=Timing(
            decode_ms=pipeline.stopwatch.ms("decode"),
            features_ms=pipeline.stopwatch.ms("features"),
            total_ms=round(1000 * total_s, 3),
        ),
        warnings=warnings,
        bundle=bundle.id,
    )
    return Findings(analysis, arrays)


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
