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

from earmark.cutting.options import CutOptions
from earmark.cutting.selection import Found
from earmark.errors import EarmarkError
from earmark.exports.text import one_line
from earmark.intervals import SLIVER_S, Interval, seconds_in, union, without

# Between two bursts of applause there is often a moment that is no song.
_SHORTEST_PART_S, _LONGEST_LULL_S = 1.0, 10.0
_LABEL_BYTES = 20


class NothingMatchesError(EarmarkError):
    """The cut would leave the recording as it is, or leave nothing of it."""

    code = "nothing_matches"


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
    return f"{stem}-{'without-' * bool(options.remove)}{labels}{'-clips' * options.clips}"


def plan_files(found: Found, options: CutOptions, stem: str) -> list[PlannedFile]:
    """In the order of their starts."""
    labels, exceptions = found.names(options.labels), found.anywhere(found.names(options.unless))
    matches = sorted(
        (piece, label)
        for label in labels
        for segment in found.by_label[label]
        for piece in without(segment, exceptions)
    )
    what = one_line(" or ".join(labels))
    if not matches:
        aside = f" apart from {one_line(' or '.join(options.unless))}" * bool(exceptions)
        raise NothingMatchesError(f"There is no {what}{aside}, so nothing was written.")
    matched = union(piece for piece, _ in matches)
    if options.keep and options.clips:
        files = [
            PlannedFile(f"{stem}-{number}-{_as_name(label)}", [piece], label)
            for number, (piece, label) in zip(_numbers(matches, 3), matches, strict=True)
        ]
    elif options.split_at:
        others = found.anywhere(set(found.by_label) - set(labels))
        files = _one_each(stem, _parts(found.extent, matched, others), digits=2)
    else:
        pieces = matched if options.keep else without(found.extent, matched)
        name = cut_stem(stem, options)
        if options.clips:
            files = _one_each(name.removesuffix("-clips"), pieces, digits=3)
        else:
            files = [PlannedFile(name, pieces)] if pieces else []
    if not files:
        raise NothingMatchesError(f"There is nothing but {what}, so nothing was written.")
    return [_to_last_sample(file, found.extent[1], options.end) for file in files]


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


def _to_last_sample(file: PlannedFile, extent_end: float, end: float | None) -> PlannedFile:
    """The recording's length is known only roughly, from its 16 kHz copy."""
    *earlier, (start, stop) = file.pieces
    if stop < extent_end - SLIVER_S:
        return file
    return replace(file, pieces=[*earlier, (start, end or math.inf)])


def _as_name(label: str) -> str:
    return re.sub(r"[^\w-]+", "_", label).encode()[:_LABEL_BYTES].decode(errors="ignore")
