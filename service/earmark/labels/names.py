"""Matches what a label file calls a recording with the recording's path."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from earmark.labels.spans import LabelFileError, Labelling

# Label Studio puts eight hex digits before the name of an upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_DEEPEST = 32
# What Earmark calls samples in memory, and a request's raw body.
_NAMELESS = ("audio", "upload")


def match(
    found: Sequence[Labelling], source: str, paths: Mapping[str, str]
) -> dict[str, list[Labelling] | LabelFileError]:
    """What the label file `source` says about each recording, given as its name and its path.

    The path is absolute, or for an upload just a name. A name that could mean two is refused.
    """
    by_name = grouped(found)
    nameless = {*by_name, *map(os.path.basename, paths.values())} & {"", *_NAMELESS}
    if not by_name or (len(by_name) == 1 and nameless):
        return {name: list(found) for name in paths}
    on_disk = all(map(os.path.isabs, paths.values()))
    by_key = defaultdict(list)
    for written in by_name:
        for key in keys_of_name(written if on_disk else f"/{written}"):
            by_key[key].append(written)
    matched: dict[str, list[Labelling] | LabelFileError] = {}
    takers: dict[str, str] = {}
    for name, path in paths.items():
        fitting = [
            (key.count("/"), written)
            for key in keys_of_path(PurePath(path))
            for written in by_key.get(key, ())
            if written == name or not (written in paths or (on_disk and _is_other(written, path)))
        ]
        closest = sorted({written for depth, written in fitting if depth == max(fitting)[0]})
        if name in closest:
            closest = [name]
        if len({keys_of_name(written)[0] for written in closest}) != 1:
            examples = " and ".join(f"{x!r:.80}" for x in (closest or list(by_name))[:2])
            matched[name] = LabelFileError(
                f"{source} names {examples}, and does not single out {os.path.basename(path)}. "
                "Write that recording's name in it, or choose the label file that belongs to it."
            )
            continue
        if (other := takers.setdefault(closest[0], name)) != name:
            raise LabelFileError(
                f"{closest[0]!r:.80} in {source} could mean {other} or {name}. Write those names "
                "in it, or export the segments again."
            )
        matched[name] = [labelling for written in closest for labelling in by_name[written]]
    return matched


def grouped(found: Sequence[Labelling]) -> dict[str, list[Labelling]]:
    """By the recording's name as it is written."""
    by_name = defaultdict(list)
    for labelling in found:
        by_name[labelling.recording].append(labelling)
    return dict(by_name)


def _is_other(written: str, path: str) -> bool:
    """A whole path that exists on this machine means that file, and no other of its name."""
    try:
        return os.path.isabs(written) and not os.path.samefile(written, path)
    except (OSError, ValueError):
        return False


def keys_of_path(path: PurePath) -> set[str]:
    """Every tail of the path, with and without its extension."""
    return {key for whole in (path, path.parent / path.stem) for key in _tails(str(whole))}


def keys_of_name(name: str) -> list[str]:
    """What to look for among the keys of paths, best first.

    An absolute path or a URL may come from another machine, so its folders need not all match.
    """
    tails = _tails(name)
    if not re.match(r"[/\\]|\w+:[/\\]", name):
        return tails[:1]
    return [*tails, *(_UPLOAD_PREFIX.sub("", tail) for tail in tails[-1:])]


def _tails(name: str) -> list[str]:
    # RTTM and Label Studio both write an underscore for a space.
    plain = re.sub(r'[\s;"]', "_", unicodedata.normalize("NFC", name).casefold())
    parts = [part for part in re.split(r"[/\\]", plain) if part not in ("", ".")][-_DEEPEST:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
