"""Writes every planned file in one pass over the source.

Each stream of the source is a feed, and each file has a lane for every feed. The feeds' items are
merged by time, and every open file's lane takes what lies within its pieces.
"""

import heapq
import math
import os
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeVar

from av.container import OutputContainer

from earmark.cutting.containers import Container
from earmark.cutting.muxer import Sink, open_output
from earmark.cutting.tags.tags import Tags
from earmark.cutting.time_map import Piece, placed
from earmark.errors import TooLargeError
from earmark.intervals import Interval, seconds_in, union
from earmark.progress import Progress

Item = TypeVar("Item")


class Timed(NamedTuple):
    start_s: float
    end_s: float
    content: Any  # what the feed's own lanes take


class Lane(Protocol):
    """One stream of one new file."""

    @property
    def is_complete(self) -> bool: ...

    def take(self, content: Any) -> None: ...

    def finish(self) -> list[Interval]:
        """Returns the stretches of the source that were written."""


class Feed(Protocol):
    def items(self) -> Iterator[Timed]: ...

    def lane(self, output: OutputContainer, pieces: Sequence[Interval]) -> Lane:
        """Adds its stream to the output."""


@dataclass(frozen=True)
class Order:
    """One file to write."""

    open_file: Callable[[], AbstractContextManager[BinaryIO]]
    pieces: Sequence[Interval]
    tags: Tags


class _Take:
    """A file that is being written."""

    def __init__(self, order: Order, feeds: Sequence[Feed], container: Container) -> None:
        self._container = container
        self.size = 0
        with ExitStack() as opened:
            file = opened.enter_context(order.open_file())
            self._sink = Sink(file)
            amend = opened.enter_context(self._amended(file))
            output = opened.enter_context(open_output(self._sink, container))
            self._lanes = [feed.lane(output, order.pieces) for feed in feeds]
            amend.append(order.tags.write_header(output, container))
            self.opened = opened.pop_all()

    @property
    def is_complete(self) -> bool:
        return all(lane.is_complete for lane in self._lanes)

    def take(self, feed: int, content: Any) -> None:
        self._lanes[feed].take(content)
        self.size = self._sink.tell()
        self._sink.check()
        if self.size > self._container.max_bytes:
            raise TooLargeError(
                f"The new audio is too large for a {self._container.suffixes[0]} file. "
                "Choose the format wav or flac."
            )

    def finish(self) -> list[Piece]:
        with self.opened:
            return placed(max((lane.finish() for lane in self._lanes), key=seconds_in))

    @contextmanager
    def _amended(self, file: BinaryIO) -> Iterator[list[Callable[[BinaryIO], None]]]:
        """Some tags can be written only after FFmpeg has closed the file."""
        amendments: list[Callable[[BinaryIO], None]] = []
        yield amendments
        for amend in amendments:
            amend(file)
        self.size = file.seek(0, os.SEEK_END)


def render(
    feeds: Sequence[Feed],
    container: Container,
    orders: Sequence[Order],
    *,
    max_bytes: float = math.inf,
    end_s: float = math.inf,
    on_progress: Progress,
) -> list[list[Piece]]:
    """What went into each file. The orders are sorted by start, and may overlap.

    An order that starts after the source's end gets no file and no pieces.
    `end_s` is about where that end is, and serves only to tell the progress.
    """
    written: list[list[Piece]] = [[] for _ in orders]
    waiting = deque(enumerate(orders))
    takes: dict[int, _Take] = {}
    finished_bytes = 0
    share_before = _share_before(orders, end_s)

    def advance(number: int, item: tuple[Timed, int] | None) -> None:
        nonlocal finished_bytes
        take = takes[number]
        if item:
            take.take(item[1], item[0].content)
        if take.is_complete or not item:
            written[number] = takes.pop(number).finish()
            finished_bytes += take.size
            on_progress()
        if finished_bytes + sum(other.size for other in takes.values()) > max_bytes:
            raise too_large(max_bytes)

    numbered = (zip(feed.items(), repeat(number)) for number, feed in enumerate(feeds))
    merged = heapq.merge(*numbered, key=lambda item: item[0].start_s)
    with closing(_read_ahead(iter(merged))) as items, _closed_on_failure(takes):
        for item in items:
            on_progress(share_before(item[0].start_s))
            for number in list(takes):
                advance(number, item)
            while waiting and waiting[0][1].pieces[0][0] < item[0].end_s:
                number, order = waiting.popleft()
                takes[number] = _Take(order, feeds, container)
                advance(number, item)
            if not (takes or waiting):
                break
        for number in list(takes):
            advance(number, None)
    return written


def too_large(max_bytes: float) -> TooLargeError:
    return TooLargeError(
        f"The new files would be larger than the limit of {max_bytes / 2**20:g} MB. "
        "Ask for less of the recording, or for a compressed format."
    )


def _share_before(orders: Sequence[Order], end_s: float) -> Callable[[float], float]:
    """How much of all that is to be written lies before a time, from 0 to 1."""
    wanted = union((a, max(a, min(b, end_s))) for order in orders for a, b in order.pieces)
    sums = [0.0, *accumulate(end - start for start, end in wanted)]

    def share_before(time_s: float) -> float:
        index = max(0, bisect_right(wanted, time_s, key=lambda piece: piece[0]) - 1)
        start, end = wanted[index]
        return (sums[index] + min(max(time_s, start), end) - start) / (sums[-1] or 1)

    return share_before


@contextmanager
def _closed_on_failure(takes: Mapping[int, _Take]) -> Iterator[None]:
    """Each sees the failure, and so is closed without being completed."""
    with ExitStack() as unfinished:
        try:
            yield
        finally:
            for take in takes.values():
                unfinished.push(take.opened)


def _read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """A second core decodes the next item while this one is encoded. It alone reads the source."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while item := coming.result():
            coming = reader.submit(next, items, None)
            yield item
