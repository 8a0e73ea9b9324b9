"""The named sounds: which clips hold each, and when.

`sounds.tsv` gives each sound the kinds of clip that are examples of it, the kinds that are so near
that they count neither way, and YAMNet's classes for it. The times are model-labelled.
"""

import csv
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark_training.corpus import Clip, Span
from recipes.teachers import Hearing, around

# Clips of these kinds hold anything at all.
ASSORTED = {"effect", "ambience", "animal", "outdoors", "household", "nonspeech", "grunt"}
# Under the first score YAMNet hears none of a sound, and over the second it clearly does.
FAINT, CLEAR = 0.08, 0.6
# Where a clip's name or dataset leads us to expect the sound, less will do.
EXPECTED = 0.15
# Clips that only a file's name describes.
BY_NAME = {"debian", "mod-sounds", "CDDA CC-Sounds"}
TEST_CLIPS, MOST_TEST_SHARE = 10, 0.3


@dataclass(frozen=True)
class NamedSound:
    name: str
    description: str
    kinds: frozenset[str]
    near: frozenset[str]
    classes: tuple[str, ...]
    fixed: bool  # users rely on its name, so it ships even when it is weak
    brief: bool  # the others go on for seconds, and are smoothed for longer
    with_music: bool  # YAMNet hardly names it among instruments, and podcasts have it under talk


def _read(table: Path) -> Iterator[NamedSound]:
    for row in csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t"):
        kinds, near = (frozenset(row[column].split()) for column in ("kinds", "near"))
        classes = tuple(row["classes"].split("|"))
        traits = {column: row[column] == "yes" for column in ("fixed", "brief", "with_music")}
        yield NamedSound(row["name"], row["description"], kinds, near, classes, **traits)


SOUNDS = tuple(_read(Path(__file__).with_name("sounds.tsv")))


def sound_spans(clip: Clip, heard: Hearing | None) -> Iterator[Span]:
    """Generated clips need no teacher. A span without times holds wherever its clip is loud."""
    for sound in SOUNDS:
        if heard:
            yield from _checked(sound, clip, heard)
        elif clip.kind in sound.kinds | sound.near:
            yield Span(sound.name, sure=clip.kind in sound.kinds)


def _checked(sound: NamedSound, clip: Clip, heard: Hearing) -> Iterator[Span]:
    scores, name = heard.classes(sound.classes), sound.name
    # AudioSet's labels say only that a sound comes somewhere in ten seconds.
    loose = clip.dataset == "AudioSet"
    if clip.kind in sound.kinds and not loose:
        yield Span(name, sure=clip.dataset not in BY_NAME or scores.max() > FAINT / 4)
    elif clip.kind in sound.kinds | sound.near:
        yield Span(name, sure=False)
        least = FAINT / 2 if sound.with_music else EXPECTED if clip.kind in sound.kinds else CLEAR
        yield from around(heard.times[scores > least], 0.4, name, sure=True)
    elif loose or clip.kind in ASSORTED or clip.dataset in BY_NAME:
        faint = FAINT / 4 if sound.with_music else FAINT
        yield from around(heard.times[scores > faint], 1.0, name, sure=False)
        if "music" not in clip.labels and "speech" not in clip.labels:
            yield from around(heard.times[scores > CLEAR], 0.4, name, sure=True)


def groups_for_testing(train: Sequence[Clip], dev: Sequence[Clip]) -> set[str]:
    """Groups of `train` that no model may learn, so that each sound has about ten test clips."""
    held: set[str] = set()
    for sound in SOUNDS:
        own = [c for c in train if c.kind in sound.kinds and c.dataset not in BY_NAME]
        count = sum(c.kind in sound.kinds for c in dev)
        wanted = min(TEST_CLIPS, MOST_TEST_SHARE * (count + len(own)))
        groups = [clip.group for clip in own]
        for group in sorted(set(groups), key=lambda g: hashlib.sha256(g.encode()).digest()):
            # A large group is one microphone in one room.
            if count < wanted and groups.count(group) <= TEST_CLIPS / 3:
                held.add(group)
                count += groups.count(group)
    return held
