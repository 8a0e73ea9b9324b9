"""Gather openly licensed speech, music and sound effects from Debian packages into a corpus.

`debian_sources.tsv` labels files by their folders and names. `teach.py` then checks those labels.
Where several rows match a file, the last one counts, so specific rows follow general ones.
"""

import argparse
import csv
import random
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import av
import numpy as np

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from recipes.corpus_writer import CorpusWriter
from recipes.debian_packages import unpacked

SOURCES = Path(__file__).with_name("debian_sources.tsv")
EXCERPT_S, SHORTEST_S, MOST_EXCERPTS = 12, 0.25, 4
SUFFIXES = (".ogg", ".oga", ".opus", ".wav", ".flac", ".mp3")
Source = dict[str, str]


def matching_files(folder: Path, pattern: str) -> list[Path]:
    files = [p for p in _sounds(folder) if re.search(pattern, f"/{p.relative_to(folder)}")]
    if not files:
        raise SystemExit(f"No sound in {folder} matches {pattern!r}. Correct {SOURCES.name}.")
    return files


@cache
def _sounds(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix in SUFFIXES and not p.is_symlink())


def chosen_files(sources: Iterable[Source], downloads: Path) -> dict[Path, Source]:
    """Each file that some row draws, with the last row that matches it."""
    last_match: dict[Path, Source] = {}
    drawn: list[Path] = []
    for source in sources:
        files = matching_files(unpacked(source["package"], downloads), source["pattern"])
        last_match |= dict.fromkeys(files, source)
        drawn += random.Random(0).sample(files, min(int(source["most"]), len(files)))
    return {path: last_match[path] for path in drawn}


def excerpts(path: Path) -> Iterator[Floats]:
    """The start of a short file, or a few stretches of a long one. Seeking saves most decoding."""
    with av.open(path, metadata_errors="ignore") as container:
        seconds = (container.duration or 0) / av.time_base
        count = min(MOST_EXCERPTS, int(seconds / (2 * EXCERPT_S)))
        for share in (np.arange(count) + 0.3) / count if count > 1 else (0,):
            if share:
                container.seek(int(share * seconds * av.time_base))
            resampler, fifo = av.AudioResampler("flt", "mono", SAMPLE_RATE), av.AudioFifo()
            for frame in container.decode(audio=0):
                frame.pts = None
                for converted in resampler.resample(frame):
                    fifo.write(converted)
                if fifo.samples >= EXCERPT_S * SAMPLE_RATE:
                    break
            if fifo.samples >= SHORTEST_S * SAMPLE_RATE and (cut := fifo.read()):
                samples = np.asarray(cut.to_ndarray()[0], np.float32)
                if samples.any():
                    yield samples


def write_clips(files: dict[Path, Source], downloads: Path, corpus: CorpusWriter) -> None:
    for path, source in files.items():
        origin = path.relative_to(downloads)
        try:
            cuts = list(excerpts(path))
        except av.FFmpegError as error:
            print(f"skipped {origin}: {error}")
            continue
        # Clips of one scene or voice pack, or excerpts of one track, stay together.
        group = origin.parent if source["label"] in ("speech", "laughter") else origin
        for index, samples in enumerate(cuts):
            corpus.add(
                samples,
                label=source["label"],
                kind=source["kind"],
                group=str(group),
                dataset="debian",
                source=f"{origin}#{index}",
            )
    corpus.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="where the packages are unpacked")
    parser.add_argument("corpus", type=Path, help="the corpus to write")
    args = parser.parse_args()
    sources = csv.DictReader(SOURCES.read_text("utf-8").splitlines(), delimiter="\t")
    write_clips(chosen_files(sources, args.downloads), args.downloads, CorpusWriter(args.corpus))


if __name__ == "__main__":
    main()
