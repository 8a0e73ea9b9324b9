"""What the results of a run are called."""

import hashlib
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from earmark.exports.tables import rttm_field
from earmark.exports.text import safe_stem, stem
from earmark.sources.files import display_name
from earmark.sources.listing import File
from earmark.sources.names import distinct, folded

# The limit of the common file systems.
_NAME_BYTES = 255


def result_stems(files: Sequence[File]) -> dict[File, str]:
    """`talk.mp3` gives `talk`, or where that would clash `talk.mp3`, and then `talk (2).mp3`."""

    def whole(place: int, stem: str) -> str | None:
        return files[place].name if stem != files[place].name else None

    return dict(zip(files, distinct(list(map(short_stem, files)), whole, key=folded), strict=True))


def short_stem(file: File) -> str:
    return posixpath.splitext(file.name)[0] if file.expected else file.name


def rttm_ids(files: Sequence[File]) -> dict[File, str]:
    """The bare `talk` that diarisation tools expect, with folders and extension if it must."""
    ladders = [[stem(f.name), short_stem(f), f.name] for f in files]

    def longer(place: int, name: str) -> str | None:
        return next((x for x in ladders[place] if len(x) > len(name)), None)

    ids = distinct([ladder[0] for ladder in ladders], longer, key=rttm_field)
    return dict(zip(files, map(display_name, ids), strict=True))


def result_name(stem: str, suffix: str) -> str:
    """A name that would be too long loses its end, and gains a hash that keeps it unique."""
    path = Path(stem + suffix)
    name = os.fsencode(path.name)
    if len(name) <= _NAME_BYTES:
        return str(path)
    tail = f"-{hashlib.sha256(name).hexdigest()[:8]}{suffix}"
    return str(path.with_name(name[: _NAME_BYTES - len(tail)].decode(errors="ignore") + tail))


def stored_file(identity: str, name: str) -> File:
    """With a name that cannot leave the output folder, whatever an upload called itself."""
    parts = [safe_stem(f"{part}.x") for part in name.split("/") if part.strip(". ")]
    return File(identity, "/".join(parts or ["audio"]), name, expected=True)
