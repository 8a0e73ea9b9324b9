"""Settles which pieces of the source go into which files, and names them.

music         ########......##########
speech        ....######..............
keep music    [======]      [========]
remove music          [====]
  unless speech   [========]
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from earmark.cutting.options import CutOptions
from earmark.cutting.selection import Found
from earmark.cutting.time_map import Cut
from earmark.errors import EarmarkError
from earmark.exports.text import one_line
from earmark.intervals import SLIVER_S, Interval, difference, seconds_in, union, without

# Between two bursts of applause there is often a moment that is no song.
_SHORTEST_PART_S, _LONGEST_LULL_S = 1.0, 10.0
_LABEL_BYTES = 20
_ROUNDING_S = 1e-6


class NothingMatchesError(EarmarkError):
    """The cut would leave the recording as it is, or leave nothing of it."""

    code = "nothing_matches"


def refuse_if_empty(cut: Cut) -> None:
    """The analysis's warnings often tell why, such as a track that was not listened to."""
    if not cut.files:
        reasons = sorted(cut.warnings, key=lambda notice: notice.code != NothingMatchesError.code)
        raise NothingMatchesError(" ".join(notice.detail for notice in reasons))


@dataclass(frozen=True)
class PlannedFile:
    stem: str
    pieces: list[Interval]  # the last may end at infinity: with the recording's last sample
    label: str | None = None


def cut_stem(stem: str, options: CutOptions) -> str:
    """The name of the joined file, or of the time map of several files."""
    labels = _as_name("-".join(label.strip().lower() for label in options.labels))
    if options.split_at:
        return f"{stem}-parts"
    return f"{stem}-{'without-' * bool(options.remove)}{labels}{'-clips' * options.as_clips}"


def plan_files(found: Found, options: CutOptions, stem: str) -> list[PlannedFile]:
    """In the order of their starts. Where no segment is removed, that is the whole recording."""
    matches = _matches(found, options)
    matched = union(piece for piece, _ in matches)
    name = cut_stem(stem, options)
    if options.keep and options.as_clips:
        files = [
            PlannedFile(f"{stem}-{number}-{_as_name(label)}", [piece], label)
            for number, (piece, label) in zip(_numbers(matches, 3), matches, strict=True)
        ]
    elif options.split_at:
        others = found.anywhere(set(found.by_label) - set(found.names(options.labels)))
        parts = _parts(found.extent, matched, others) if matched else [found.extent]
        files = _one_each(stem, _bounded(parts, *options.limits_s(None)), digits=2)
    else:
        pieces = matched if options.keep else without(found.extent, matched)
        if options.as_clips:
            clips = _bounded(pieces, *options.limits_s(None))
            files = _one_each(name.removesuffix("-clips"), clips, digits=3)
        else:
            files = [PlannedFile(name, pieces)] if pieces else []
    return [_to_last_sample(file, found.extent[1], options) for file in files]


def why_unmatched(found: Found, options: CutOptions) -> str | None:
    """The start of a sentence, if no segment counts."""
    if _matches(found, options):
        return None
    labels = found.names(options.labels)
    reason = f"There is no {one_line(' or '.join(labels))}"
    if found.anywhere(found.names(options.unless)):
        reason += f" apart from {one_line(' or '.join(options.unless))}"
    return reason + " that is long enough" * bool(options.min_duration)


def _matches(found: Found, options: CutOptions) -> list[tuple[Interval, str]]:
    """The pieces that count, each with its label, by start."""
    exceptions = found.anywhere(found.names(options.unless))
    matches = []
    for label in found.names(options.labels):
        pieces = difference(found.by_label[label], exceptions)
        shortest_s, longest_s = options.limits_s(label) if options.keep else (0, math.inf)
        if not (options.keep and options.as_clips):
            pieces, longest_s = union(pieces), math.inf
        matches += [(piece, label, longest_s) for piece in _bounded(pieces, shortest_s, longest_s)]
    # Of equally long ones, the earliest.
    matches.sort(key=lambda match: (round(match[0][0] - match[0][1], 6), match))
    return sorted(
        ((min(start, max(start - options.lead, end - longest_s, found.extent[0])), end), label)
        for (start, end), label, longest_s in matches[: options.longest]
    )


def _bounded(pieces: list[Interval], shortest_s: float, longest_s: float) -> list[Interval]:
    """Long pieces are divided evenly. A short one joins a piece that it touches, or is dropped."""
    shortest_s, longest_s = shortest_s - _ROUNDING_S, longest_s + _ROUNDING_S
    bounded: list[Interval] = []
    for start, end in pieces:
        if bounded and start - bounded[-1][1] < _ROUNDING_S:
            before_s, own_s = start - bounded[-1][0], end - start
            if min(before_s, own_s) < shortest_s and before_s + own_s <= longest_s:
                start = bounded.pop()[0]
        count = max(1, math.ceil((end - start) / longest_s))
        bounded += pairwise([*(start + n * (end - start) / count for n in range(count)), end])
    return [(start, end) for start, end in bounded if end - start >= shortest_s]


def _parts(extent: Interval, partings: list[Interval], others: list[Interval]) -> list[Interval]:
    """A last chord that reaches into the applause stays with its song."""
    gaps = []
    for parting in partings:
        alone = without(parting, others) or [parting]
        gaps.append((alone[0][0], alone[-1][1]))
    return [part for part in without(extent, gaps) if _holds_something(part, others)]


def _holds_something(part: Interval, others: list[Interval]) -> bool:
    length_s = part[1] - part[0]
    if length_s >= _LONGEST_LULL_S or not others:
        return length_s >= _SHORTEST_PART_S
    return length_s - seconds_in(without(part, others)) >= _SHORTEST_PART_S


def _one_each(stem: str, pieces: list[Interval], *, digits: int) -> list[PlannedFile]:
    numbered = zip(_numbers(pieces, digits), pieces, strict=True)
    return [PlannedFile(f"{stem}-{number}", [piece]) for number, piece in numbered]


def _numbers(items: Sequence[object], digits: int) -> list[str]:
    """All of one width, so that the names sort in order."""
    return [str(n).zfill(max(digits, len(str(len(items))))) for n in range(1, len(items) + 1)]


def _to_last_sample(file: PlannedFile, extent_end: float, options: CutOptions) -> PlannedFile:
    """The recording's length is known only roughly, from its 16 kHz copy."""
    *earlier, (start, stop) = file.pieces
    if stop < extent_end - SLIVER_S:
        return file
    longest_s = math.inf if options.joins else options.limits_s(file.label)[1]
    return replace(
        file, pieces=[*earlier, (start, min(options.end or math.inf, start + longest_s))]
    )


def _as_name(label: str) -> str:
    return re.sub(r"[^\w-]+", "_", label).encode()[:_LABEL_BYTES].decode(errors="ignore")
