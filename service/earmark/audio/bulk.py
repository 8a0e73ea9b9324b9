"""An ordinary file decoded inside FFmpeg, seconds at a time, with no Python for each packet.

It repairs nothing. At the first doubt it gives up, and `Timeline` takes over.
"""

import gc
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import av
import numpy as np
from av.filter import Graph

from earmark.arrays import Floats
from earmark.audio.container import OPEN_OPTIONS
from earmark.audio.gather import Items
from earmark.audio.timeline import JITTER_S
from earmark.audio.track import Track
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE

# They state a track's length, which shows whether all of it was read.
_FORMATS = ("flac", "mov", "mp3")
# The file is opened a second time, which must pay off.
_SHORTEST_S = 60.0
# More samples than stay in the cache are gathered in two stages, so that the decoder's frames do.
_CACHED_SAMPLES, _FIRST_STAGE_SAMPLES = 1 << 17, 1 << 14


class IrregularError(Exception):
    """Damage, a failed read, a change of format, or timestamps that are not the clock."""


def suits_bulk(file: BinaryIO, track: Track) -> bool:
    """Only a plain file: the descriptor of a wrapper, such as gzip's, has other bytes."""
    return (
        os.name == "posix"
        and isinstance(file, io.BufferedReader | io.BufferedRandom)
        and isinstance(file.raw, io.FileIO)
        and file.seekable()
        and _format_of(track) in _FORMATS
        and _length_s(track) >= _SHORTEST_S
        and MIN_SOURCE_RATE <= track.decoder.sample_rate <= MAX_SOURCE_RATE
    )


def bulk_frames(file: BinaryIO, track: Track, size: int) -> Items:
    """Only the next item proves that a frame has no gap in it. `proven` waits for that."""
    position_s = 0.0
    try:
        with _graph_of(file.fileno(), track, size) as graph:
            for frame in _pulled(graph):
                if frame.time is None or abs(frame.time - track.origin_s - position_s) > JITTER_S:
                    raise IrregularError
                position_s += frame.samples / frame.rate
                yield frame
    except av.FFmpegError as error:
        raise IrregularError from error
    # FFmpeg's filter takes a read that fails for the end of the file.
    if abs(position_s - _length_s(track)) > JITTER_S:
        raise IrregularError
    yield None


def proven(blocks: Iterator[Floats], *, together: int) -> Iterator[Floats]:
    """The blocks made of `bulk_frames`, several joined, once another has followed them."""
    held: list[Floats] = []
    for block in blocks:
        if len(held) == together:
            yield np.concatenate(held)
            held = []
        held.append(block)
    yield np.concatenate(held)


def _format_of(track: Track) -> str:
    return track.container.format.name.split(",")[0]


def _length_s(track: Track) -> float:
    return float((track.stream.duration or 0) * (track.stream.time_base or 0))


@contextmanager
def _graph_of(descriptor: int, track: Track, size: int) -> Iterator[Graph]:
    options = OPEN_OPTIONS | {"protocol_whitelist": "fd", "fd": str(descriptor)}
    stages = [size] if size <= _CACHED_SAMPLES else [_FIRST_STAGE_SAMPLES, size]
    with ExitStack() as after:
        # FFmpeg shares the descriptor's position with Python's file, which remembers it.
        after.callback(os.lseek, descriptor, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.lseek(descriptor, 0, os.SEEK_SET)
        graph = Graph()
        after.callback(_release, graph)
        graph.threads = 1
        graph.link_nodes(
            graph.add(
                "amovie",
                filename="fd:",
                format_name=_format_of(track),
                format_opts=":".join(f"{key}={value}" for key, value in options.items()),
                stream_index=str(track.stream.index),
                dec_threads="1",
            ),
            graph.add("aformat", sample_fmts="fltp"),
            *(graph.add("asetnsamples", n=str(samples), p="0") for samples in stages),
            graph.add("abuffersink"),
        ).configure()
        yield graph


def _pulled(graph: Graph) -> Iterator[av.AudioFrame]:
    while True:
        try:
            frame = graph.pull()
        except EOFError:
            return
        assert isinstance(frame, av.AudioFrame)
        yield frame


def _release(graph: Graph) -> None:
    """A graph and its filters refer to each other, and would keep the file open for long."""
    for registry in gc.get_referents(graph):
        if isinstance(registry, dict):
            registry.clear()
