"""An evaluation as a table, as JSON, and as one HTML file that needs nothing else."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from sklearn.metrics import precision_recall_curve

from earmark.audio.file_source import FileSource
from earmark.clock import format_time
from earmark.features.level import RANGE_DB
from earmark.features.spectrum import MEL_BANDS
from earmark.features.stream import features_of
from earmark.options import Options
from earmark.sources.files import display_name, open_file
from earmark_training.corpus.wav import wav_bytes
from earmark_training.evaluation.measures import EVENT_OVERLAP, Mistake
from earmark_training.evaluation.run import Evaluation
from earmark_training.jobs.progress import say
from earmark_training.scenes.mixer import PRESENT, UNSURE

COLUMNS = {
    "frame_precision": "frame P",
    "frame_recall": "frame R",
    "frame_f1": "frame F1",
    "event_precision": "event P",
    "event_recall": "event R",
    "event_f1": "event F1",
    "false_alarms_per_hour": "false/h",
}
_WORST_PER_KIND = 2
_EXCERPT_S = 5.0


def summary(evaluation: Evaluation) -> dict[str, Any]:
    features_s = evaluation.seconds["features", ""]
    return {
        "recordings": evaluation.recordings,
        "audio_s": round(evaluation.audio_s, 1),
        "features_s": round(features_s, 3),
        "models": {
            model: {
                "seconds": round(evaluation.model_seconds(model), 3),
                "times_real_time": round(
                    evaluation.audio_s / (features_s + evaluation.model_seconds(model))
                ),
                "labels": {label: tally.figures() for label, tally in tallies.items()},
            }
            for model, tallies in evaluation.tallies.items()
        },
    }


def print_scores(evaluation: Evaluation, *, as_json: bool) -> None:
    found = summary(evaluation)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    console = Console(highlight=False)
    for model, scores in found["models"].items():
        title = f"{model}: {scores['seconds']} s, {scores['times_real_time']:,}x real time in all"
        table = Table(
            "label", title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, padding=0
        )
        for heading in COLUMNS.values():
            table.add_column(f" {heading}", justify="right")
        for label, figures in scores["labels"].items():
            table.add_row(Text(label), *(f"{figures[column]:.1f}" for column in COLUMNS))
        console.print(table)


def write_report(evaluation: Evaluation, path: Path) -> None:
    best, tallies = next(iter(evaluation.tallies.items()))
    worst = []
    for tally in tallies.values():
        for missed in (True, False):
            mistakes = [mistake for mistake in tally.mistakes if mistake.missed == missed]
            worst += sorted(mistakes, key=lambda m: m.start - m.end)[:_WORST_PER_KIND]
    labels = dict.fromkeys(label for own in evaluation.tallies.values() for label in own)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("report.html").render(
        summary=summary(evaluation),
        columns=COLUMNS,
        overlap=EVENT_OVERLAP,
        curves={label: _curves(evaluation, label) for label in labels},
        best=best,
        mistakes=[_shown(mistake) for mistake in worst],
    )
    path.write_text(page, encoding="utf-8")
    say(f"Wrote {path}")


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _curves(evaluation: Evaluation, label: str) -> str:
    figure = Figure(figsize=(3.6, 3.3), layout="constrained")
    axes = figure.subplots()
    for model, tallies in evaluation.tallies.items():
        if tally := tallies.get(label):
            truth, scores = np.concatenate(tally.truth), np.concatenate(tally.scores)
            if PRESENT in truth:
                precision, recall, _ = precision_recall_curve(
                    truth[truth != UNSURE], scores[truth != UNSURE]
                )
                (line,) = axes.plot(100 * recall, 100 * precision, label=model)
                at = tally.figures()
                axes.plot(at["frame_recall"], at["frame_precision"], "o", color=line.get_color())
                axes.legend(loc="lower left")
    axes.set(xlabel="recall, %", ylabel="precision, %", xlim=(0, 101), ylim=(0, 101))
    axes.grid(alpha=0.3)
    figure.savefig(file := io.BytesIO(), format="png", dpi=120, metadata={"Software": None})
    return _data_url("image/png", file.getvalue())


def _shown(mistake: Mistake) -> dict[str, object]:
    start_s = max(0, mistake.start - 0.5)
    with open_file(mistake.path) as file:
        samples = np.concatenate(
            list(FileSource(file, Options(start=start_s, end=start_s + _EXCERPT_S)).blocks())
        )
    bands = features_of(samples, "log_mel").reshape(-1, MEL_BANDS).T
    imsave(picture := io.BytesIO(), bands, vmin=-RANGE_DB, vmax=0, cmap="magma", origin="lower")
    return {
        "what": f"{'Missed' if mistake.missed else 'False'} {mistake.label}",
        "file": display_name(mistake.path.name),
        "when": f"{format_time(mistake.start)} to {format_time(mistake.end)}",
        "picture": _data_url("image/png", picture.getvalue()),
        "sound": _data_url("audio/wav", wav_bytes(samples)),
    }
