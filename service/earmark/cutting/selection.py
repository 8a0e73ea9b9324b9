"""Where each label is present: detected now, stored in the archive, or saved in a file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

from earmark.audio.file_source import FileSource
from earmark.clock import SAMPLE_RATE
from earmark.cutting.options import CutOptions
from earmark.detection.bundle import Manifest
from earmark.detection.plan import (
    check_models,
    find_name,
    labels_of,
    overridden,
    plan_models,
    shapes_of,
    with_extras,
)
from earmark.detection.segments import Rule
from earmark.errors import InvalidOptionError
from earmark.intervals import Interval, bridged, union, within
from earmark.labels import Span
from earmark.options import MAX_SECONDS, Options, PerLabel
from earmark.results import Analysis, AudioInfo, Notice

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

# A detected segment may begin a little after its first word, or end before its last.
_EXCEPTION_PAD_S = 0.25
_AS_SAVED = Rule(threshold=0, smoothing=0, min_duration=0, min_gap=0)


@dataclass(frozen=True)
class Found:
    by_label: dict[str, list[Interval]]
    extent: Interval  # what was looked at
    audio: AudioInfo
    warnings: list[Notice]

    def names(self, typed: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(find_name("label", x, list(self.by_label)) for x in typed))

    def anywhere(self, labels: Iterable[str]) -> list[Interval]:
        return union(interval for label in labels for interval in self.by_label[label])


def detection_options(manifest: Manifest, options: CutOptions) -> Options:
    """For the best model that knows every label of the cut. Needs no audio."""
    given = _analysis_options(options)
    named = {find_name("label", x, labels_of(manifest)) for x in [*options.labels, *options.unless]}
    named &= {*manifest.labels, *manifest.sounds}
    plans = plan_models(manifest, given)
    check_models(manifest, [plan.entry for plan in plans], sorted(named))
    plan = next((p for p in plans if named <= set(p.entry.all_rules)), None)
    if not plan:
        raise InvalidOptionError(
            f"No chosen model knows all of {', '.join(sorted(named))}. Choose another model."
        )
    return segment_options(options, list(plan.rules), plan.entry.sound_rules).model_copy(
        update={"model": [plan.entry.name]}
    )


def segment_options(options: CutOptions, labels: Sequence[str], sounds: Iterable[str]) -> Options:
    """The rules by which a model's usual labels and named sounds become this cut's segments."""
    given = _analysis_options(options)
    changes: dict[str, object] = {}
    if extras := _named_among(with_extras(labels, sounds)[len(labels) :], options):
        labels = changes["label"] = [*labels, *extras]
    if options.remove:  # not even a short word may go with the music
        changes["pad"] = _by_default(given.pad, options.unless, _EXCEPTION_PAD_S)
        changes["min_duration"] = _by_default(given.min_duration, options.unless, 0)
    if options.split_at:  # the music's rule must not bridge the applause
        parting = {find_name("label", x, labels) for x in options.split_at}
        changes["min_gap"] = _by_default(given.min_gap, set(labels) - parting, 0)
    return given.model_copy(update=changes)


def _named_among(labels: Iterable[str], options: CutOptions) -> list[str]:
    named = {x.strip().casefold() for x in [*options.labels, *options.unless]}
    return [label for label in labels if label.casefold() in named]


def _analysis_options(options: CutOptions) -> Options:
    """A shortest duration for what is kept must not let a short exception into it."""
    given = options.for_analysis()
    if not (options.keep and options.unless):
        return given
    general = [number for number in given.min_duration if number.label is None]
    spelt_out = [PerLabel(label, number.value) for number in general for label in options.keep]
    own = [number for number in given.min_duration if number.label is not None]
    return given.model_copy(update={"min_duration": spelt_out + own})


def _by_default(given: Sequence[PerLabel], labels: Iterable[str], value: float) -> list[PerLabel]:
    if any(number.label is None for number in given):
        return list(given)
    return [*(PerLabel(label, value) for label in labels), *given]


def detected(
    file: BinaryIO,
    options: CutOptions,
    analyser: "Analyser",
    *,
    max_duration_s: float,
    on_progress: Callable[[], None],
) -> Found:
    analysis = analyser.analyse_file(
        file,
        name="",
        options=detection_options(analyser.bundle.manifest, options),
        max_duration_s=max_duration_s,
        on_progress=on_progress,
    )
    return _found_in(analysis)


def stored(analysis: Analysis, options: CutOptions, *, is_corrected: bool) -> Found:
    """The archive applies no rule to what a person has changed, so that is done here."""
    found = _found_in(analysis)
    if not is_corrected:
        return found
    rules = overridden(dict.fromkeys(found.by_label, _AS_SAVED), _analysis_options(options))
    by_label = {x: _under_rule(intervals, rules[x], 0) for x, intervals in found.by_label.items()}
    return replace(found, by_label=by_label)


def _found_in(analysis: Analysis) -> Found:
    by_label: dict[str, list[Interval]] = {label: [] for label in analysis.results[0].totals}
    for segment in analysis.segments:
        by_label[segment.label].append((segment.start, segment.end))
    audio = analysis.audio
    return Found(by_label, (audio.start, audio.start + audio.duration), audio, analysis.warnings)


def refuse_detection_options(options: CutOptions) -> None:
    if options.model or options.threshold or options.sustain:
        raise InvalidOptionError(
            "The options model, threshold and sustain act on detection, which saved segments "
            "replace. Leave them out, or leave out the segments."
        )


def saved(
    file: BinaryIO,
    options: CutOptions,
    spans: Sequence[Span],
    *,
    manifest: Manifest,
    max_duration_s: float,
    on_progress: Callable[[], None],
) -> Found:
    """A label of the bundle may be absent. Any other absent label is a typing mistake."""
    refuse_detection_options(options)
    spelling = {label.casefold(): label for label in manifest.labels}
    by_label: dict[str, list[Interval]] = {label: [] for label in manifest.labels}
    for span in spans:
        label = spelling.setdefault(span.label.casefold(), span.label)
        by_label.setdefault(label, []).append((span.start, span.end))
    absent = [label for label in manifest.sounds if label.casefold() not in spelling]
    by_label |= {label: [] for label in _named_among(absent, options)}
    given = _analysis_options(options)
    rules = overridden(dict.fromkeys(by_label, _AS_SAVED), given)
    shapes = shapes_of(list(by_label), given)
    for label, intervals in by_label.items():
        by_label[label] = _under_rule(intervals, rules[label], shapes[label].pad)

    kept = [find_name("label", label, list(by_label)) for label in options.keep]
    exceptions = [find_name("label", label, list(by_label)) for label in options.unless]
    notices = [
        Notice(code="no_exception", detail=f"The segments hold no {label}, so none is spared.")
        for label in exceptions
        if not by_label[label]
    ]
    if kept:
        needed_s = 1 + max([given.start, *(by_label[x][-1][1] for x in kept if by_label[x])])
        given = given.model_copy(update={"end": min(needed_s, given.end or MAX_SECONDS)})
    # Headers mislead, so only decoding tells where the recording ends.
    recording = FileSource(file, given, max_duration_s=max_duration_s, on_progress=on_progress)
    extent = given.start, given.start + sum(map(len, recording.blocks())) / SAMPLE_RATE
    by_label = {label: within(intervals, extent) for label, intervals in by_label.items()}
    return Found(by_label, extent, recording.info(""), recording.notices() + notices)


def _under_rule(intervals: Iterable[Interval], rule: Rule, pad_s: float) -> list[Interval]:
    """Unlike the detector's steps, this keeps times that are finer than a millisecond."""
    joined = bridged(intervals, rule.min_gap)
    kept = [(start, end) for start, end in joined if end - start >= rule.min_duration - 1e-9]
    return union((start - pad_s, end + pad_s) for start, end in kept) if pad_s else kept
