"""Overlapping segments to chapters, which cover the recording one after another.

music      ############################
applause               ###             ####
speech                                       #### ##### ####
chapters   |music        |music             |speech          |
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from heapq import heappop, heappush
from itertools import pairwise

from earmark.results import Analysis, Segment

UNLABELLED = "other"
# Where labels overlap, the lowest rank names the stretch. Users' own labels have rank 0.
_RANKS = {"applause": -2, "speech": -1, "music": 1, "laughter": 2}
_LONG_PAUSE_MS = 10_000


class Break(IntEnum):
    """What follows a chapter's own sound. A short break ends a piece of music, but not a talk."""

    NONE = 0
    SHORT = 1
    LONG = 2


@dataclass(slots=True)
class Chapter:
    """Times are whole milliseconds."""

    title: str
    start: int
    end: int
    heard: int = 0  # for how long the title's sound is heard
    ending: Break = Break.NONE

    @property
    def length(self) -> int:
        return self.end - self.start

    def absorb(self, later: "Chapter") -> None:
        self.end = later.end
        if later.title == self.title:
            self.heard, self.ending = self.heard + later.heard, later.ending
        elif later.heard > self.heard:
            self.title, self.heard, self.ending = later.title, later.heard, later.ending
        else:
            itself = Break.SHORT if later.title == "applause" else Break.NONE
            self.ending = max(self.ending, itself, later.ending)

    def is_continued_by(self, later: "Chapter") -> bool:
        enough = Break.SHORT if self.title == "music" else Break.LONG
        return later.title == self.title and self.ending < enough


def outline(
    analysis: Analysis,
    *,
    shortest_s: float,
    fits: Callable[[Sequence[Chapter]], bool] = lambda _: True,
    applause_apart: bool = True,
) -> list[Chapter]:
    """The best model's chapters, made longer until they fit.

    Without `applause_apart`, applause belongs to the chapter that it follows.
    """
    shortest = round(shortest_s * 1000)
    end = round((analysis.audio.start + analysis.audio.duration) * 1000)
    chapters = _first_draft(_stretches(analysis.segments, end), shortest, applause_apart)
    # The shortest go first, so that a flicker cannot swallow its neighbour.
    limit = shortest / 8
    while len(chapters) > 1:
        if any(chapter.length < limit for chapter in chapters):
            chapters = _thinned(chapters, limit)
        elif limit < shortest:
            limit *= 2
        elif fits(chapters):
            break
        else:
            limit *= 1.1
    return chapters


def _stretches(segments: Sequence[Segment], end: int) -> Iterator[Chapter]:
    """From 0 to the end, each with its leading label. Nothing is `heard` in a pause."""
    changes: dict[int, list[tuple[str, int]]] = {0: [], max(1, end): []}
    for s in segments:
        changes.setdefault(round(s.start * 1000), []).append((s.label, 1))
        changes.setdefault(round(s.end * 1000), []).append((s.label, -1))
    present: Counter[str] = Counter()
    leaders: list[tuple[int, str]] = []
    for start, stop in pairwise(sorted(changes)):
        for label, step in changes[start]:
            present[label] += step
            heappush(leaders, (_RANKS.get(label, 0), label))
        while leaders and not present[leaders[0][1]]:
            heappop(leaders)
        if leaders:
            yield Chapter(leaders[0][1], start, stop, heard=stop - start)
        else:
            yield Chapter(UNLABELLED, start, stop)


def _first_draft(
    stretches: Iterator[Chapter], shortest: int, applause_apart: bool
) -> list[Chapter]:
    chapters = [next(stretches)]
    for stretch in stretches:
        last = chapters[-1]
        is_long = stretch.length >= _LONG_PAUSE_MS
        if stretch.title == "applause" and not applause_apart:
            last.end, last.ending = stretch.end, Break.LONG
        elif not stretch.heard and not (is_long and last.length >= shortest):
            last.end = stretch.end
            last.ending = max(last.ending, Break.LONG if is_long else Break.SHORT)
        elif last.is_continued_by(stretch):
            last.absorb(stretch)
        else:
            chapters.append(stretch)
    return chapters


def _thinned(chapters: Sequence[Chapter], limit: float) -> list[Chapter]:
    """Short chapters join the one before. In a run of them, only every second one does."""
    kept, may_join = [chapters[0]], True
    for chapter in chapters[1:]:
        is_short = (may_join and chapter.length < limit) or kept[0].length < limit
        if is_short or kept[-1].is_continued_by(chapter):
            kept[-1].absorb(chapter)
        else:
            kept.append(chapter)
        may_join = not is_short
    return kept
