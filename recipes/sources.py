"""The recordings that the recipe may learn from, each with its kind and its licence."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path

from earmark_training.corpus import Clip, read_corpus
from recipes.sounds import groups_for_testing

# The whole statement must match. A condition or a doubt after the licence's name makes it not open.
_OPEN = re.compile(
    r"(CC0(-1\.0|, freesound \d+)?|public domain|CC[- ]BY([- ]SA)?([- ]\d\.\d)?)"
    r"( \(clip: (CC0|CC-BY)\)| \(per OpenSLR [^)]*\))?"
)
# What the recipe gathers or makes by itself is under free licences throughout.
_OWN_DATASETS = {"debian", "sampled-instruments", "generated"}
# Offered as CC BY-SA, but cut from commercial shows.
_DOUBTED_DATASETS = {"AI-OpenMic"}
# Under the GNU Free Documentation License and the Free Art License, which are not for software.
_OTHER_LICENCES = re.compile("hedgewars-data/.*/voices/|amoebax-data/")
_EFFECTS = {"game-effects", "open-effects"}
# Kinds of the unlabelled recordings, from the folders and names that they had at their source.
_KIND_BY_NAME = {
    "household": {
        "gunshot": "/gun/",
        "glass": "/glass/",
        "water": "/water/",
        "alarm": "/alarm/",
        "crying": "/cry/",
    },
    "effect": {
        "gunshot": r"fire_gun/(?!brass|rocket)|(ar|pistol|rifle|small|shotgun)_fire",
        "engine": r"engine_(start|working)\w*/(?!electric)|_motor\w*idle|car_motor|motorbike",
        "dog": "_bark",
        "siren": "siren",
        "horn": "vehicle_horn",
        "bells": "church_bells",
        "scream": "_scream",
        "alarm": "alarm",
        "doorbell": "doorbell",
        "knock": "door_knock",
        "clock": "_tick",
        "fireworks": "fireworks",
        "explosion": "explosion",
        "helicopter": "helicopter",
        "aircraft": "airplane|_jet_",
        "thunder": "thunder",
        "rain": "(?<!t)rain|drizzle",
        "rooster": "rooster",
        "frog": "frog",
        "cow": "cow_moo",
        "bird": "_bird|canary|seagull|pigeon|owl_",
        "insect": "_bees?[_.]|cicada|cricket|grasshopper",
        "glass": "success_glass",
        "fire": "fire_crackle",
    },
}


@dataclass(frozen=True)
class Source:
    clip: Clip
    licence: str
    author: str
    origin: str
    seconds: str
    labelled: bool

    @property
    def is_open(self) -> bool:
        stated = _OPEN.fullmatch(self.licence) and self.clip.dataset not in _DOUBTED_DATASETS
        own = self.clip.dataset in _OWN_DATASETS and not _OTHER_LICENCES.match(self.origin)
        return own or bool(stated)


def _rows(folder: Path) -> dict[Path, dict[str, str]]:
    with (folder / "clips.csv").open(encoding="utf-8") as file:
        return {folder / row["path"]: row for row in csv.DictReader(file)}


def _source(clip: Clip, row: dict[str, str], *, labelled: bool) -> Source:
    licence, author = row.get("licence", ""), row.get("author", "")
    return Source(clip, licence, author, row["source"], row["seconds"], labelled)


def labelled_sources(corpus: Path, split: str = "train") -> list[Source]:
    rows = _rows(corpus)
    return [_source(c, rows[c.path], labelled=True) for c in read_corpus(corpus, split=split)]


def unlabelled_sources(folder: Path) -> list[Source]:
    sources = []
    for path, row in _rows(folder).items():
        kind = "effect" if row["kind"] in _EFFECTS else row["kind"]
        patterns = _KIND_BY_NAME.get(kind, {}).items()
        kind = next((own for own, pattern in patterns if re.search(pattern, row["source"])), kind)
        clip = Clip(path, (), row["source"], kind, row["dataset"])
        sources.append(_source(clip, row, labelled=False))
    return sources


def split_material(material: Path) -> tuple[list[Source], list[Source]]:
    """What may be learnt, and the test of the named sounds: `dev`, and groups held out for it."""
    dev = labelled_sources(material / "corpus", "dev")
    rest = labelled_sources(material / "corpus") + unlabelled_sources(material / "unlabelled")
    # Nearly all of this dataset's instruments play one note.
    rest = [
        replace(s, clip=replace(s.clip, kind="note"))
        if (s.clip.dataset, s.clip.kind) == ("FSD50K", "instrument")
        else s
        for s in rest
    ]
    # YAMNet learnt from AudioSet, and its labels there are loose. Only gunfire has no other source.
    fit = [s.clip for s in rest if s.clip.dataset != "AudioSet" or s.clip.kind == "gunshot"]
    held = groups_for_testing(fit, [source.clip for source in dev])
    return (
        [source for source in rest if source.clip.group not in held],
        dev + [source for source in rest if source.clip.group in held],
    )
