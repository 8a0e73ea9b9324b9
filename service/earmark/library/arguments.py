"""Python's way of giving options, as the typed values that every other edge makes too."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from earmark.errors import InvalidOptionError
from earmark.options import Options, PerLabel

Names = str | Sequence[str]
Numbers = float | Mapping[str, float] | None
Folder = str | os.PathLike[str] | None

_PER_LABEL = ("threshold", "sustain", "min_duration", "min_gap", "pad", "max_segment")


def options_from(**arguments: Any) -> Options:
    for name, given in arguments.items():
        if name in ("model", "label") and isinstance(given, str):
            arguments[name] = [given]
        elif name in _PER_LABEL and given is not None and not _is_parsed(given):
            pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
            arguments[name] = [_per_label(name, label, value) for label, value in pairs]
    return Options.checked(**arguments)


def _is_parsed(given: object) -> bool:
    """As commands and routes hand it to the archive."""
    return isinstance(given, list) and all(isinstance(number, PerLabel) for number in given)


def _per_label(option: str, label: object, value: Any) -> PerLabel:
    if label is None and isinstance(value, str):  # the spelling of the command line
        return PerLabel.parse(value)
    try:
        return PerLabel(None if label is None else str(label), float(value))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidOptionError(
            f"{option}={value!r:.80} is not valid. Give a number, for all labels or for one: "
            "0.5 or {'speech': 0.5}."
        ) from error
