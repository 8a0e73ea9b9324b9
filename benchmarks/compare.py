"""Earmark and its peers on the same files in the same run: accuracy, speed and one picture."""

import json
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from matplotlib.figure import Figure

from benchmarks.material import SETS, load_scorer, parser_with_material, recordings, truth_table
from benchmarks.records import DOCS, machine, publish, table
from benchmarks.rig import EARMARK, run, shows, write_audio
from earmark.detection.bundle import load_bundle

PEERS = {"yamnet": "YAMNet", "silero": "Silero VAD", "firered": "FireRed AED"}
COLUMNS = (
    ("shows", "speech", "f1"),
    ("shows", "music", "f1"),
    ("shows", "applause", "f1"),
    ("shows", "laughter", "f1"),
    ("real", "speech", "f1"),
    ("real", "laughter", "f1"),
    ("real", "music", "false_alarm"),
)
HEADER = [
    "System",
    "Shows: speech",
    "music",
    "applause",
    "laughter",
    "Real: speech",
    "laughter",
    "music false alarms",
]
CLASSIC_TARGETS = (95, 80, 90, 78, 91, 70, 8)
TARGETS = {
    "tcn": (97.5, 92, 95, 90, 96, 88, 2),
    "svm": CLASSIC_TARGETS,
    "gmm": CLASSIC_TARGETS,
    "hybrid": (94, 75, 88, 72, None, None, None),
}
ROUNDS = 7

Figures = list[float | None]


def picked(by_set: dict[str, Any]) -> Figures:
    return [by_set[name].get(label, {}).get(measure) for name, label, measure in COLUMNS]


def own_accuracy(
    material: Path, work: Path, scorer: ModuleType, bundle: Path
) -> dict[str, Figures]:
    truths = {name: scorer.read_truth(truth_table(material, name)) for name in SETS}
    for name in SETS:
        run(
            *EARMARK,
            "detect",
            *recordings(material, name),
            "--bundle",
            bundle,
            "--output-dir",
            work / name,
        )
    return {
        entry.name: picked(
            {
                n: scorer.score(t, scorer.read_segments(work / n, t, entry.name))
                for n, t in truths.items()
            }
        )
        for entry in load_bundle(bundle).manifest.models
    }


def peer_accuracy(material: Path, work: Path, scorer: ModuleType, peer: str) -> Figures:
    """With one threshold and smoothing per label, the best for both sets together."""
    files = [path for name in SETS for path in recordings(material, name)]
    run(material / "peers" / "run_peer.py", peer, work / peer, *files)
    truths = {name: scorer.read_truth(truth_table(material, name)) for name in SETS}
    both = truths["shows"] | truths["real"]
    settings = scorer.tune(both, scorer.read_scores(work / peer, both))
    return picked(
        {
            n: scorer.score(t, scorer.decide(scorer.read_scores(work / peer, t), settings))
            for n, t in truths.items()
        }
    )


def speeds(material: Path, work: Path, models: list[str]) -> dict[str, float]:
    """Times real time of features plus inference: the best of rounds in which all take turns."""
    long = write_audio(work / "long.wav", shows(material, 18))
    best: dict[str, float] = {}
    for turn in range(ROUNDS):
        found = {}
        for model in models:
            reply = json.loads(
                run(*EARMARK, "detect", long, "--model", model, "--format", "json", cores=[0])
            )
            found[model] = reply["results"][0]["timing"]["times_real_time"]
        for peer, name in PEERS.items():
            if peer != "firered" or not turn:  # it is slow, and no target refers to it
                output = run(
                    material / "peers" / "run_peer.py", peer, work / "timed", long, cores=[0]
                )
                found[name] = json.loads(output.splitlines()[-1])["times_real_time"]
        best = {name: max(best.get(name, 0), found.get(name, 0)) for name in best | found}
    return best


def accuracy_table(accuracy: dict[str, Figures], *, mark_misses: bool) -> str:
    def cell(system: str, column: int, value: float | None) -> str:
        if value is None:
            return ""
        target = TARGETS[system][column] if mark_misses and system in TARGETS else None
        missed = target and (
            value > target if COLUMNS[column][2] == "false_alarm" else value < target
        )
        return f"{value:.1f}" + (f" (**target {target}**)" if missed else "")

    rows = [
        [system, *(cell(system, *pair) for pair in enumerate(row))]
        for system, row in accuracy.items()
    ]
    return table(HEADER, rows)


def draw(accuracy: dict[str, Figures], speed: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = {
        "Mean F1 of all four labels, composed shows": (0, 1, 2, 3),
        "Speech F1, real meetings": (4,),
        "Laughter F1, real broadcasts": (5,),
    }
    for axes, (title, columns) in zip(
        figure.subplots(1, 3, sharex=True), panels.items(), strict=True
    ):
        for system, row in accuracy.items():
            values = [value for column in columns if (value := row[column]) is not None]
            if len(values) == len(columns):
                point, own = (speed[system], sum(values) / len(values)), system in TARGETS
                axes.plot(*point, "o" if own else "s", color="#2f5fd0" if own else "#777")
                axes.annotate(system, point, xytext=(5, 3), textcoords="offset points", fontsize=8)
        axes.set(xscale="log", xlim=(min(speed.values()) / 1.5, max(speed.values()) * 2.5))
        axes.set_title(title, fontsize=9)
        axes.margins(y=0.12)
        axes.grid(alpha=0.25)
    figure.supxlabel("Features plus inference on one core, times real time", fontsize=9)
    figure.savefig(path, dpi=130, metadata={"Software": None})


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--untuned", type=Path, help="also score this bundle, as training left it")
    args = parser.parse_args()
    material, scorer = args.material, load_scorer(args.material)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        accuracy = own_accuracy(material, work, scorer, load_bundle().folder)
        speed = speeds(material, work, list(accuracy))
        accuracy |= {
            name: peer_accuracy(material, work, scorer, peer) for peer, name in PEERS.items()
        }
        publish("benchmarks.md", "accuracy", accuracy_table(accuracy, mark_misses=True))
        if args.untuned:
            untuned = own_accuracy(material, work, scorer, args.untuned)
            publish("benchmarks.md", "untuned", accuracy_table(untuned, mark_misses=False))
    rows = [
        [
            name,
            f"{x:,.0f}",
            f"{x / speed['YAMNet']:.1f}",
            f"{x / speed['Silero VAD']:.1f}",
            f"{60_000 / x:.0f}",
        ]
        for name, x in speed.items()
    ]
    header = [
        "System",
        "Times real time",
        "Times YAMNet",
        "Times Silero",
        "Core-minutes per 1,000 hours",
    ]
    publish("benchmarks.md", "speed", f"{table(header, rows)}\n\nMachine: {machine()}.")
    draw(accuracy, speed, DOCS / "images" / "accuracy-speed.png")


if __name__ == "__main__":
    main()
