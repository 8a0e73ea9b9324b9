"""Gather openly licensed speech, music and sound effects from Debian packages into a corpus.

Labels come from folder and file names. `teach.py` then checks them and adds the spans.
"""

import argparse
import csv
import hashlib
import random
import re
import subprocess
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.arrays import Floats
from earmark.audio import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.errors import EarmarkError

EXCERPT = 12 * SAMPLE_RATE
SHORTEST = SAMPLE_RATE // 4


@dataclass(frozen=True)
class Source:
    package: str
    pattern: str
    label: str
    kind: str
    most: int = 40


SOURCES = (
    Source("fillets-ng-data-cs", r"/cs/", "speech", "dialogue", 400),
    Source("fillets-ng-data-nl", r"/nl/", "speech", "dialogue", 300),
    Source("tuxpaint-stamps-default", r"_desc", "speech", "words", 900),
    Source(
        "hedgewars-data",
        r"voices/(?!Singer|Robot).*/(?!Laugh|Poison|Jump|O[ow]|Hmm|Firepunch)[^/]*$",
        "speech",
        "exclamation",
        300,
    ),
    Source("hedgewars-data", r"voices/(?!Singer|Robot).*/Laugh", "laughter", "game-laugh"),
    Source("wesnoth-1.16-data", r"laugh", "laughter", "game-laugh"),
    Source("hedgewars-data", r"voices/.*/(Poison|Jump|Ooff|Ow\d)", "", "grunt", 100),
    Source("wesnoth-1.16-data", r"core/sounds/.*(hit|die|groan|hiss)", "", "grunt", 150),
    Source("tuxpaint-stamps-default", r"animals/(?!.*_desc)", "", "animal", 200),
    Source("tuxpaint-stamps-default", r"(household|vehicles|town)/(?!.*_desc)", "", "effect", 80),
    Source("lincity-ng-data", r"/sounds/", "", "effect", 140),
    Source("ufoai-sound", r"ambience/", "", "ambience", 100),
    Source("ufoai-sound", r"(soldiers|civilians)/", "", "grunt", 60),
    Source("colobot-common-sounds", r"/sounds/", "", "effect", 80),
    Source("sonic-pi-samples", r"/loop_", "music", "drum-loop"),
    Source("colobot-common-sounds", r"/music/", "music", "soundtrack"),
    Source("drascula-music", r"/audio/", "music", "soundtrack"),
    Source("fillets-ng-data", r"/music/", "music", "soundtrack"),
    Source("fretsonfire-songs-muldjord", r"/songs/", "music", "soundtrack"),
    Source("hedgewars-data", r"/Music/", "music", "soundtrack"),
    Source("hyperrogue-music", r"/music/", "music", "soundtrack"),
    Source("nexuiz-music", r"/music/", "music", "soundtrack"),
    Source("singularity-music", r"/music/", "music", "soundtrack"),
    Source("supertuxkart-data", r"/music/", "music", "soundtrack"),
    Source("wesnoth-1.16-music", r"/music/(?!silence)", "music", "soundtrack"),
)


def unpacked(package: str, downloads: Path) -> Path:
    """Download and unpack the package, without installing it."""
    folder = downloads / package
    if not folder.exists():
        subprocess.run(["apt-get", "download", package], cwd=downloads, check=True)
        archive = next(downloads.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    return folder


def chosen_files(source: Source, folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix in (".ogg", ".wav", ".flac")
        and not path.is_symlink()
        and re.search(source.pattern, f"/{path.relative_to(folder)}")
    )
    return random.Random(0).sample(files, min(source.most, len(files)))


def excerpts(samples: Floats) -> list[Floats]:
    shares = (0.25, 0.6) if len(samples) > 4 * EXCERPT else (0,)
    cuts = (samples[int(share * len(samples)) :][:EXCERPT] for share in shares)
    return [cut for cut in cuts if len(cut) >= SHORTEST and cut.any()]


def write_wav(path: Path, samples: Floats) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples / np.abs(samples).max() * 32000).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="where the packages are unpacked")
    parser.add_argument("corpus", type=Path, help="the corpus to write")
    args = parser.parse_args()
    args.downloads.mkdir(parents=True, exist_ok=True)
    args.corpus.mkdir(parents=True, exist_ok=True)
    rows = []
    for source in SOURCES:
        folder = unpacked(source.package, args.downloads)
        for path in chosen_files(source, folder):
            origin = f"{source.package}:{path.relative_to(folder)}"
            try:
                samples = read_samples(path)
            except EarmarkError as error:
                print(f"skipped {origin}: {error}")
                continue
            # Clips of one scene or voice pack, or excerpts of one track, stay together.
            voiced = source.label in ("speech", "laughter")
            group = str(path.parent.relative_to(args.downloads)) if voiced else origin
            for index, excerpt in enumerate(excerpts(samples)):
                name = hashlib.sha256(f"{origin}#{index}".encode()).hexdigest()[:12] + ".wav"
                write_wav(args.corpus / name, excerpt)
                rows.append(
                    {
                        "path": name,
                        "split": "train",
                        "labels": source.label,
                        "unsure": "",
                        "kind": source.kind,
                        "group": group,
                        "dataset": f"debian-{source.package}",
                        "source": origin,
                        "seconds": round(len(excerpt) / SAMPLE_RATE, 2),
                    }
                )
        print(source.package, source.kind, len(rows), flush=True)
    with (args.corpus / "clips.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
