"""Writes every planned file in one pass over the source."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from earmark.cutting.encoding import Encoding
from earmark.cutting.sound import Block, Samples, Sound
from earmark.cutting.tags import Tags
from earmark.cutting.time_map import Piece
from earmark.cutting.writer import audio_writer
from earmark.errors import TooLargeError
from earmark.intervals import Interval

FADE_S = 0.005
_BEYOND_ANY_END = 1 << 62


@dataclass(frozen=True)
class Order:
    """One file to write."""

    open_sink: Callable[[], AbstractContextManager[BinaryIO]]
    pieces: Sequence[Interval]
    tags: Tags


class _Take:
    """A file that is being written. It is opened with its first sample."""

    def __init__(self, order: Order, sound: Sound, encoding: Encoding) -> None:
        self._rate = sound.rate
        self._pieces = [
            (round(start * sound.rate), round(min(end * sound.rate, _BEYOND_ANY_END)))
            for start, end in order.pieces
        ]
        self._container = encoding.container
        self._index = self._reached = self.size = 0
        with ExitStack() as opened:
            self._sink = opened.enter_context(order.open_sink())
            opened.callback(self._measure)  # with what the writer adds as it closes
            self._write = opened.enter_context(
                audio_writer(self._sink, sound, encoding, order.tags)
            )
            self.opened = opened.pop_all()

    @property
    def is_complete(self) -> bool:
        return self._index == len(self._pieces)

    def feed(self, position: int, block: Samples) -> None:
        self._reached = position + block.shape[1]
        while not self.is_complete and self._pieces[self._index][0] < self._reached:
            start, end = self._pieces[self._index]
            first, last = max(start, position), min(end, self._reached)
            if first < last:
                self._write(self._faded(block[:, first - position : last - position], first))
            if end > self._reached:
                break
            self._index += 1
        self.size = self._sink.tell()
        if self.size > self._container.max_bytes:
            raise TooLargeError(
                f"The new audio is too large for a {self._container.suffixes[0]} file. "
                "Choose the format wav or flac."
            )

    def _measure(self) -> None:
        self.size = self._sink.seek(0, os.SEEK_END)

    def _faded(self, samples: Samples, first: int) -> Samples:
        """Down to silence before a join, and up again after it. No sample moves."""
        start, end = self._pieces[self._index]
        length = min(round(FADE_S * self._rate), (end - start) // 2)
        fades = [(start, 1)] if self._index > 0 else []
        fades += [(end - length, -1)] if self._index < len(self._pieces) - 1 else []
        for begin, direction in fades:
            a, b = max(begin, first), min(begin + length, first + samples.shape[1])
            if a < b:
                gain = np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length)[::direction] ** 2
                samples = samples.copy(order="K")  # another file may take the same block
                part = samples[:, a - first : b - first]
                part[:] = part * gain[a - begin : b - begin]
        return samples

    def pieces_written(self) -> list[Piece]:
        pieces, offset = [], 0
        for start, planned_end in self._pieces:
            if (end := min(planned_end, self._reached)) > start:
                pieces.append(
                    Piece(
                        start=self._seconds(offset),
                        end=self._seconds(offset + end - start),
                        source_start=self._seconds(start),
                        source_end=self._seconds(end),
                    )
                )
                offset += end - start
        return pieces

    def _seconds(self, samples: int) -> float:
        return round(samples / self._rate, 6)


def render(
    sound: Sound,
    encoding: Encoding,
    orders: Sequence[Order],
    *,
    max_bytes: float = math.inf,
    on_progress: Callable[[], None] = lambda: None,
) -> list[list[Piece]]:
    """What went into each file. The orders are sorted by start, and may overlap.

    An order that starts after the sound's end gets no file and no pieces.
    """
    written: list[list[Piece]] = [[] for _ in orders]
    waiting = deque(enumerate(orders))
    takes: dict[int, _Take] = {}
    finished_bytes = 0

    def feed(number: int, block: Block | None) -> None:
        nonlocal finished_bytes
        on_progress()
        take = takes[number]
        if block:
            take.feed(*block)
        if take.is_complete or not block:
            takes.pop(number).opened.close()
            written[number] = take.pieces_written()
            finished_bytes += take.size
        if finished_bytes + sum(other.size for other in takes.values()) > max_bytes:
            raise TooLargeError(
                f"The new audio would be larger than the limit of {max_bytes / 2**20:g} MB. "
                "Ask for less of it, or for a compressed format."
            )

    with closing(_read_ahead(sound.blocks())) as blocks, _closed_on_failure(takes):
        for block in blocks:
            on_progress()
            for number in list(takes):
                feed(number, block)
            reached = block[0] + block[1].shape[1]
            while waiting and round(waiting[0][1].pieces[0][0] * sound.rate) < reached:
                number, order = waiting.popleft()
                takes[number] = _Take(order, sound, encoding)
                feed(number, block)
            if not (takes or waiting):
                break
        for number in list(takes):
            feed(number, None)
    return written


@contextmanager
def _closed_on_failure(takes: Mapping[int, _Take]) -> Iterator[None]:
    """Each sees the failure, and so is closed without being completed."""
    with ExitStack() as unfinished:
        try:
            yield
        finally:
            for take in takes.values():
                unfinished.push(take.opened)


def _read_ahead(blocks: Iterator[Block]) -> Generator[Block, None, None]:
    """A second core decodes the next block while this one is encoded."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while block := coming.result():
            coming = reader.submit(next, blocks, None)
            yield block
