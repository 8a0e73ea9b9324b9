"""The options of an analysis, the same over HTTP, on the command line and in Python."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from earmark.errors import InvalidOptionError

# About 30 years. It keeps every time far inside what a float counts exactly in samples.
MAX_SECONDS = 1e9
# Five steps. Below it there is no weakest place to choose.
_SHORTEST_LIMIT_S = 0.5
ALL_LABELS = "all"
SILENCE = "silence"
SILENCE_RANGE_DB = 100  # the level under full scale at which its score reaches 1


@dataclass(frozen=True)
class PerLabel:
    """A number for one label, or without a label for all. As text: `music:0.6`, or `0.6`."""

    label: str | None
    value: float
    # As it was typed: the hash behind an Idempotency-Key is of this spelling.
    text: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        label, colon, number = text.rpartition(":")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        return cls(label if colon else None, value, text)

    def __str__(self) -> str:
        if self.text is not None:
            return self.text
        number = str(self.value).removesuffix(".0")
        return number if self.label is None else f"{self.label}:{number}"

    def __repr__(self) -> str:
        return repr(str(self))


def _within(least: float, most: float, allowed: str) -> PlainValidator:
    def check(given: object) -> PerLabel:
        number = PerLabel.parse(given) if isinstance(given, str) else given
        if not (isinstance(number, PerLabel) and least <= number.value <= most):
            raise ValueError(f"Give {allowed}, for all labels or for one: 0.5 or speech:0.5")
        return number

    return PlainValidator(check, json_schema_input_type=str)


def _level_as_score(given: object) -> object:
    """`silence:-40`, `silence:-40dB` and a bare `-40dB` are `silence:0.4`."""
    text = str(given).replace("\N{MINUS SIGN}", "-")
    level = re.fullmatch(
        rf"\s*(?:({SILENCE})\s*:\s*)?-([0-9]{{1,3}}(?:\.[0-9]*)?)\s*(dB(?:FS)?)?\s*", text, re.I
    )
    if not (level and (level[1] or level[3])):
        return given
    if not 1 <= float(level[2]) <= SILENCE_RANGE_DB:
        raise ValueError(f"Give a level from -1 to -{SILENCE_RANGE_DB} dB, such as silence:-40")
    return PerLabel(SILENCE, float(level[2]) / SILENCE_RANGE_DB, text)


_AS_TEXT = PlainSerializer(str, return_type=str)
_Score = Annotated[
    PerLabel, _within(0, 1, "a number from 0 to 1"), BeforeValidator(_level_as_score), _AS_TEXT
]
_Seconds = Annotated[PerLabel, _within(0, MAX_SECONDS, "seconds, from 0 up"), _AS_TEXT]
_Limit = Annotated[
    PerLabel,
    _within(_SHORTEST_LIMIT_S, MAX_SECONDS, f"seconds, from {_SHORTEST_LIMIT_S} up"),
    _AS_TEXT,
]


def _number_or_all(given: object, validate: ValidatorFunctionWrapHandler) -> object:
    """One finding, where Pydantic would give one for each type."""
    try:
        return validate(given.strip().lower() if isinstance(given, str) else given)
    except ValidationError as error:
        raise ValueError("Give a track's number, counted from 0, or all") from error


TrackChoice = Annotated[Annotated[int, Field(ge=0)] | Literal["all"], WrapValidator(_number_or_all)]


class CheckedModel(BaseModel):
    """What a user gives: options or filters."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def checked(cls, **values: object) -> Self:
        """A value of None stands for the default."""
        try:
            return cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            raise InvalidOptionError(describe_errors(error.errors())) from error


class Options(CheckedModel):
    model: list[str] = []
    """Run only these models. Repeatable."""
    label: list[str] = []
    """Keep only these labels. `silence` and the named sounds, such as `dog`, come only if they are
    named here. `all` stands for every one. Repeatable."""
    threshold: list[_Score] = []
    """The score that counts as present, 0 to 1: `0.6` for all labels, or `laughter:0.3`.
    For silence, a level in decibels: `silence:-40`."""
    sustain: list[_Score] = []
    """A lower score at which a segment goes on, if it reaches the threshold somewhere: `0.3`, or
    `music:0.3`. A threshold that is given without it is the only one."""
    min_duration: list[_Seconds] = []
    """Drop segments shorter than this many seconds: `1`, or `music:5`."""
    min_gap: list[_Seconds] = []
    """Join segments that are less than this many seconds apart: `1`, or `speech:0.3`."""
    pad: list[_Seconds] = []
    """Widen each segment by this many seconds on both sides: `0.2`, or `speech:0.2`."""
    max_segment: list[_Limit] = []
    """Split longer segments where their score is weakest: `30`, or `speech:30`."""
    start: float = Field(0.0, ge=0, le=MAX_SECONDS)
    """Analyse from this second on. Times stay those of the whole file."""
    end: float | None = Field(None, gt=0, le=MAX_SECONDS)
    """Analyse up to this second."""
    track: TrackChoice | None = None
    """Which audio track, counted from 0, or `all` for their mix. Without it, a player's choice."""
    channel: int | None = Field(None, ge=0)
    """Which channel, counted from 0. Without it, the channels are mixed."""
    scores: bool = False
    """Add each label's score for every 96 ms."""
    peaks: bool = False
    """Add the waveform's peaks, for drawing it."""

    def changed(self, **values: object) -> Self:
        return self.checked(**dict(self) | values)


def describe_errors(errors: Iterable[Mapping[str, Any]], *, prefix: str = "") -> str:
    """Pydantic's findings as sentences that name the value and what it should be."""
    sentences = []
    for error in errors:
        path = [part for part in error["loc"] if part not in ("query", "path", "header", "body")]
        if len(path) == 2 and path[0] in Options.model_fields:
            path.pop()  # the value says which of a repeated option is meant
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
