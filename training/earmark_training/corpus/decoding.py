"""The corpus decoded once into one file, which every mixing process maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.errors import EarmarkError
from earmark_training.corpus import Clip
from earmark_training.errors import CorpusError
from earmark_training.jobs.cache import fingerprint
from earmark_training.jobs.workers import map_with_progress


@dataclass(frozen=True)
class StoredClip:
    clip: Clip
    store: Path
    offset: int
    length: int

    def read(self, start: int, length: int) -> Floats:
        stored = _mapped(self.store)[self.offset : self.offset + self.length]
        return np.asarray(stored[start : start + length].astype(np.float32) / 32767, np.float32)


@cache
def _mapped(store: Path) -> NDArray[np.int16]:
    return np.asarray(np.memmap(store, np.int16, "r"))


def store_clips(clips: Sequence[Clip], work_dir: Path, *, jobs: int) -> list[StoredClip]:
    """Each clip at 16 kHz, scaled to a peak of 1."""
    files = [(clip.path.resolve(), clip.path.stat().st_mtime_ns) for clip in clips]
    store = work_dir / f"audio-{fingerprint(files)}.pcm"
    index = store.with_suffix(".npy")
    if not index.exists():
        lengths = []
        with store.open("wb") as file:
            paths = [clip.path for clip in clips]
            for samples in map_with_progress(_decode, paths, jobs=jobs, task="Decoding clips"):
                file.write(samples.tobytes())
                lengths.append(len(samples))
        np.save(index, lengths)
    sizes = np.load(index)
    offsets = np.cumsum(sizes) - sizes
    return [
        StoredClip(clip, store, int(offset), int(size))
        for clip, offset, size in zip(clips, offsets, sizes, strict=True)
    ]


def _decode(path: Path) -> NDArray[np.int16]:
    try:
        samples = read_samples(path)
    except EarmarkError as error:
        raise CorpusError(f"{path}: {error}") from error
    peak = float(np.abs(samples).max(initial=1e-12))
    return np.round(samples * (32767 / peak)).astype(np.int16)
