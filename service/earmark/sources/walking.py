"""Every folder below a folder, with its files."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path


@dataclass
class Folder:
    path: str  # absolute, with links resolved
    name: str  # within the folder that was given: empty, or ending in a slash
    files: list[os.DirEntry[str]] = field(default_factory=list)  # links that lead nowhere too
    error: OSError | None = None  # the listing failed


def walk(top: str | os.PathLike[str]) -> Iterator[Folder]:
    """In order of name, without hidden entries. Each folder comes once, however it is linked."""
    root = os.path.realpath(top)
    # A link to a folder above the root would bring in all of the root's neighbours.
    seen = {str(parent) for parent in Path(root).parents}
    # Linked folders come last, so that a folder within the root keeps its own name.
    waiting = deque([Folder(root, "")])
    while waiting:
        folder = waiting.popleft()
        if folder.path in seen:
            continue
        seen.add(folder.path)
        below = []
        for entry in _entries(folder):
            if not _is_folder(entry):
                folder.files.append(entry)
            elif entry.is_symlink():
                waiting.append(Folder(os.path.realpath(entry), f"{folder.name}{entry.name}/"))
            else:
                below.append(Folder(entry.path, f"{folder.name}{entry.name}/"))
        waiting.extendleft(reversed(below))
        yield folder


def _entries(folder: Folder) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder.path) as entries:
            return sorted((e for e in entries if e.name[0] != "."), key=attrgetter("name"))
    except OSError as error:
        folder.error = error
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # opening it fails again, and is reported like any bad file
        return False
