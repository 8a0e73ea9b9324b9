"""Many composed scenes as arrays of features and truth, kept on disk between runs."""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from earmark import features
from earmark.arrays import Floats
from earmark_training import scenes
from earmark_training.corpus.decoding import StoredClip
from earmark_training.jobs.cache import fingerprint
from earmark_training.jobs.workers import map_with_progress
from earmark_training.scenes.composer import Composer
from earmark_training.scenes.mixer import SCENE_SECONDS
from earmark_training.scenes.teacher import Listen

Describe = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Scenes:
    """The first two axes of every array are scene and time."""

    features: NDArray[np.float16]
    truth: NDArray[np.int8]
    kinds: NDArray[np.int16]  # an index into the corpus's kinds, or -1 for no clip's sound
    key: str  # differs whenever the scenes do
    heard: NDArray[np.float16] | None = None  # a teacher's log-odds, in its own longer steps
    sounds: int = 0  # so many of the truth's columns, the last ones, are named sounds

    @property
    def labels(self) -> int:
        return int(self.truth.shape[2]) - self.sounds


@dataclass(frozen=True)
class SceneMaker:
    clips: Sequence[StoredClip]
    labels: tuple[str, ...]
    seed: tuple[int, ...]
    work_dir: Path
    jobs: int
    sounds: tuple[str, ...] = ()

    def make(
        self,
        describe: Describe,
        *,
        hours: float,
        task: str,
        overlaps: bool,
        listen: Listen | None = None,
    ) -> Scenes:
        """Scene `i` depends on the seed and on `i` alone, not on the number of jobs."""
        count = math.ceil(hours * 3600 / SCENE_SECONDS)
        inputs = (self.clips, self.labels, self.seed, count, describe.__name__, overlaps, listen)
        key = fingerprint(*inputs, self.sounds, code=(scenes, features))
        folder = self.work_dir / f"scenes-{key}"
        names = ("features", "truth", "kinds", *(["heard"] if listen else []))
        paths = [folder / f"{name}.npy" for name in names]
        if not (folder / "complete").exists():
            folder.mkdir(exist_ok=True)
            (folder / "maker.pickle").write_bytes(pickle.dumps(self))
            render = partial(_render, folder / "maker.pickle", describe, listen, overlaps=overlaps)
            _fill(paths, render, count, jobs=self.jobs, task=task)
            (folder / "complete").touch()
        described, truth, kinds, *heard = (np.load(path, mmap_mode="r") for path in paths)
        return Scenes(described, truth, kinds, key, heard[0] if heard else None, len(self.sounds))


def _fill(
    paths: list[Path],
    render: Callable[[int], tuple[NDArray[np.generic], ...]],
    count: int,
    *,
    jobs: int,
    task: str,
) -> None:
    arrays: list[np.memmap] = []
    for index, parts in enumerate(map_with_progress(render, range(count), jobs=jobs, task=task)):
        arrays = arrays or [
            open_memmap(path, "w+", part.dtype, (count, *part.shape))
            for path, part in zip(paths, parts, strict=True)
        ]
        for array, part in zip(arrays, parts, strict=True):
            array[index] = part
    for array in arrays:
        array.flush()


@cache
def _load(maker_file: Path) -> tuple[Composer, dict[str, int], tuple[int, ...]]:
    """Once per process: sending the clips along with every scene would cost more than the scene."""
    maker: SceneMaker = pickle.loads(maker_file.read_bytes())
    kinds = sorted({stored.clip.kind for stored in maker.clips})
    composer = Composer(maker.clips, maker.labels, sounds=maker.sounds)
    return composer, {k: i for i, k in enumerate(kinds)}, maker.seed


def _render(
    maker_file: Path, describe: Describe, listen: Listen | None, index: int, *, overlaps: bool
) -> tuple[NDArray[np.generic], ...]:
    composer, kinds, seed = _load(maker_file)
    scene = composer.compose(np.random.default_rng([*seed, index]), overlaps=overlaps)
    loudest = np.array([kinds.get(kind, -1) for kind in scene.kinds], np.int16)
    heard = [listen(scene.samples).astype(np.float16)] if listen else []
    return describe(scene.samples).astype(np.float16), scene.truth, loudest, *heard
