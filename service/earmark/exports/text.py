"""Names, labels and times, made fit for the place where they are written."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from earmark.results import Analysis, ModelResult, Segment

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# These are repeated for every segment, so their length would multiply the size of an export.
_NAME_LENGTH, _MODEL_LENGTH = 500, 64
# Looking these up takes a fifth of the time of formatting them.
TWO_DIGITS = [f"{number:02}" for number in range(240)]  # up to the highest frame rate
THREE_DIGITS = [f"{number:03}" for number in range(1000)]


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", encodable(text))


def recording_name(analysis: Analysis) -> str:
    return analysis.audio.name[-_NAME_LENGTH:]


def model_name(result: ModelResult) -> str:
    return result.model[:_MODEL_LENGTH]


def confidence_of(segment: Segment) -> float:
    """A corrected segment may claim any number."""
    claimed = segment.confidence
    return claimed if 0 < claimed < 1 else 1.0 if claimed >= 1 else 0.0


def stem(name: str) -> str:
    """The file's name without folders and extension."""
    return PurePosixPath(name.replace("\\", "/")).stem or "audio"


def safe_name(text: str) -> str:
    """A name that every file system takes, and that cannot leave its folder."""
    plain = re.sub(r'[<>:"|?*/\\]', "_", one_line(text)).strip(" .")
    return plain.encode()[:200].decode(errors="ignore") or "audio"


def safe_stem(name: str) -> str:
    return safe_name(stem(name))


def clock_time(seconds: float) -> str:
    """`01:02:03.450`."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes_seconds = f"{TWO_DIGITS[whole // 60 % 60]}:{TWO_DIGITS[whole % 60]}"
    return f"{whole // 3600:02}:{minutes_seconds}.{THREE_DIGITS[milliseconds]}"


def caption(analysis: Analysis, result: ModelResult, label: str) -> str:
    """The label, led by its model where several models share one file."""
    return one_line(f"{model_name(result)}:{label}" if len(analysis.results) > 1 else label)


def captioned(analysis: Analysis, escape: Callable[[str], str] = str) -> list[tuple[Segment, str]]:
    """Every model's segments, by start. `escape` is called once for each caption."""
    pairs = []
    for result in analysis.results:
        labels = {s.label for s in result.segments}
        texts = {label: escape(caption(analysis, result, label)) for label in labels}
        pairs += [(s, texts[s.label]) for s in result.segments]
    return sorted(pairs, key=lambda pair: (pair[0].start, pair[0].end))
