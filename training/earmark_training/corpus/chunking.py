"""Fits users' recordings to the composer, which wants short clips with timed spans and groups."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE, STEP_SECONDS, to_samples
from earmark.intervals import difference, union, without
from earmark_training.corpus import Clip, Span
from earmark_training.corpus.decoding import StoredClip
from earmark_training.errors import CorpusError

FEWEST_EXAMPLES = 3
COUNTER_EXAMPLE = "\0counter-example"  # no label of a user's
_PIECE_S, _LONGEST_S = 12.0, 120.0
_MARGIN_S = 0.4
_WINDOW = 800
_LOUD_WITHIN_DB = 25.0
_PAUSE_S = 0.7


def check_examples(clips: Sequence[Clip], labels: Sequence[str]) -> None:
    """Needs no audio, so it comes before any long work."""
    for label in labels:
        spans = [s for clip in clips for s in clip.spans if s.sure and s.label == label]
        if len(spans) < FEWEST_EXAMPLES:
            raise CorpusError(
                f"{spans[0].origin}: {label!r} has {len(spans)} example(s), and a class needs at "
                f"least {FEWEST_EXAMPLES}. Add more, or correct the name if it is misspelt."
            )


def timed_spans(clip: Clip, seconds: float, read: Callable[[], Floats]) -> tuple[Span, ...]:
    """A label of the whole clip holds where the clip is loud. Other spans must start inside it."""
    spans: list[Span] = []
    for span in clip.spans:
        if span.sure and span.end == math.inf:
            spans += [replace(span, start=a, end=b) for a, b in _loud_stretches(read(), clip)]
        elif span.sure and span.start >= seconds:
            raise CorpusError(
                f"{span.origin}: {span.label!r} starts at {span.start:g} s, but "
                f"{clip.path.name} lasts {seconds:.2f} s. Give times in seconds."
            )
        else:
            spans.append(span)
    return tuple(spans)


def into_pieces(clips: Sequence[StoredClip]) -> list[StoredClip]:
    pieces: list[StoredClip] = []
    for stored in clips:
        spans = timed_spans(
            stored.clip, stored.length / SAMPLE_RATE, partial(stored.read, 0, stored.length)
        )
        stored = replace(stored, clip=replace(stored.clip, spans=spans))
        # A corpus that names groups has been cut into clips already.
        whole = stored.clip.group and stored.length <= to_samples(_LONGEST_S)
        pieces += [stored] if whole else _cut(stored)
    return _grouped(pieces)


def without_doubt(pieces: Sequence[StoredClip], label: str) -> list[StoredClip]:
    """The stretches in which the label is known to be present or absent.

    A few counter-examples would hardly ever be drawn from among hours that nobody has checked.
    What was singled out from such hours as not the label gets the label COUNTER_EXAMPLE.
    """
    known = []
    for piece in pieces:
        own = [span for span in piece.clip.spans if span.label == label]
        unsure, sure = (union((s.start, s.end) for s in own if s.sure == x) for x in (False, True))
        if doubted := difference(unsure, sure):
            parts = without((0, piece.length / SAMPLE_RATE), doubted)
            cut = (_part(piece, a, b - a) for a, b in parts if b - a >= STEP_SECONDS)
            known += [part if label in part.clip.labels else _denied(part) for part in cut]
        else:
            known.append(piece)
    return known


def _denied(stored: StoredClip) -> StoredClip:
    spans = (*stored.clip.spans, Span(COUNTER_EXAMPLE, 0, stored.length / SAMPLE_RATE))
    return replace(stored, clip=replace(stored.clip, spans=spans))


def _loud_stretches(samples: Floats, clip: Clip) -> list[tuple[float, float]]:
    windows = np.pad(samples, (0, -len(samples) % _WINDOW)).reshape(-1, _WINDOW)
    power = np.einsum("ij,ij->i", windows, windows)
    if not power.any():
        raise CorpusError(f"{clip.path} is silent, yet it has a label. Remove it.")
    window_s = _WINDOW / SAMPLE_RATE
    loud = np.flatnonzero(power >= power.max() * 10 ** (-_LOUD_WITHIN_DB / 10)) * window_s
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE_S) + 1)
    return [(float(run[0]), float(run[-1]) + window_s) for run in runs]


def _cut(stored: StoredClip) -> Iterator[StoredClip]:
    """Cut around the labelled stretches, so that a rare sound in a long file is still drawn."""
    seconds = stored.length / SAMPLE_RATE
    edges = [0.0]
    for span in sorted((s for s in stored.clip.spans if s.sure), key=lambda s: s.start):
        end = min(seconds, span.end + _MARGIN_S)
        if span.start - _MARGIN_S > edges[-1] or len(edges) == 1:
            edges += [max(0, span.start - _MARGIN_S), end]
        else:
            edges[-1] = max(edges[-1], end)
    for first, last in zip(edges, [*edges[1:], seconds], strict=True):
        count = math.ceil((last - first) / _PIECE_S)
        for start in np.linspace(first, last, count, endpoint=False).tolist():
            length_s = (last - first) / count
            piece = _part(stored, start, length_s)
            if piece.clip.spans or length_s > _MARGIN_S:
                yield piece


def _part(stored: StoredClip, start: float, length_s: float) -> StoredClip:
    spans = tuple(
        replace(s, start=max(0, s.start - start), end=s.end - start)
        for s in stored.clip.spans
        if s.end > start and s.start < start + length_s
    )
    return replace(
        stored,
        clip=replace(stored.clip, spans=spans),
        offset=stored.offset + to_samples(start),
        length=int(length_s * SAMPLE_RATE),
    )


def _grouped(pieces: list[StoredClip]) -> list[StoredClip]:
    """A file is a group. Where a label has too few files to hold some out, each piece is."""
    files: dict[str, set[object]] = {}
    for piece in pieces:
        for label in piece.clip.labels or {""}:
            files.setdefault(label, set()).add(piece.clip.group or piece.clip.path)
    grouped = []
    for piece in pieces:
        clip = piece.clip
        scarce = any(len(files[label]) < FEWEST_EXAMPLES for label in clip.labels or {""})
        group = clip.group or f"{clip.path}{f'#{piece.offset}' if scarce else ''}"
        kind = clip.kind or "+".join(sorted(clip.labels))
        grouped.append(replace(piece, clip=replace(clip, group=group, kind=kind)))
    return grouped
