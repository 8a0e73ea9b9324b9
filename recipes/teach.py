"""Merge corpora's `train` splits and unlabelled recordings into one corpus that teachers checked.

In a labelled corpus YAMNet never adds a label. It doubts labels that it cannot hear, and clears
doubts where it hears nothing. Silero gives spans to speech clips that have none. Unlabelled
recordings get their labels from `recipes.committee`. All these changes are model-labelled.
"""

import argparse
import csv
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark_training.corpus import Clip, Span, read_corpus
from earmark_training.corpus.clips import BUILT_IN
from recipes.committee import spans_of
from recipes.sounds import ASSORTED, SOUNDS, sound_spans
from recipes.sources import Source, labelled_sources, split_material
from recipes.teachers import Hearing, around

YAMNET_REACH_S = 1.0
# Under these scores YAMNet hears none of the label. It gives laughter low scores throughout.
SILENT = {"music": 0.1, "applause": 0.02, "laughter": 0.01}
# YAMNet misses music in one voice, though listeners would not.
SUNG = {"a-cappella", "singing"}
# To a user these are not music, whatever YAMNet says.
SIGNALS = {"car-horn", "vehicle-horn", "siren", "alarm", "bicycle-bell", "typewriter", "bells"}
SIGNALS |= {"bell", "horn", "doorbell"}
# YAMNet hears speech in every sound that a throat makes.
VOCAL = {"baby", "cough", "sneeze", "throat-clearing", "grunt", "burping", "snoring", "sigh"}
VOCAL |= {"scream", "crying", "burp", "breathing"}
# Songs in which YAMNet hears these are the ones that pass for talk.
LIKE_SPEECH = ("Speech", "Rapping", "Hip hop music")
FEWEST_OF_A_CLASS = 4
SOUND_SPANS = "sounds.tsv"

# How often a kind is drawn, against 1: up for what is common in broadcasts or easily mistaken.
WEIGHTS = {
    7.0: "dog bark siren car-horn rap bells",
    5.0: "children rooster amateur-music vehicle-horn horn rain cough sneeze scream bell gunshot",
    4.0: "throat-clearing sigh breathing",
    3.0: "standup frying room-tone crowd crowd-boo crowd-gasp not-laughter babble chatter crying "
    "outdoors sitcom generated-horn engine chainsaw saw busy-street traffic "
    "traffic-noise road highway construction-site soundtrack",
    2.0: "interview broadcast podcast talk song baby typing fire crumpling mechanical-fan "
    "generated-bark generated-bell screaming pageturn hen gull seagulls crow frog solo-laugh "
    "audience-laugh electronic "
    "vacuum train fireworks acted-emotion generated-siren generated-motor generated-rain",
    1.5: "film-broadcast grunt burping snoring lecture generated-engine",
    0.6: "baby-laugh generated-flowing-laugh generated-applause generated-audience-laugh",
    0.4: "words syllable exclamation prompt",
    0.3: "generated-laugh generated-singing generated-scream generated-cheering",
    0.1: "note",
}
WEIGHT_OF = {kind: weight for weight, kinds in WEIGHTS.items() for kind in kinds.split()}
NAMED_WEIGHT = 2.5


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
        elif span.label == "speech" and clip.kind == "song":
            changes["speech: in a song, so absent"] += 1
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
    if not mentioned & {"speech", "laughter"} and clip.kind not in VOCAL | SUNG | {"song"}:
        times = heard.times[heard.label("speech") > 0.85]
        changes["speech: absence doubted"] += bool(len(times))
        yield from around(times, YAMNET_REACH_S, "speech", sure=False)


def taught(source: Source, folder: Path, changes: Counter[str]) -> Clip:
    """The clip with its spans, those of the named sounds included."""
    clip = source.clip
    if clip.dataset == "generated":
        spans = [timed(span, clip.path) for span in clip.spans]
        return replace(clip, spans=(*spans, *sound_spans(clip, None)))
    heard = Hearing(folder, clip.path.stem)
    found = checked(clip, heard, changes) if source.labelled else spans_of(clip.kind, heard)
    clip = replace(clip, path=heard.audio, spans=tuple(found))
    spans = [s for s in (*clip.spans, *sound_spans(clip, heard)) if s.start < heard.seconds - 0.05]
    spoken = clip.kind == "song" and heard.classes(LIKE_SPEECH).mean() > 0.04
    return replace(clip, spans=tuple(spans), kind="rap" if spoken else clip.kind)


