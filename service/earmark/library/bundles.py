"""Loaded bundles, kept between calls until their files change."""

import os
import pickle
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from earmark.detection.analyser import Analyser
from earmark.detection.bundle import Bundle, bundle_folder, load_bundle
from earmark.errors import InvalidOptionError
from earmark.library.arguments import Folder


def analyser_for(bundle: Folder) -> Analyser:
    try:
        folder = bundle_folder(bundle or os.environ.get("EARMARK_BUNDLE")).resolve()
    except (TypeError, ValueError) as error:
        raise InvalidOptionError(
            f"bundle={bundle!r:.80} is not valid. Give the path of a bundle's folder, or 'open'."
        ) from error
    try:
        states = [(path.name, path.stat()) for path in sorted(folder.iterdir())]
    except OSError:
        return Analyser(load_bundle(folder))
    return _loaded(folder, tuple((name, s.st_size, s.st_mtime_ns) for name, s in states))


@lru_cache(maxsize=4)
def _loaded(folder: Path, revision: object) -> Analyser:
    """`revision` is only part of the key: a bundle that was trained again is loaded again."""
    return Analyser(load_bundle(folder))


def packed(bundle: Bundle, models: Collection[str]) -> bytes:
    """For another process, which may not see the folder. The other models' graphs stay behind."""
    unused = {entry.name for entry in bundle.manifest.models}.difference(models)
    graphs, live, sounds = (
        {name: graph for name, graph in held.items() if name not in unused}
        for held in (bundle.graphs, bundle.live_graphs, bundle.sound_graphs)
    )
    return pickle.dumps(
        replace(bundle, graphs=graphs, live_graphs=live, sound_graphs=sounds, background=b"")
    )


@lru_cache(maxsize=4)
def unpacked(bundle: bytes) -> Analyser:
    """A pool of processes sends its function with every task, and the graphs should load once."""
    return Analyser(pickle.loads(bundle))
