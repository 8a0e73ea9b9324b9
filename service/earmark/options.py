"""The options of an analysis, the same over HTTP, on the command line and in Python."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from earmark.errors import InvalidOptionError

# About 30 years. It keeps every time far inside what a float counts exactly in samples.
MAX_SECONDS = 1e9


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    model: list[str] = []
    """Run only these models. Repeatable."""
    label: list[str] = []
    """Keep only these labels. Repeatable."""
    threshold: list[str] = []
    """The score that counts as present, 0 to 1: `0.6` for all labels, or `laughter:0.3`."""
    min_duration: list[str] = []
    """Drop segments shorter than this many seconds: `1`, or `music:5`."""
    min_gap: list[str] = []
    """Join segments that are less than this many seconds apart: `1`, or `speech:0.3`."""
    start: float = Field(0.0, ge=0, le=MAX_SECONDS)
    """Analyse from this second on. Times stay those of the whole file."""
    end: float | None = Field(None, gt=0, le=MAX_SECONDS)
    """Analyse up to this second."""
    track: int | None = Field(None, ge=0)
    """Which audio track, counted from 0. Without it, the first."""
    channel: int | None = Field(None, ge=0)
    """Which channel, counted from 0. Without it, the channels are mixed."""
    scores: bool = False
    """Add each label's score for every 96 ms."""
    peaks: bool = False
    """Add the waveform's peaks, for drawing it."""

    @classmethod
    def checked(cls, **values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidOptionError(describe_errors(error.errors())) from error


def describe_errors(errors: Iterable[Mapping[str, Any]], *, prefix: str = "") -> str:
    """Pydantic's findings as sentences that name the value and what it should be."""
    sentences = []
    for error in errors:
        path = [part for part in error["loc"] if part not in ("query", "path", "header", "body")]
        name = ".".join(map(str, path)) or "the input"
        name = (prefix + name).upper() if prefix else name
        if error["type"] == "extra_forbidden":
            close = get_close_matches(name.lower(), Options.model_fields, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "Remove it."
            sentences.append(f"There is no option {name!r:.80}. {advice}")
        elif error["type"] == "missing":
            sentences.append(f"{name} is missing. Add it.")
        else:
            rule = error["msg"].replace("Input should", "It should").removeprefix("Value error, ")
            sentences.append(f"{name}={error['input']!r:.80} is not valid. {rule}.")
    return " ".join(sentences[:5])
