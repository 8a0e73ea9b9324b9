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
from benchmarks.figures import Figures, accuracy_of, figure_table, precision_of, reported_table
from benchmarks.material import parser_with_material
from benchmarks.records import DOCS, publish, table, with_machine
from benchmarks.rig import run, shows, write_audio
from benchmarks.rule_search import searched_rule
from benchmarks.scoring import Benchmark, own_scores, peer_scores
from earmark.detection.bundle import SHIPPED, load_bundle

PEERS = {"yamnet": "YAMNet", "silero": "Silero VAD", "firered": "FireRed AED"}
OPEN_NET, ALL_SOUNDS = "tcn (open)", "tcn (all named sounds)"
MINUTES, ROUNDS = 10, 5

PICTURED = ("Street: false music", "Films: music F1", "Meetings: speech F1")


def compare_accuracy(material: Path, work: Path) -> dict[str, Figures]:
    """On the part that chose no rule."""
    choosing, reporting = Benchmark(material, "choosing"), Benchmark(material, "reporting")
    files = [*choosing.files, *reporting.files, *reported.expectations(material)]
    shipped = load_bundle()
    scores = own_scores(shipped.folder, files)
    rules = {entry.name: entry.rules for entry in shipped.manifest.models}
    scores[OPEN_NET] = own_scores(SHIPPED["open"], files)["tcn"]
    open_rules = {x.name: x.rules for x in load_bundle(SHIPPED["open"]).manifest.models}
    rules = {"tcn": rules["tcn"], OPEN_NET: open_rules["tcn"]} | rules
    own_names = list(rules)
    for peer, name in PEERS.items():
        scores[name] = peer_scores(material, peer, files, work / peer)
        labels = scores[name][files[0].stem]
        rules[name] = {label: searched_rule(choosing, scores[name], label) for label in labels}
    accuracy = {name: accuracy_of(reporting, scores[name], rules[name]) for name in rules}
    precision = {name: precision_of(reporting, scores[name], rules[name]) for name in rules}
    whole = Benchmark(material, "whole")
    overall = {name: accuracy_of(whole, scores[name], rules[name]) for name in rules}
    publish("accuracy.md", "accuracy", figure_table(accuracy))
    publish("accuracy.md", "whole", figure_table(overall))
    publish("accuracy.md", "precision", figure_table(precision))
    with_all_labels = {name: rules[name] for name in [*own_names, "YAMNet"]}
    publish("accuracy.md", "reported", reported_table(material, scores, with_all_labels))
    return accuracy


class Speed(NamedTuple):
    """Times real time."""

    whole: float
    without_decoding: float


def timed_detectors() -> dict[str, earmark.Detector]:
    detectors = {}
    for entry in load_bundle().manifest.models:
        detectors[entry.name] = earmark.Detector(model=entry.name)
        if entry.sounds:
            detectors[ALL_SOUNDS] = earmark.Detector(model=entry.name, label="all")
    return detectors


def speeds(material: Path, work: Path) -> dict[str, Speed]:
    """By processor time, warm. One run gives both figures, so they cannot contradict each other."""
    mp3 = write_audio(work / "shows.mp3", shows(material, MINUTES), stereo_rate=44_100)
    detectors = timed_detectors()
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
            if title in figures and system in speed:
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
    with tempfile.TemporaryDirectory() as work:
        accuracy = compare_accuracy(args.material, args.peer_scores or Path(work))
        if not args.no_speed:
            with threadpool_limits(1):  # as for the peers
                speed = speeds(args.material, Path(work))
            publish("benchmarks.md", "speed", speed_table(speed))
            models_alone = {name: own.without_decoding for name, own in speed.items()}
            draw(accuracy, models_alone, DOCS / "images" / "accuracy-speed.png")


if __name__ == "__main__":
    main()
