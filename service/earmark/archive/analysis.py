"""A stored recording as an analysis again, under its own rules or others."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from earmark.archive.changes import silence_level
from earmark.archive.corrections.document import clipped, corrected, extent_of
from earmark.archive.edges import silence_rule
from earmark.archive.records import Stored
from earmark.archive.schemas import StoredAnalysis
from earmark.arrays import TimedArray
from earmark.detection.bundle import shipped_sounds
from earmark.detection.findings import LEVELS, PEAKS, Findings, scores_name
from earmark.detection.plan import find_labels, find_name, overridden, shapes_of, with_extras
from earmark.detection.segments import Rule, find_segments, in_order, rounded_scores, totals_of
from earmark.detection.shaper import AS_FOUND, SCORE_SCALE, shaped
from earmark.detection.silence import silence_scores
from earmark.errors import InvalidOptionError
from earmark.intervals import Interval, bridged, during
from earmark.options import SILENCE, Options
from earmark.results import Segment


def analysis_of(
    stored: Stored,
    options: Options,
    read: Callable[[str, Interval], TimedArray],
    *,
    corrections: bool = True,
) -> StoredAnalysis:
    """Other rules never touch a label that a person has changed. Padding and splitting do.

    `read` gives a range of one of the recording's arrays.
    """
    document, analysis = stored.document, stored.document.analysis
    applied = stored.corrections if corrections else None
    named, vouched = document.sound_rules, stored.corrections.seen if stored.corrections else {}
    result, audio = (
        corrected(document, applied, named if options.label else vouched),
        analysis.audio,
    )
    for model in options.model:
        find_name("model", model, [result.model])
    known = with_extras(result.totals, named)
    wanted = _wanted(stored, options.label, known)
    labels = [label for label in known if label in (wanted or result.totals)]
    own_rules, by_level = document.rules, SILENCE in wanted.difference(result.totals)
    if by_level:
        own_rules = own_rules | {SILENCE: silence_rule(silence_level(stored.row.settings))}
    every_rule = named | own_rules
    rules = overridden({x: every_rule[x] for x in labels if x in every_rule}, options, labels=known)
    shapes = shapes_of(known, options)
    name, extent = scores_name(result.model), extent_of(audio)
    whole_scores = cache(lambda: read(name, (0, math.inf)).values.T / np.float32(SCORE_SCALE))
    clock = {"start_s": audio.start, "duration_s": audio.duration}

    def segments_of(label: str) -> list[Segment]:
        if by_level and label == SILENCE:
            scores = silence_scores(read(LEVELS, (0, math.inf)).values[:, 0])
            return find_segments(scores, label, rules[label], shape=shapes[label], **clock)
        shown = [s for s in result.segments if s.label == label]
        if label in named:
            if label not in vouched:
                shown = _without_scores(shown, label, named[label], rules[label])
        elif label in rules and not (applied and label in applied.edited):
            own = [s for s in analysis.segments if s.label == label]
            if rules[label] != document.rules[label] or (
                shapes[label] != AS_FOUND and shown == own
            ):
                scores = whole_scores()[list(document.rules).index(label)]
                return find_segments(scores, label, rules[label], shape=shapes[label], **clock)
        return shaped(shown, shapes[label], **clock)

    if not (span := during(extent, (options.start, options.end or math.inf))):
        raise InvalidOptionError(
            f"The recording lies outside that range. Choose from {extent[0]:g} to {extent[1]:g} s."
        )
    segments = in_order(segment for label in labels for segment in segments_of(label))
    if span != extent:
        segments = clipped(segments, span)
        audio = audio.model_copy(update={"start": span[0], "duration": round(span[1] - span[0], 3)})
    # An array may reach a little past the rounded end.
    rows = span[0], span[1] if span[1] < extent[1] else math.inf
    asked = [name] * options.scores + [PEAKS] * options.peaks
    listed = Findings(analysis, {x: read(x, rows) for x in asked}).listed()
    if scores := listed.results[0].scores:
        values = {label: own for label, own in scores.values.items() if label in labels}
        if by_level:
            levels = silence_scores(read(LEVELS, rows).values[:, 0])
            values[SILENCE] = rounded_scores(levels).tolist()
        scores = scores.model_copy(update={"values": values})
    update = {"segments": segments, "totals": totals_of(segments, labels), "scores": scores}
    fields = dict(listed) | {
        "audio": audio.model_copy(update={"name": stored.recording.name}),
        "results": [result.model_copy(update=update)],
    }
    thresholds = {label: rule.threshold for label, rule in own_rules.items()}
    sustains = {x: rule.sustain for x, rule in own_rules.items() if rule.sustain is not None}
    return StoredAnalysis(
        **fields,
        recording=stored.recording,
        thresholds=thresholds,
        sustains=sustains,
        etag=stored.row.revision,
        sounds=list(named),
    )


def _wanted(stored: Stored, names: Sequence[str], known: Sequence[str]) -> set[str]:
    """A label that an older analysis did not listen for must not pass for absent."""
    heard = [x for x in known if x != SILENCE or x in stored.recording.totals]
    typed = {name.strip().casefold() for name in names}.difference(map(str.casefold, heard))
    if missed := sorted(typed.intersection([SILENCE, *shipped_sounds()])):
        raise InvalidOptionError(
            f"This recording was not analysed for {missed[0]}. Index it again, with a bundle that "
            "has that label."
        )
    return set(find_labels(names, heard))


def _without_scores(segments: list[Segment], label: str, own: Rule, rule: Rule) -> list[Segment]:
    """A named sound under another rule, which can only join and drop what was stored."""
    if (rule.threshold, rule.floor) != (own.threshold, own.floor):
        raise InvalidOptionError(
            f"The archive keeps no scores of {label}, so it cannot apply another threshold to it. "
            "Give thresholds by label, as in speech:0.5, or use `earmark detect` on the file."
        )
    if rule == own:
        return segments
    starts, kept = [s.start for s in segments], []
    for start, end in bridged(((s.start, s.end) for s in segments), rule.min_gap):
        parts = segments[bisect_left(starts, start) : bisect_left(starts, end)]
        mean = np.average([s.confidence for s in parts], weights=[s.end - s.start for s in parts])
        if end - start >= rule.min_duration - 1e-9:
            kept.append(Segment(label=label, start=start, end=end, confidence=round(mean, 3)))
    return kept
