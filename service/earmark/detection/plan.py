"""Checks options against a bundle, and settles which models run under which rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from earmark.detection.bundle import Manifest, ModelEntry
from earmark.detection.segments import Rule
from earmark.detection.shaper import Shape
from earmark.detection.silence import SILENCE_RULE, LevelRule
from earmark.errors import InvalidOptionError
from earmark.options import SILENCE, Options, PerLabel
from earmark.results import Analysis


@dataclass(frozen=True)
class ModelPlan:
    entry: ModelEntry
    rules: dict[str, Rule]  # of the labels to report
    shapes: dict[str, Shape]

    @property
    def columns(self) -> list[str]:
        """The labels of a run's scores: the model's, and then silence if that is wanted."""
        return list(dict.fromkeys([*self.entry.labels, *self.rules]))


def with_silence(labels: Iterable[str]) -> list[str]:
    """All that can be asked for. A bundle's own label of that name takes the level's place."""
    labels = list(labels)
    return labels if SILENCE in map(str.casefold, labels) else [*labels, SILENCE]


def plan_models(manifest: Manifest, options: Options) -> list[ModelPlan]:
    """Best first. Needs no audio, so a bad option is refused before any upload."""
    if options.end is not None and options.end <= options.start:
        raise InvalidOptionError(
            f"end={options.end:g} is not after start={options.start:g}. Choose a later end."
        )
    known = [entry.name for entry in manifest.models]
    names = {find_name("model", name, known) for name in options.model}
    entries = [entry for entry in manifest.models if entry.name in (names or known)]
    learnt = [x for x in manifest.labels if any(x in entry.labels for entry in entries)]
    labels = with_silence(learnt)
    wanted = {find_name("label", label, labels) for label in options.label} or set(learnt)
    shapes = shapes_of(labels, options)
    plans = []
    for entry in entries:
        rules = {label: entry.rules[label] for label in entry.labels if label in wanted}
        rules |= dict.fromkeys(wanted.difference(learnt), SILENCE_RULE)
        if names and not rules:
            raise InvalidOptionError(
                f"The model {entry.name} has none of those labels. "
                f"Choose from {', '.join(entry.labels)}."
            )
        if rules:
            plans.append(ModelPlan(entry, overridden(rules, options, labels=labels), shapes))
    return plans


def overridden(
    rules: Mapping[str, Rule], options: Options, *, labels: Sequence[str] = ()
) -> dict[str, Rule]:
    """The rules with the options' values. These may name `labels`, or else the rules' own."""
    labels = labels or list(rules)
    thresholds = _by_label(options.threshold, labels)
    if len(rules) > 1 and isinstance(rules.get(SILENCE), LevelRule):
        thresholds.pop(SILENCE, None)
        thresholds |= _by_label([own for own in options.threshold if own.label], labels)
    overrides = {
        "threshold": thresholds,
        "min_duration": _by_label(options.min_duration, labels),
        "min_gap": _by_label(options.min_gap, labels),
    }
    return {
        label: rule.model_copy(
            update={field: given[label] for field, given in overrides.items() if label in given}
        )
        for label, rule in rules.items()
    }


def shapes_of(labels: Sequence[str], options: Options) -> dict[str, Shape]:
    pads, limits = _by_label(options.pad, labels), _by_label(options.max_segment, labels)
    return {label: Shape(pads.get(label, 0.0), limits.get(label)) for label in labels}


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


def find_name(what: str, name: str, known: Sequence[str]) -> str:
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise InvalidOptionError(
        f"There is no {what} {name!r:.80}. Choose from {', '.join(known)}, "
        "and repeat the option to give several."
    )


def _by_label(numbers: Sequence[PerLabel], labels: Sequence[str]) -> dict[str, float]:
    """A number for one label wins over one for all, whatever their order."""
    general = {label: n.value for n in numbers if n.label is None for label in labels}
    return general | {
        find_name("label", n.label, labels): n.value for n in numbers if n.label is not None
    }


def options_for(manifest: Manifest, options: Options, format: str | None) -> Options:
    """Checked options that run no model which the format would leave out."""
    able = [plan.entry.name for plan in plan_models(manifest, options)]
    chosen = _chosen(able, options.model, format)
    return options if chosen == able else options.model_copy(update={"model": chosen})


def narrowed(analysis: Analysis, format: str | None, models: Sequence[str] = ()) -> Analysis:
    """The same choice, among the models of a finished analysis."""
    chosen = _chosen([result.model for result in analysis.results], models, format)
    results = [result for result in analysis.results if result.model in chosen]
    return analysis.model_copy(update={"results": results})


def _chosen(best_first: list[str], named: Sequence[str], format: str | None) -> list[str]:
    if wanted := {find_name("model", name, best_first) for name in named}:
        return [name for name in best_first if name in wanted]
    return best_first if format == "json" else best_first[:1]
