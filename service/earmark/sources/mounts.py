"""Tells a file that was deleted from one whose disk is away.

A file's trail has a mark for each folder above it, from the top down: the folder's inode, followed
by `m` if a disk is mounted there. It is noted when the file is indexed.
"""

import os
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path

_MOUNT = "m"


class Presence(Enum):
    PRESENT = auto()
    GONE = auto()
    OUT_OF_REACH = auto()


class Disks:
    """The folders as they are now. Each is looked at once, so use an instance only briefly."""

    def __init__(self) -> None:
        self._marks = cache(_marks)
        self._is_empty = cache(_is_empty)

    def trail_to(self, path: str) -> str:
        return " ".join(self._marks(os.path.dirname(path)))

    def presence(self, path: str, trail: str) -> Presence:
        try:
            os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return Presence.OUT_OF_REACH if self._disk_is_away(path, trail) else Presence.GONE
        except OSError:
            return Presence.OUT_OF_REACH
        # Where a link has taken its place, the file lies elsewhere now.
        return Presence.PRESENT if os.path.realpath(path) == path else Presence.GONE

    def possible_swaps(self, path: str, trail: str, root: str) -> list[str]:
        """The folders from `root` down to the file at which another disk may stand now."""
        marks = zip(
            _folders_above(path), trail.split(), self._marks(os.path.dirname(path)), strict=False
        )
        return [
            folder
            for folder, then, now in marks
            if len(folder) >= len(root)
            and (then.endswith(_MOUNT) or (folder == root and now != then))
        ]

    def _disk_is_away(self, path: str, trail: str) -> bool:
        then, now = trail.split(), self._marks(os.path.dirname(path))
        if not now or not _mounts(then) <= _mounts(now):
            return True
        # An empty folder that is not the one that held the file looks like a mount point.
        deepest = len(now) - 1
        replaced = then[deepest : deepest + 1] != [now[deepest]]
        return replaced and self._is_empty(_folders_above(path)[deepest])


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in reversed(Path(path).parents)]


def _marks(folder: str) -> list[str]:
    """As far down as the folders exist."""
    marks, device = [], None
    with suppress(OSError):
        for path in [*_folders_above(folder), folder]:
            status = os.stat(path)
            marks.append(f"{status.st_ino}{_MOUNT * (device not in (None, status.st_dev))}")
            device = status.st_dev
    return marks


def _mounts(marks: list[str]) -> set[int]:
    return {depth for depth, mark in enumerate(marks) if mark.endswith(_MOUNT)}


def _is_empty(folder: str) -> bool:
    try:
        return all(name.startswith(".") for name in os.listdir(folder))
    except OSError:
        return True
