"""A stored recording as an analysis again, under its own rules or others."""

from collections.abc import Sequence

import numpy as np

from earmark.archive.corrections import corrected
from earmark.archive.records import Stored
from earmark.archive.schemas import StoredAnalysis
from earmark.clock import STEP_SECONDS
from earmark.detection.plan import find_name, overridden, shapes_of
from earmark.detection.segments import find_segments, in_order, totals_of
from earmark.detection.shaper import AS_FOUND, shaped
from earmark.options import Options
from earmark.results import Scores, Segment
from earmark.store.encoding import unpack_peaks, unpack_scores


def check_labels(options: Options, known: Sequence[str]) -> None:
    numbers = (
        options.threshold,
        options.min_duration,
        options.min_gap,
        options.pad,
        options.max_segment,
    )
    for name in [*options.label, *(n.label for own in numbers for n in own if n.label)]:
        find_name("label", name, known)


def analysis_of(stored: Stored, options: Options, *, corrections: bool = True) -> StoredAnalysis:
    """Other rules never touch a label that a person has changed. Padding and splitting do."""
    document, analysis = stored.document, stored.document.analysis
    applied = stored.corrections if corrections else None
    result, audio = corrected(analysis, applied), analysis.audio
    for name in options.model:
        find_name("model", name, [result.model])
    known = list(result.totals)
    wanted = {find_name("label", name, known) for name in options.label}
    labels = [label for label in known if label in (wanted or known)]
    rules, shapes = overridden(document.rules, options, labels=known), shapes_of(known, options)
    scores = unpack_scores(stored.scores, document)
    clock = {"start_s": audio.start, "duration_s": audio.duration}

    def segments_of(label: str) -> list[Segment]:
        shown = [s for s in result.segments if s.label == label]
        if label in rules and not (applied and label in applied.edited):
            own = [s for s in analysis.segments if s.label == label]
            if rules[label] != document.rules[label] or (
                shapes[label] != AS_FOUND and shown == own
            ):
                return find_segments(
                    scores[label], label, rules[label], shape=shapes[label], **clock
                )
        return shaped(shown, shapes[label], **clock)

    segments = in_order(segment for label in labels for segment in segments_of(label))
    update: dict[str, object] = {"segments": segments, "totals": totals_of(segments, labels)}
    if options.scores:
        values = {x: scores[x].astype(np.float64).round(3).tolist() for x in labels if x in scores}
        update["scores"] = Scores(start=audio.start, hop=STEP_SECONDS, values=values)
    fields = dict(analysis) | {
        "audio": audio.model_copy(update={"name": stored.recording.name}),
        "results": [result.model_copy(update=update)],
        "peaks": unpack_peaks(stored.peaks, document) if options.peaks else None,
    }
    thresholds = {label: rule.threshold for label, rule in document.rules.items()}
    return StoredAnalysis(**fields, recording=stored.recording, thresholds=thresholds)
