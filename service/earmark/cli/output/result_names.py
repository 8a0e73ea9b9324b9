"""What the results of a run are called."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from earmark.sources.finding import Input

# The limit of the common file systems.
_NAME_BYTES = 255


def result_stems(inputs: Sequence[Input]) -> dict[Input, str]:
    """`talk.mp3` gives `talk`, or where that would clash `talk.mp3`, and then `talk.mp3-2`."""
    wanted = Counter(short_stem(item).casefold() for item in inputs)
    stems, taken = {}, set()
    for item in inputs:
        alone = wanted[short_stem(item).casefold()] == 1
        stem = base = short_stem(item) if alone else str(item.name)
        number = 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{base}-{number}"
        taken.add(stem.casefold())
        stems[item] = stem
    return stems


def short_stem(item: Input) -> str:
    return str(item.name.with_suffix("") if item.expected and item.name.name else item.name)


def result_name(stem: str, suffix: str) -> str:
    """A name that would be too long loses its end, and gains a hash that keeps it unique."""
    path = Path(stem + suffix)
    name = os.fsencode(path.name)
    if len(name) <= _NAME_BYTES:
        return str(path)
    tail = f"-{hashlib.sha256(name).hexdigest()[:8]}{suffix}"
    return str(path.with_name(name[: _NAME_BYTES - len(tail)].decode(errors="ignore") + tail))
