"""A person's version of a recording's segments, which is kept beside the model's."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

from pydantic import BaseModel

from earmark.detection.plan import find_labels
from earmark.detection.segments import in_order, tidied, totals_of
from earmark.errors import InvalidOptionError, TooLargeError
from earmark.intervals import Interval, bridged, during, union, within, without
from earmark.results import AudioInfo, ModelResult, Segment
from earmark.store.encoding import Document

# A player's idea of where a recording ends differs a little from the decoder's.
_OVERHANG_S = 0.25
_TOUCHING_S = 0.0015
_LONGEST_LABEL, _MOST_LABELS = 64, 1000


class Corrections(BaseModel):
    """Stored as JSON, so it is part of the store's format."""

    segments: list[Segment] = []
    seen: dict[str, list[Interval]] = {}  # where a person vouches for each label
    edited: list[str] = []  # the labels that they changed

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        return cls.model_validate_json(zlib.decompress(packed))

    def moved(self, span: Interval, offset: float) -> Self:
        """What it says about one stretch, on a clock that is `offset` seconds ahead."""
        seen = {
            label: [(round(a + offset, 3), round(b + offset, 3)) for a, b in within(own, span)]
            for label, own in self.seen.items()
        }
        segments = clipped(self.segments, span, offset)
        return type(self)(segments=segments, seen=seen, edited=self.edited)


def joined(parts: Sequence[Corrections]) -> Corrections | None:
    """Of parts that do not overlap. A segment that runs from one into the next stays one."""
    if len(parts) < 2:
        return next(iter(parts), None)
    spans: dict[str, list[Interval]] = defaultdict(list)
    for part in parts:
        for label, own in part.seen.items():
            spans[label] += own
    return Corrections(
        segments=_mended((s for part in parts for s in part.segments), spans),
        seen={label: bridged(own, _TOUCHING_S) for label, own in spans.items()},
        edited=list(dict.fromkeys(label for part in parts for label in part.edited)),
    )


def corrected(
    document: Document, corrections: Corrections | None, sounds: Collection[str] = ()
) -> ModelResult:
    """The model speaks wherever nobody has vouched for a label.

    Of the named sounds, it has `sounds` and those that a person has corrected.
    """
    result = document.result({*sounds, *(corrections.seen if corrections else ())})
    extent = extent_of(document.analysis.audio)
    if corrections is None:
        return result
    segments = clipped(corrections.segments, extent)
    for s in result.segments:
        left = without((s.start, s.end), corrections.seen.get(s.label, ()))
        segments += [
            s.model_copy(update={"start": start, "end": end})
            for start, end in left
            if end - start > _OVERHANG_S or (start, end) == (s.start, s.end)
        ]
    segments = _mended(segments, corrections.seen)
    totals = totals_of(segments, [*result.totals, *corrections.seen])
    return result.model_copy(update={"segments": segments, "totals": totals})


def revised(
    document: Document,
    before: Corrections | None,
    given: Sequence[Segment],
    *,
    sounds: Sequence[str],
    confirmed: bool,
) -> Corrections | None:
    """The corrections that make `given` the whole list. None if that is only the model's own.

    A named sound stays the model's until a list that has it, or `sounds`, makes it differ.
    """
    analysis, named = document.analysis, document.sound_rules
    own, shown = document.result(named), corrected(document, before, named)
    segments, labels = _checked(given, list(shown.totals), analysis.audio)
    usual, vouched = analysis.results[0].totals, before.seen if before else {}
    stated = {*find_labels(sounds, labels), *vouched, *(s.label for s in segments)}
    labels = [x for x in labels if x in stated or x not in named]
    differing = [x for x in labels if _times(segments, x) != _times(own.segments, x)]
    labels = [x for x in labels if x in differing or x in vouched or x not in named]
    if not (differing or confirmed):
        return None
    changed = [x for x in labels if _times(segments, x) != _times(shown.segments, x)]
    whole = [extent_of(analysis.audio)]
    # An own label that was only marked here and there stays so until someone works on it.
    partly = {} if confirmed else vouched
    seen = {
        x: whole if x in usual or x in changed else partly.get(x, whole)
        for x in labels
        if x in usual or x in differing or x not in changed
    }
    # A label may also differ because the model is newer than the corrections.
    edited = [x for x in differing if x in changed or (before and x in before.edited)]
    heard = [s for s in segments if s.label in named]
    segments = [s for s in segments if s.label not in named]
    for label in named.keys() & seen.keys():
        for span in seen[label]:
            segments += clipped((s for s in heard if s.label == label), span)
    return Corrections(segments=in_order(segments), seen=seen, edited=edited)


