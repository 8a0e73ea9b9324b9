"""Results that a client has edited, checked before they are written in any format."""

from collections.abc import Sequence

from earmark.detection.segments import in_order, tidied, totals_of
from earmark.errors import InvalidOptionError, TooLargeError
from earmark.options import MAX_SECONDS
from earmark.results import Analysis, AudioInfo, ModelResult, Segment

_LONGEST_NAME, _LONGEST_LABEL = 5000, 200
_MOST_MODELS, _MOST_LABELS = 100, 1000
# A player's idea of where a recording ends differs a little from the decoder's.
_OVERHANG_S = 0.25


def checked(analysis: Analysis) -> Analysis:
    """Formats repeat names on every line, so these limits keep a reply in step with its request."""
    audio = analysis.audio
    if not 0 <= audio.start <= audio.start + audio.duration <= MAX_SECONDS:
        raise InvalidOptionError(
            "audio.start or audio.duration is out of range. Give seconds from 0 up."
        )
    _refuse_over(_LONGEST_NAME, len(audio.name), "characters in audio.name")
    _refuse_over(_MOST_MODELS, len(analysis.results), "results")
    results = [with_segments(result, result.segments) for result in analysis.results]
    return analysis.model_copy(update={"results": results})


def with_segments(result: ModelResult, segments: Sequence[Segment]) -> ModelResult:
    """Overlaps within a label are merged, and the totals are summed anew."""
    labels = list(dict.fromkeys([*result.totals, *(segment.label for segment in segments)]))
    _refuse_over(_MOST_LABELS, len(labels), "labels in a result")
    _refuse_over(_LONGEST_LABEL, max(map(len, labels), default=0), "characters in a label")
    _refuse_over(_LONGEST_LABEL, len(result.model), "characters in a model's name")
    if not _are_tidy(ordered := in_order(segments)):
        _check_each(segments)
        ordered = in_order(tidied(segments))
    return result.model_copy(update={"segments": ordered, "totals": totals_of(ordered, labels)})


def _are_tidy(ordered: Sequence[Segment]) -> bool:
    """Most lists are as Earmark gave them, and seeing that is much quicker than tidying them."""
    reached: dict[str, float] = {}
    for s in ordered:
        start, end = s.start, s.end
        if not reached.get(s.label, 0) <= start < end <= MAX_SECONDS:
            return False
        if round(start * 1000) / 1000 != start or round(end * 1000) / 1000 != end:
            return False
        reached[s.label] = end
    return all(map(str.strip, reached))


def _check_each(segments: Sequence[Segment]) -> None:
    for s in segments:
        if not (s.label.strip() and 0 <= round(s.start, 3) < round(s.end, 3) <= MAX_SECONDS):
            raise InvalidOptionError(
                f"The segment {s.label!r:.80} runs from {s.start:g} to {s.end:g}. "
                "Give it a label, and make it end after it starts."
            )


def within(audio: AudioInfo, segments: Sequence[Segment]) -> list[Segment]:
    """For segments that are to be stored, which must lie on the sound."""
    first, last = audio.start, round(audio.start + audio.duration, 3)
    for s in segments:
        if not s.label.isprintable():
            raise InvalidOptionError(f"{s.label!r:.80} is no label. Give it plain characters.")
        if not first <= round(s.start, 3) < last or s.end > last + _OVERHANG_S:
            raise InvalidOptionError(
                f"The segment {s.label!r:.80} runs from {s.start:g} to {s.end:g}. "
                f"Make it lie between {first:g} and {last:g} s."
            )
    return [s.model_copy(update={"end": last}) if s.end > last else s for s in segments]


def _refuse_over(most: int, count: int, what: str) -> None:
    if count > most:
        raise TooLargeError(f"There are {count:,} {what}. Give at most {most:,}.")
