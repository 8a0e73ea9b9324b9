"""Opening users' files, and naming them."""

import os
import re
from typing import BinaryIO

from earmark.errors import InvalidOptionError, UnreadableFileError


def open_file(path: str | os.PathLike[str]) -> BinaryIO:
    if "\0" in (text := os.fsdecode(path)):
        raise UnreadableFileError(
            f"{text!r:.60} is no path: it holds a NUL character. Give a file's content as bytes."
        )
    refuse_url(text)
    if os.access(path, os.R_OK) and not os.path.isfile(path):
        raise UnreadableFileError(f"{path} is a folder, pipe or device. Give the path of a file.")
    try:
        return open(path, "rb")
    except OSError as error:
        raise UnreadableFileError(
            f"Cannot open {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def refuse_url(path: str) -> None:
    if re.match(r"[a-zA-Z][\w+.-]+://", path) and not os.path.exists(path):
        raise InvalidOptionError(
            f"{path!r:.80} is a URL, which Earmark does not fetch. Give a folder or a file, or "
            "pipe it in: curl -sL URL | earmark detect -"
        )


def display_name(name: str | bytes) -> str:
    """A file name as text that JSON and databases accept, whatever bytes it was made of."""
    return os.fsencode(name).decode(errors="replace").replace("\0", "\ufffd")
