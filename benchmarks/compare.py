"""Earmark and its peers on the same files in the same run: accuracy, speed and one picture."""

import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from threadpoolctl import threadpool_limits

import earmark
from benchmarks import reported
from benchmarks.material import parser_with_material
from benchmarks.records import DOCS, publish, table, with_machine
from benchmarks.rig import run, shows, write_audio
from benchmarks.rule_search import ranked_rules
from benchmarks.scoring import Benchmark, Scores, own_scores, peer_scores, segments_of
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import Rule

PEERS = {"yamnet": "YAMNet", "silero": "Silero VAD", "firered": "FireRed AED"}
MINUTES, ROUNDS = 10, 5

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
PICTURED = ("Street: false music", "Films: music F1", "Meetings: speech F1")

Figures = dict[str, float]  # by the title of the row


def accuracy_of(benchmark: Benchmark, scores: Scores, rules: dict[str, Rule]) -> Figures:
    return {
        title: benchmark.figures(scores, name, label, rules[label])[figure]
        for title, (name, label, figure) in (REAL | COMPOSED).items()
        if label in rules
    }


def precision_of(benchmark: Benchmark, scores: Scores, rules: dict[str, Rule]) -> Figures:
    return {
        title: benchmark.average_precision(scores, name, label)
        for title, (name, label) in RANKED.items()
        if label in rules
    }


def figure_table(systems: dict[str, Figures]) -> str:
    titles = next(iter(systems.values()))
    rows = [[t, *(f"{f[t]:.1f}" if t in f else "" for f in systems.values())] for t in titles]
    return table(["Percent", *systems], rows)


def reported_table(material: Path, bundle: Path, peer: Scores, peer_rules: dict[str, Rule]) -> str:
    """Whether each input stays within its bounds, for Earmark's models and for YAMNet."""
    rows = []
    for path, clauses in reported.expectations(material).items():
        found = {r.model: r.segments for r in earmark.detect(path, bundle=bundle).results}
        found["YAMNet"] = [
            segment
            for label, scores in peer[path.stem].items()
            for segment in segments_of(scores, label, peer_rules[label])
        ]
        right = (all(reported.holds(c, segments) for c in clauses) for segments in found.values())
        rows.append([f"`{path.stem}`", *("right" if is_right else "wrong" for is_right in right)])
    return table(["Input", *found], rows)


def compare_accuracy(material: Path, bundle: Path, work: Path) -> dict[str, Figures]:
    benchmark = Benchmark(material)
    scores = own_scores(bundle, benchmark.files)
    rules = {entry.name: entry.rules for entry in load_bundle(bundle).manifest.models}
    for peer, name in PEERS.items():
        files = [*benchmark.files, *reported.expectations(material)]
        scores[name] = peer_scores(material, peer, files, work / peer)
        labels = scores[name][files[0].stem]
        rules[name] = {label: ranked_rules(benchmark, scores[name], label)[0] for label in labels}
    accuracy = {name: accuracy_of(benchmark, scores[name], rules[name]) for name in rules}
    precision = {name: precision_of(benchmark, scores[name], rules[name]) for name in rules}
    publish("accuracy.md", "accuracy", figure_table(accuracy))
    publish("accuracy.md", "precision", figure_table(precision))
    inputs = reported_table(material, bundle, scores["YAMNet"], rules["YAMNet"])
    publish("accuracy.md", "reported", inputs)
    return accuracy


class Speed(NamedTuple):
    """Times real time."""

    whole: float
    without_decoding: float


def speeds(material: Path, work: Path, models: list[str]) -> dict[str, Speed]:
    """By processor time, warm. One run gives both figures, so they cannot contradict each other."""
    mp3 = write_audio(work / "shows.mp3", shows(material, MINUTES), stereo_rate=44_100)
    detectors = {model: earmark.Detector(model=model) for model in models}
    for detector in detectors.values():
        detector.detect(mp3, end=20)
    decoding: list[float] = []
    rest: dict[str, list[float]] = defaultdict(list)
    peers_decoding: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for model, detector in detectors.items():
            started = time.process_time()
            timing = detector.detect(mp3).timing
            spent_s = time.process_time() - started
            decoding.append(spent_s * timing.decode_ms / timing.total_ms)
            rest[model].append(spent_s - decoding[-1])
        for peer, name in PEERS.items():
            output = run(material / "peers" / "run_peer.py", peer, work / "timed", mp3)
            found = json.loads(output.splitlines()[-1])
            peers_decoding[name].append(found["decode_cpu_s"])
            rest[name].append(found["detect_cpu_s"])

    def speed(name: str) -> Speed:
        decode_s = min(median(decoding), median(peers_decoding.get(name, decoding)))
        rest_s = median(rest[name])
        return Speed(60 * MINUTES / (decode_s + rest_s), 60 * MINUTES / rest_s)

    return {name: speed(name) for name in rest}


def speed_table(speed: dict[str, Speed]) -> str:
    header = [
        "System",
        "With decoding, times real time",
        "Its time against `tcn`'s",
        "Core-hours per 1,000 hours",
        "Without decoding, times real time",
        "Its time against `tcn`'s",
    ]
    rows = [
        [
            name,
            f"{own.whole:,.0f}",
            f"{speed['tcn'].whole / own.whole:.1f}",
            f"{1000 / own.whole:.1f}",
            f"{own.without_decoding:,.0f}",
            f"{speed['tcn'].without_decoding / own.without_decoding:.1f}",
        ]
        for name, own in speed.items()
    ]
    return with_machine(table(header, rows))


def draw(accuracy: dict[str, Figures], speed: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, 3, sharex=True), PICTURED, strict=True):
        for system, figures in accuracy.items():
            if title in figures:
                point, own = (speed[system], figures[title]), system not in PEERS.values()
                axes.plot(*point, "o" if own else "s", color="#2f5fd0" if own else "#777")
                offset = (-5, -13) if speed[system] == min(speed.values()) else (5, 3)
                axes.annotate(system, point, offset, textcoords="offset points", fontsize=8)
        axes.set(xscale="log", xlim=(min(speed.values()) / 1.5, max(speed.values()) * 2.5))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        axes.set_title(f"{title}, in percent", fontsize=9)
        axes.margins(y=0.12)
        axes.grid(alpha=0.25)
    figure.supxlabel("Times real time on one core, without decoding", fontsize=9)
    figure.savefig(path, dpi=130, metadata={"Software": None})


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--peer-scores", type=Path, help="keep the peers' scores here for reruns")
    parser.add_argument("--no-speed", action="store_true", help="measure accuracy alone")
    args = parser.parse_args()
    bundle = load_bundle()
    with tempfile.TemporaryDirectory() as work:
        accuracy = compare_accuracy(args.material, bundle.folder, args.peer_scores or Path(work))
        if not args.no_speed:
            with threadpool_limits(1):  # as for the peers
                speed = speeds(args.material, Path(work), [m.name for m in bundle.manifest.models])
            publish("benchmarks.md", "speed", speed_table(speed))
            models_alone = {name: own.without_decoding for name, own in speed.items()}
            draw(accuracy, models_alone, DOCS / "images" / "accuracy-speed.png")


if __name__ == "__main__":
    main()
