"""Gather openly licensed speech, music and sound effects from Debian packages into a corpus.

`debian_sources.tsv` labels files by their folders and names. `teach.py` then checks those labels.
"""

import argparse
import csv
import random
import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from recipes.corpus_writer import CorpusWriter
from recipes.debian_packages import unpacked

SOURCES = Path(__file__).with_name("debian_sources.tsv")
EXCERPT_S, SHORTEST_S = 12, 0.25


def chosen_files(folder: Path, pattern: str, most: int) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix in (".ogg", ".opus", ".wav", ".flac", ".mp3")
        and not path.is_symlink()
        and re.search(pattern, f"/{path.relative_to(folder)}")
    )
    if not files:
        raise SystemExit(f"No sound in {folder} matches {pattern!r}. Correct {SOURCES.name}.")
    return random.Random(0).sample(files, min(most, len(files)))


def excerpts(path: Path) -> Iterator[Floats]:
    """The start of a short file, or two stretches of a long one. Seeking saves most decoding."""
    with av.open(path, metadata_errors="ignore") as container:
        seconds = (container.duration or 0) / av.time_base
        for share in (0.25, 0.6) if seconds > 4 * EXCERPT_S else (0,):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="where the packages are unpacked")
    parser.add_argument("corpus", type=Path, help="the corpus to write")
    args = parser.parse_args()
    corpus = CorpusWriter(args.corpus)
    for source in csv.DictReader(SOURCES.read_text("utf-8").splitlines(), delimiter="\t"):
        folder = unpacked(source["package"], args.downloads)
        for path in chosen_files(folder, source["pattern"], int(source["most"])):
            origin = path.relative_to(args.downloads)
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


if __name__ == "__main__":
    main()