def marked(
    document: Document,
    before: Corrections | None,
    label: str,
    present: Sequence[Interval],
    absent: Sequence[Interval],
) -> Corrections:
    """With one label set in some stretches, and nothing said about the rest."""
    known = [*corrected(document, before).totals, *document.sound_rules]
    before = before or Corrections()
    label = spelling_of(label, known)

    def checked(spans: Sequence[Interval]) -> list[Segment]:
        given = [Segment(label=label, start=start, end=end, confidence=1) for start, end in spans]
        return _checked(given, known, document.analysis.audio)[0]

    yes, denied = checked(present), _times(checked(absent), label)
    kept = [
        s.model_copy(update={"start": start, "end": end})
        for s in before.segments
        for start, end in without((s.start, s.end), denied if s.label == label else ())
    ]
    spans = union([*before.seen.get(label, ()), *_times(yes, label), *denied])
    return Corrections(
        segments=in_order(tidied([*kept, *yes])),
        seen=before.seen | {label: spans},
        edited=list(dict.fromkeys([*before.edited, label])),
    )


def extent_of(audio: AudioInfo) -> Interval:
    return audio.start, round(audio.start + audio.duration, 3)


def clipped(segments: Iterable[Segment], span: Interval, offset: float = 0) -> list[Segment]:
    return [
        s.model_copy(update={"start": round(own[0] + offset, 3), "end": round(own[1] + offset, 3)})
        for s in segments
        if (own := during((s.start, s.end), span))
    ]


def spelling_of(label: str, known: Collection[str]) -> str:
    """A known label in any letter case, or else a new one."""
    name = " ".join(label.split())
    if name in known:
        return name
    if same := next((x for x in known if x.casefold() == name.casefold()), None):
        return same
    if not (0 < len(name) <= _LONGEST_LABEL and name.isprintable()) or name == "*":
        raise InvalidOptionError(
            f"{label!r:.80} is no label. Give a name of 1 to {_LONGEST_LABEL} plain characters."
        )
    return name


def _checked(
    given: Sequence[Segment], known: Sequence[str], audio: AudioInfo
) -> tuple[list[Segment], list[str]]:
    """In order and without overlaps, and the labels with those that are new."""
    labels, spellings = dict.fromkeys(known), dict[str, str]()
    (first, last), segments = extent_of(audio), []
    for segment in given:
        if segment.label not in spellings:
            spellings[segment.label] = spelling_of(segment.label, labels)
            labels[spellings[segment.label]] = None
            if max(len(labels), len(spellings)) > _MOST_LABELS:
                raise TooLargeError(f"A recording can have {_MOST_LABELS:,} labels. Give fewer.")
        label = spellings[segment.label]
        start, end = round(segment.start, 3), min(round(segment.end, 3), last)
        if not first <= start < end or segment.end > last + _OVERHANG_S:
            raise InvalidOptionError(
                f"The segment {label!r} runs from {segment.start:g} to {segment.end:g}. "
                f"Make it end after it starts, and lie between {first:g} and {last:g} s."
            )
        confidence = round(segment.confidence, 3)
        segments.append(Segment(label=label, start=start, end=end, confidence=confidence))
    return in_order(tidied(segments)), list(labels)


def _mended(segments: Iterable[Segment], seen: Mapping[str, Sequence[Interval]]) -> list[Segment]:
    """Joins those that touch at the edge of a stretch. Elsewhere, a person has split them."""
    edges = {(label, edge) for label, own in seen.items() for span in own for edge in span}
    mended: list[Segment] = []
    for s in tidied(segments):
        last = mended[-1] if mended else s
        if last.label == s.label and last.end == s.start and (s.label, s.start) in edges:
            s = mended.pop().model_copy(update={"end": s.end})
        mended.append(s)
    return in_order(mended)


def _times(segments: Iterable[Segment], label: str) -> list[Interval]:
    return [(s.start, s.end) for s in segments if s.label == label]
