"""The rows of the tables of accuracy."""

from pathlib import Path

from benchmarks import reported
from benchmarks.material import PARTS
from benchmarks.records import table
from benchmarks.scoring import Benchmark, Scores, segments_of
from earmark.detection.segments import Rule

Measure = tuple[str, str, str]  # set, label, and the scorer's name for the figure
REAL: dict[str, Measure] = {
    "Street: false music": ("street", "music", "false_alarm"),
    "Street: music found": ("street", "music", "recall"),
    "Street: false applause": ("street", "applause", "false_alarm"),
    "Street: false laughter": ("street", "laughter", "false_alarm"),
    "Films: music F1": ("films", "music", "f1"),
    "Films: false music": ("films", "music", "false_alarm"),
    "Films: speech F1": ("films", "speech", "f1"),
    "Meetings: speech F1": ("real", "speech", "f1"),
    "Meetings and broadcasts: false music": ("real", "music", "false_alarm"),
    "Broadcasts: laughter F1": ("real", "laughter", "f1"),
    "Podcasts: speech F1": ("podcasts", "speech", "f1"),
    "Podcasts: music F1": ("podcasts", "music", "f1"),
}
COMPOSED: dict[str, Measure] = {
    f"Shows: {label} F1": ("shows", label, "f1")
    for label in ("speech", "music", "applause", "laughter")
}
RANKED = {
    "Street: music": ("street", "music"),
    "Films: music": ("films", "music"),
    "Films: speech": ("films", "speech"),
    "Meetings: speech": ("real", "speech"),
    "Broadcasts: laughter": ("real", "laughter"),
    **{title.removesuffix(" F1"): measure[:2] for title, measure in COMPOSED.items()},
}

Figures = dict[str, float]  # by the title of the row
Rules = dict[str, Rule]  # by label


def accuracy_of(benchmark: Benchmark, scores: Scores, rules: Rules) -> Figures:
    return {
        title: benchmark.figures(scores, name, label, rules[label])[figure]
        for title, (name, label, figure) in (REAL | COMPOSED).items()
        if label in rules
    }


def precision_of(benchmark: Benchmark, scores: Scores, rules: Rules) -> Figures:
    return {
        title: benchmark.average_precision(scores, name, label)
        for title, (name, label) in RANKED.items()
        if label in rules
    }


def figure_table(systems: dict[str, Figures]) -> str:
    titles = next(iter(systems.values()))
    rows = [[t, *(f"{f[t]:.1f}" if t in f else "" for f in systems.values())] for t in titles]
    return table(["Percent", *systems], rows)


def parts_table(material: Path, scores: dict[str, Scores], rules: dict[str, Rules]) -> str:
    """Each system on the part that chose its rules, on the other part, and on both."""
    parts = {part: Benchmark(material, part) for part in PARTS}
    return figure_table(
        {
            f"{name}, {part}": accuracy_of(benchmark, scores[name], own)
            for name, own in rules.items()
            for part, benchmark in parts.items()
        }
    )


def reported_table(material: Path, scores: dict[str, Scores], rules: dict[str, Rules]) -> str:
    """Whether each input stays within its bounds."""

    def verdict(name: str, stem: str, clauses: list[str]) -> str:
        own = rules[name].items()
        found = [s for x, rule in own for s in segments_of(scores[name][stem][x], x, rule)]
        return "right" if all(reported.holds(clause, found) for clause in clauses) else "wrong"

    rows = [
        [f"`{path.stem}`", *(verdict(name, path.stem, clauses) for name in rules)]
        for path, clauses in reported.expectations(material).items()
    ]
    return table(["Input", *rules], rows)
