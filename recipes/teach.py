"""Merge corpora's `train` splits and unlabelled recordings into one corpus that teachers checked.

In a labelled corpus YAMNet never adds a label. It doubts labels that it cannot hear, and clears
doubts where it hears nothing. Silero gives spans to speech clips that have none. Unlabelled
recordings get their labels from `recipes.committee`. All these changes are model-labelled.
"""

import argparse
import csv
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark_training.corpus import Clip, Span, read_corpus
from recipes.committee import spans_of
from recipes.teachers import Hearing, around

YAMNET_REACH_S = 1.0
# Under these scores YAMNet hears none of the label. It gives laughter low scores throughout.
SILENT = {"music": 0.1, "applause": 0.02, "laughter": 0.01}
# YAMNet misses music in one voice, though listeners would not.
SUNG = {"a-cappella", "singing"}
# To a user these are not music, whatever YAMNet says.
SIGNALS = {"car-horn", "vehicle-horn", "siren", "alarm", "bicycle-bell", "typewriter", "bells"}
# YAMNet hears speech in every sound that a throat makes.
VOCAL = {"baby", "cough", "sneeze", "throat-clearing", "grunt", "burping", "snoring", "sigh"}
# Clips of these kinds hold anything at all, so each takes the name of YAMNet's likeliest class.
ASSORTED = {"effect", "ambience", "animal", "outdoors"}
FEWEST_OF_A_CLASS = 4

# How often a kind is drawn, against 1: up for what is common in broadcasts or easily mistaken.
WEIGHTS = {
    8.0: "dog bark rain siren car-horn",
    5.0: "children rooster amateur-music generated-horn vehicle-horn",
    4.0: "cough throat-clearing sigh breathing sneeze",
    3.0: "standup frying room-tone crowd crowd-boo crowd-gasp not-laughter babble chatter crying "
    "outdoors sitcom generated-bark scream engine chainsaw saw busy-street traffic "
    "traffic-noise road highway construction-site soundtrack",
    2.0: "interview broadcast podcast talk song baby typing fire crumpling mechanical-fan "
    "screaming pageturn hen gull seagulls crow frog solo-laugh audience-laugh electronic "
    "vacuum train fireworks acted-emotion generated-siren generated-motor generated-rain",
    1.5: "film-broadcast grunt burping snoring lecture generated-engine",
    0.6: "baby-laugh dialogue generated-laugh",
    0.4: "words syllable exclamation prompt",
    0.1: "note",
}
WEIGHT_OF = {kind: weight for weight, kinds in WEIGHTS.items() for kind in kinds.split()}


def timed(span: Span, path: Path) -> Span:
    """A label of a whole clip holds from its first loud moment to its last."""
    samples = np.abs(read_samples(path))
    loud = np.flatnonzero(samples > 0.03 * samples.max()) / SAMPLE_RATE
    return replace(span, start=loud[0], end=loud[-1])


def is_doubtful(label: str, kind: str, heard: Hearing) -> bool:
    if label == "music":
        # An instrument that YAMNet hardly takes for music is too like a horn.
        return kind not in SUNG and heard.label(label).mean() < (
            0.3 if kind == "instrument" else 0.15
        )
    # With so few examples, one siren behind the applause teaches that sirens are applause.
    return label in SILENT and (
        heard.label(label).max() < SILENT[label] or "siren" in heard.likeliest_class().lower()
    )