def weight_of(clip: Clip) -> float:
    named = any(clip.kind in sound.kinds for sound in SOUNDS) and clip.dataset != "generated"
    return WEIGHT_OF.get(clip.kind, NAMED_WEIGHT if named else 1)


def weighted_and_named(clips: list[Clip], folder: Path) -> Iterator[Clip]:
    """The net also learns to name kinds, so assorted clips take YAMNet's likeliest class."""
    classes = {
        clip.path: Hearing(folder, clip.path.stem).likeliest_class()
        for clip in clips
        if clip.kind in ASSORTED - VOCAL
    }
    counts = Counter(classes.values())
    for clip in clips:
        name = classes.get(clip.path, "")
        kind = name if counts[name] >= FEWEST_OF_A_CLASS else clip.kind
        yield replace(clip, kind=kind, weight=weight_of(clip))


def write_corpus(folder: Path, sources: list[Source]) -> None:
    """The named sounds have a table of their own, so that the classic models do not learn them."""
    folder.mkdir(parents=True, exist_ok=True)
    named = [(os.path.relpath(source.clip.path, folder), source) for source in sources]
    tables: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    rows: list[tuple[object, ...]] = []
    for path, source in named:
        clip = source.clip
        for span in clip.spans:
            if span.label in BUILT_IN:
                row = (path, f"{span.start:.3f}", f"{min(span.end, 1e5):.3f}", span.label)
                tables["events.tsv" if span.sure else "unsure.tsv"].append(row)
            else:
                row = (path, f"{span.start:.3f}", f"{span.end:.3f}", span.label)
                tables[SOUND_SPANS].append((*row, int(span.sure)))
        labels = ";".join(sorted(clip.labels.intersection(BUILT_IN)))
        credit = (source.licence, source.author, source.origin, source.seconds)
        rows.append((path, labels, clip.kind, clip.group, clip.dataset, clip.weight, *credit))
    for name, spans in tables.items():
        header = "filename onset offset event_label" + " sure" * (name == SOUND_SPANS)
        write_table(folder / name, header, spans)
    header = "path labels kind group dataset weight licence author source seconds"
    write_table(folder / "clips.csv", header, rows)


def read_with_sounds(folder: Path) -> list[Clip]:
    spans: dict[Path, list[Span]] = defaultdict(list)
    with (folder / SOUND_SPANS).open(encoding="utf-8") as file:
        for path, start, end, label, sure in list(csv.reader(file, delimiter="\t"))[1:]:
            spans[folder / path].append(Span(label, float(start), float(end), sure == "1"))
    return [replace(c, spans=(*c.spans, *spans[c.path])) for c in read_corpus(folder)]


def write_table(path: Path, header: str, rows: list[tuple[object, ...]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerows([header.split(), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heard", type=Path, help="the folder that recipes.listen wrote")
    parser.add_argument("material", type=Path, help="the folder with corpus/ and unlabelled/")
    parser.add_argument("corpora", type=Path, nargs="+", help="what the recipe gathered")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--open", action="store_true", help="keep only openly licensed audio")
    args = parser.parse_args()
    sources = split_material(args.material)[0]
    sources += [source for corpus in args.corpora for source in labelled_sources(corpus)]
    sources = [source for source in sources if source.is_open or not args.open]
    changes: Counter[str] = Counter()
    clips = weighted_and_named([taught(s, args.heard, changes) for s in sources], args.heard)
    write_corpus(args.output, [replace(s, clip=c) for s, c in zip(sources, clips, strict=True)])
    for change, count in sorted(changes.items()):
        print(f"{count:5} clips  {change}")


if __name__ == "__main__":
    main()
