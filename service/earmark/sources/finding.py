"""The recordings that a list of files and folders stands for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.sources.walking import walk

_MEDIA = (
    "3g2 3gp aac ac3 aif aifc aiff amr ape asf au avi bwf caf dts eac3 flac flv m2ts m4a m4b m4v "
    "mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv opus ra rm sph ts tta vob w64 wav webm "
    "wma wmv wv"
)
_MEDIA_SUFFIXES = {f".{suffix}" for suffix in _MEDIA.split()}


@dataclass(frozen=True)
class Input:
    path: Path
    name: Path  # within the folder that was given
    expected: bool  # False for a folder's file that may be a note or a picture, and no failure


def find_inputs(paths: Sequence[Path]) -> list[Input]:
    """Folders are searched in depth, through links, without hidden files. No file comes twice."""
    found: dict[str, Input] = {}
    for path in paths:
        for item in _walk(path) if path.is_dir() else [Input(path, Path(path.name), True)]:
            found.setdefault(os.path.abspath(item.path), item)
    return list(found.values())


def has_media_suffix(path: Path) -> bool:
    return path.suffix.lower() in _MEDIA_SUFFIXES


def _walk(folder: Path) -> Iterator[Input]:
    for found in walk(folder):
        if found.error:  # opening it fails again, and is reported like any bad file
            yield Input(folder / found.name, Path(found.name or folder.name), True)
        for entry in found.files:
            name = Path(found.name, entry.name)
            yield Input(folder / name, name, has_media_suffix(name))