def checked(clip: Clip, heard: Hearing, changes: Counter[str]) -> Iterator[Span]:
    for span in clip.spans:
        scores = heard.label(span.label)
        if span.label == "music" and clip.kind in SIGNALS:
            changes["music: a signal, so absent"] += 1
        elif span.label == "music" and clip.kind == "note":
            changes["music: a lone note, so doubted"] += 1
            yield Span("music", sure=False)
        elif not span.sure and span.label in SILENT and (clip.labels or span.label != "music"):
            changes[f"{span.label}: doubt narrowed to where YAMNet hears it"] += 1
            if span.label == "music" and scores.max() >= SILENT["music"]:
                yield span  # a bed is heard only now and then, but it runs throughout
            else:
                times = heard.times[scores >= SILENT[span.label]]
                yield from around(times, YAMNET_REACH_S, span.label, sure=False)
        elif span.sure and is_doubtful(span.label, clip.kind, heard):
            changes[f"{span.label}: label doubted"] += 1
            yield replace(span, sure=False)
        elif span.sure and span.end == np.inf and span.label == "speech":
            times, silero = heard.silero()
            turns = around(times[silero > 0.5], 0.08, "speech", sure=True)
            yield from turns if len(turns) == 1 else [*turns, replace(span, sure=False)]
        else:
            yield timed(span, heard.audio) if span.sure and span.end == np.inf else span
    mentioned = {span.label for span in clip.spans}
    if "music" not in mentioned and clip.kind not in SIGNALS and heard.label("music").mean() > 0.3:
        changes["music: absence doubted"] += 1
        yield Span("music", sure=False)
    if not mentioned & {"speech", "laughter"} and clip.kind not in VOCAL | SUNG:
        times = heard.times[heard.label("speech") > 0.85]
        changes["speech: absence doubted"] += bool(len(times))
        yield from around(times, YAMNET_REACH_S, "speech", sure=False)


def labelled_clips(corpus: Path, folder: Path, changes: Counter[str]) -> Iterator[Clip]:
    for clip in read_corpus(corpus):
        if clip.dataset == "generated":
            yield replace(clip, spans=tuple(timed(span, clip.path) for span in clip.spans))
            continue
        # Nearly all of this dataset's instruments play one note.
        lone = (clip.dataset, clip.kind) == ("FSD50K", "instrument")
        clip = replace(clip, kind="note") if lone else clip
        heard = Hearing(folder, clip.path.stem)
        yield replace(clip, path=heard.audio, spans=tuple(checked(clip, heard, changes)))


def unlabelled_clips(recordings: Path, folder: Path) -> Iterator[Clip]:
    with (recordings / "clips.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            heard = Hearing(folder, Path(row["path"]).stem)
            spans = (s for s in spans_of(row["kind"], heard) if s.start < heard.seconds - 0.05)
            yield Clip(heard.audio, tuple(spans), row["source"], row["kind"], row["dataset"])


def weighted_and_named(clips: list[Clip], folder: Path) -> Iterator[Clip]:
    """The net also learns to name kinds, so finer ones teach it more."""
    classes = {
        clip.path: Hearing(folder, clip.path.stem).likeliest_class()
        for clip in clips
        if clip.kind in ASSORTED
    }
    counts = Counter(classes.values())
    for clip in clips:
        name = classes.get(clip.path, "")
        kind = name if counts[name] >= FEWEST_OF_A_CLASS else clip.kind
        yield replace(clip, kind=kind, weight=WEIGHT_OF.get(clip.kind, 1))


def write_corpus(folder: Path, clips: list[Clip]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    named = [(os.path.relpath(clip.path, folder), clip) for clip in clips]
    for name, sure in (("events.tsv", True), ("unsure.tsv", False)):
        spans: list[tuple[object, ...]] = [
            (path, f"{span.start:.3f}", f"{min(span.end, 1e5):.3f}", span.label)
            for path, clip in named
            for span in clip.spans
            if span.sure == sure
        ]
        write_table(folder / name, "filename onset offset event_label", spans)
    rows: list[tuple[object, ...]] = [
        (path, ";".join(sorted(c.labels)), c.kind, c.group, c.dataset, c.weight)
        for path, c in named
    ]
    write_table(folder / "clips.csv", "path labels kind group dataset weight", rows)


def write_table(path: Path, header: str, rows: list[tuple[object, ...]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerows([header.split(), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heard", type=Path, help="the folder that recipes.listen wrote")
    parser.add_argument("output", type=Path)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--unlabelled", type=Path, required=True)
    args = parser.parse_args()
    changes: Counter[str] = Counter()
    clips = [c for corpus in args.corpora for c in labelled_clips(corpus, args.heard, changes)]
    clips += unlabelled_clips(args.unlabelled, args.heard)
    write_corpus(args.output, list(weighted_and_named(clips, args.heard)))
    for change, count in sorted(changes.items()):
        print(f"{count:5} clips  {change}")


if __name__ == "__main__":
    main()
