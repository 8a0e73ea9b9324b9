"""Recordings' names: comparing them as people do, and keeping them apart."""

import itertools
import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence


def folded(name: str) -> str:
    """The same for any letter case, and for either way of writing an accent."""
    return unicodedata.normalize("NFC", name.casefold())


def distinct(
    names: Sequence[str],
    longer: Callable[[int, str], str | None],
    *,
    key: Callable[[str], str] = str,
) -> list[str]:
    """Names that clash grow by `longer(place, name)` while they can, and are then numbered."""
    result = list(names)
    growing = True
    while growing:
        counts, growing = Counter(map(key, result)), False
        for place, name in enumerate(result):
            if counts[key(name)] > 1 and (grown := longer(place, name)):
                result[place], growing = grown, True
    others: dict[str, Iterator[str]] = {}
    for place, name in enumerate(result):
        if key(name) in others:
            result[place] = next(x for x in others[key(name)] if key(x) not in counts)
            counts[key(result[place])] = 1
        elif counts[key(name)] > 1:
            others[key(name)] = numbered(name)
    return result


def with_parent(name: str, path: str) -> str | None:
    """`2024/show.wav` for `show.wav` at `/radio/2024/show.wav`. None if no folder is left."""
    # Without a drive's letter or a URL's scheme.
    parts = [part for part in path.replace(os.sep, "/").split("/") if part and part[-1] != ":"]
    depth = name.count("/") + 2
    return f"{parts[-depth]}/{name}" if depth <= len(parts) else None


def numbered(name: str, first: int = 2) -> Iterator[str]:
    """`show (2).wav`, `show (3).wav` and so on."""
    stem, suffix = posixpath.splitext(name)
    return (f"{stem} ({number}){suffix}" for number in itertools.count(first))


def told_apart(namesakes: Sequence[tuple[str, str, str | None]]) -> list[str]:
    """Names for recordings that share one, each given as its id, name and path, the oldest first.

    Files in different places gain a folder, and may then need more. Others gain their id.
    """
    names = [name for _, name, _ in namesakes]
    if len({path for _, _, path in namesakes if path}) > 1:
        grown = [(path and with_parent(name, path)) or name for _, name, path in namesakes]
        if grown != names:
            return grown
    stem, suffix = posixpath.splitext(names[0])
    return [names[0], *(f"{stem} ({own_id[:8]}){suffix}" for own_id, _, _ in namesakes[1:])]
