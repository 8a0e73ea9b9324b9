"""Scoring the parts of a long recording, so that joined they give the segments of the whole."""

import hashlib
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import BinaryIO

import av
import numpy as np

from earmark.arrays import Floats
from earmark.audio.container import open_container
from earmark.audio.file_source import FileSource
from earmark.audio.track_choice import choose_track, default_track, other_tracks
from earmark.clock import STEP_SAMPLES, STEP_SECONDS, steps_reaching
from earmark.detection.analyser import Analyser, report
from earmark.detection.bundle import ModelEntry
from earmark.detection.parts import Part, ScoredPart, divide
from earmark.detection.peaks import PeakCollector
from earmark.detection.plan import plan_models
from earmark.features.summary import REACH_STEPS
from earmark.options import Options
from earmark.progress import Report
from earmark.results import Analysis, Notice, Segment

# The features forget a peak at 2 dB a second, so this is more than any recording's range.
_RUN_UP_STEPS = steps_reaching(120)
_SEAM_STEPS = steps_reaching(60)
# These decode to the same bits after a seek. AAC and AC-3 add noise that depends on all before.
_REPEATABLE = ("pcm_", "alac", "flac", "mp2", "mp3", "opus", "vorbis")


def plan_parts(file: BinaryIO, options: Options, *, max_duration_s: float, most: int) -> list[Part]:
    """One part, unless the file is long and can be entered exactly at any sample."""
    with open_container(file) as container:
        track = options.track
        number = track if isinstance(track, int) else default_track(container, file)
        numbers = [number, *(other_tracks(container, number) if track == "all" else [])]
        alike = all(_decodes_alike(choose_track(container, number)) for number in numbers)
        claimed_s = (container.duration or 0) / av.time_base
    duration_s = min(claimed_s, options.end or math.inf)
    divisible = alike and not options.start and duration_s <= max_duration_s
    return divide(duration_s, most=most if divisible else 1)


def _decodes_alike(stream: av.AudioStream) -> bool:
    """Whether a seek reaches an exact sample, and the same bits follow."""
    decoder = stream.codec_context
    exact = 0 < (stream.time_base or 0) * decoder.sample_rate <= 1
    return exact and decoder.codec.canonical_name.startswith(_REPEATABLE)


def score_part(
    analyser: Analyser,
    file: BinaryIO,
    part: Part,
    *,
    name: str,
    options: Options,
    max_duration_s: float,
    on_progress: Report,
) -> ScoredPart:
    entries = [plan.entry for plan in plan_models(analyser.bundle.manifest, options)]
    begin = max(0, part.first - _RUN_UP_STEPS - max(map(_steps_back, entries)))
    end_s = options.end
    if part.end is not None:
        ahead = REACH_STEPS + max(entry.steps_ahead for entry in entries) + 1
        end_s = min((part.end + ahead) * STEP_SECONDS, end_s or math.inf)
    wider = options.changed(start=begin * STEP_SECONDS, end=end_s, scores=True)
    pipeline, peaks = analyser.pipeline(wider), PeakCollector()
    source: FileSource = FileSource(
        file,
        wider,
        to_the_bit=True,
        max_duration_s=max_duration_s,
        on_progress=lambda: on_progress(*source.progress()),
    )
    seams, samples = [(part.first, hashlib.sha256()), (part.end or 0, hashlib.sha256())], 0
    for block, last in pipeline.stopwatch.decoding(source.blocks()):
        position = begin * STEP_SAMPLES + pipeline.samples
        for step, seam in seams:
            seam.update(_within(block, position, step - _SEAM_STEPS, step).tobytes())
        samples += len(own := _within(block, position, part.first, part.end))
        if options.peaks:
            peaks.push(own)
        pipeline.push(block, last=last)
    steps = slice(part.first - begin, part.end and part.end - begin)
    return ScoredPart(
        audio=source.info(name),
        samples=samples,
        scores=[np.concatenate(run.scores)[steps] for run in pipeline.runs],
        stopwatches=pipeline.stopwatches,
        peaks=peaks,
        warnings=source.notices(),
        seams=(seams[0][1].digest(), seams[1][1].digest()),
    )


def _steps_back(entry: ModelEntry) -> int:
    return entry.steps_back + (entry.sounds.steps_back if entry.sounds else 0)


def _within(block: Floats, position: int, first: int, end: int | None) -> Floats:
    """What a block that begins at sample `position` holds of the steps `[first, end)`."""
    stop = None if end is None else max(0, end * STEP_SAMPLES - position)
    return block[max(0, first * STEP_SAMPLES - position) : stop]


def join_parts(
    analyser: Analyser, parts: Sequence[ScoredPart], options: Options, *, total_s: float
) -> Analysis | None:
    """None if two neighbours did not decode the same sound where they overlap, as after damage."""
    if any(earlier.seams[1] != later.seams[0] for earlier, later in pairwise(parts)):
        return None
    pipeline, peaks = analyser.pipeline(options), PeakCollector()
    warnings: dict[str, Notice] = {}
    segments: list[list[Segment]] = [[] for _ in pipeline.runs]
    for part in parts:
        pipeline.samples += part.samples
        peaks.extend(part.peaks)
        warnings |= {n.code: n for n in part.warnings if n.code not in warnings}
        for stopwatch, spent in zip(pipeline.stopwatches, part.stopwatches, strict=True):
            stopwatch.add(spent)
        duration_s = pipeline.duration_s if part is parts[-1] else None
        for found, run, scores in zip(segments, pipeline.runs, part.scores, strict=True):
            found += [e for e in run.segment(scores, duration_s) if isinstance(e, Segment)]
    duration = round(pipeline.duration_s, 3)
    return report(
        pipeline,
        segments,
        options,
        audio=parts[0].audio.model_copy(update={"duration": duration}),
        warnings=list(warnings.values()),
        peaks=peaks if options.peaks else None,
        bundle=analyser.bundle,
        total_s=total_s,
    ).listed()
