"""Checks options against a bundle, and settles which models run under which rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from earmark.detection.bundle import Manifest, ModelEntry
from earmark.detection.segments import Rule
from earmark.detection.shaper import Shape
from earmark.detection.silence import SILENCE_RULE, LevelRule
from earmark.errors import InvalidOptionError
from earmark.options import ALL_LABELS, SILENCE, Options, PerLabel
from earmark.results import Analysis

# An error lists no more labels than this.
_MOST_LISTED, _FIRST_LISTED = 7, 4


@dataclass(frozen=True)
class ModelPlan:
    entry: ModelEntry
    rules: dict[str, Rule]  # of the labels to report
    shapes: dict[str, Shape]

    @property
    def columns(self) -> list[str]:
        """The labels of a run's scores: the model's, then the wanted sounds, and then silence."""
        return list(dict.fromkeys([*self.entry.labels, *self.rules]))

    @property
    def sounds(self) -> list[str]:
        """The named sounds that are wanted."""
        return [label for label in self.entry.sound_rules if label in self.rules]


def with_extras(labels: Iterable[str], sounds: Iterable[str] = ()) -> list[str]:
    """All that can be asked for: the usual labels, and then those that come only by name.

    A usual label that is called silence takes the level's place.
    """
    labels = list(dict.fromkeys([*labels, *sounds]))
    return labels if SILENCE in map(str.casefold, labels) else [*labels, SILENCE]


def labels_of(manifest: Manifest) -> list[str]:
    return with_extras(manifest.labels, manifest.sounds)


def find_labels(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """`all` stands for every one, unless a label is called so."""
    found: list[str] = []
    for name in names:
        every = name.strip().casefold() == ALL_LABELS and ALL_LABELS not in map(str.casefold, known)
        found += known if every else [find_name("label", name, known)]
    return list(dict.fromkeys(found))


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
    sounds = [x for x in manifest.sounds if any(x in entry.sound_rules for entry in entries)]
    labels = with_extras(learnt, sounds)
    check_models(manifest, entries, options.label)
    wanted = set(find_labels(options.label, labels) or learnt)
    shapes = shapes_of(labels, options)
    plans = []
    for entry in entries:
        rules = {label: rule for label, rule in entry.all_rules.items() if label in wanted}
        rules |= dict.fromkeys(wanted.difference(learnt, sounds), SILENCE_RULE)
        if names and not rules:
            raise InvalidOptionError(
                f"The model {entry.name} has none of those labels. "
                f"Leave it out, or choose from {', '.join(entry.labels)}."
            )
        if rules:
            plans.append(ModelPlan(entry, overridden(rules, options, labels=labels), shapes))
    return plans


def check_models(manifest: Manifest, chosen: Sequence[ModelEntry], names: Iterable[str]) -> None:
    """A label that only other models know is no typing mistake."""
    for name in names:
        if name.strip().casefold() in (ALL_LABELS, SILENCE):
            continue
        label = find_name("label", name, labels_of(manifest))
        able = [entry.name for entry in manifest.models if label in entry.all_rules]
        if able and not any(entry.name in able for entry in chosen):
            raise InvalidOptionError(
                f"There is no label {label!r} in {' or '.join(entry.name for entry in chosen)}. "
                f"Choose the model {' or '.join(able)}, or name no model."
            )


def overridden(
    rules: Mapping[str, Rule], options: Options, *, labels: Sequence[str] = ()
) -> dict[str, Rule]:
    """The rules with the options' values. These may name `labels`, or else the rules' own."""
    labels = labels or list(rules)
    thresholds = _scores_by_label(options.threshold, rules, labels)
    sustains = _scores_by_label(options.sustain, rules, labels)
    overrides: dict[str, Mapping[str, float | None]] = {
        "threshold": thresholds,
        # A threshold that is given alone is the only one.
        "sustain": {**dict.fromkeys(thresholds), **sustains},
        "min_duration": _by_label(options.min_duration, labels),
        "min_gap": _by_label(options.min_gap, labels),
    }
    changed = {
        label: rule.model_copy(
            update={field: given[label] for field, given in overrides.items() if label in given}
        )
        for label, rule in rules.items()
    }
    for label, rule in changed.items():
        if sustains.get(label, 0) > rule.threshold:
            raise InvalidOptionError(
                f"sustain={rule.sustain:g} is over the threshold of {label}, {rule.threshold:g}. "
                "Give that label a lower sustain or a higher threshold."
            )
    return changed


def _scores_by_label(
    numbers: Sequence[PerLabel], rules: Mapping[str, Rule], labels: Sequence[str]
) -> dict[str, float]:
    scores = _by_label(numbers, labels)
    if len(rules) > 1 and isinstance(rules.get(SILENCE), LevelRule):
        scores.pop(SILENCE, None)
        scores |= _by_label([own for own in numbers if own.label], labels)
    return scores


def shapes_of(labels: Sequence[str], options: Options) -> dict[str, Shape]:
    pads, limits = _by_label(options.pad, labels), _by_label(options.max_segment, labels)
    return {label: Shape(pads.get(label, 0.0), limits.get(label)) for label in labels}


def check_labels(options: Options, known: Sequence[str]) -> None:
    numbers = (
        options.threshold,
        options.sustain,
        options.min_duration,
        options.min_gap,
        options.pad,
        options.max_segment,
    )
    find_labels(options.label, known)
    for name in (n.label for own in numbers for n in own if n.label):
        find_name("label", name, known)


def find_name(what: str, name: str, known: Sequence[str]) -> str:
    """In any letter case, though the very spelling comes first."""
    if (typed := name.strip()) in known:
        return typed
    folded = {candidate.casefold(): candidate for candidate in reversed(known)}
    if (typed := typed.casefold()) in folded:
        return folded[typed]
    advice = f"Choose from {', '.join(known)}, and repeat the option to give several."
    if what == "label":
        if typed == ALL_LABELS:
            raise InvalidOptionError(
                "Only the option `label` takes `all`. Name a label here, and repeat the option to "
                "give several."
            )
        if len(known) > _MOST_LISTED:
            first = ", ".join(known[:_FIRST_LISTED])
            advice = f"Choose from {first} and the others that `earmark labels` lists."
            advice += " Repeat the option to give several." * ("," in name)
        if "," not in name and (close := get_close_matches(typed[:80], folded, 1)):
            advice = f"Did you mean {folded[close[0]]!r}? {advice}"
    raise InvalidOptionError(f"There is no {what} {name!r:.80}. {advice}")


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
