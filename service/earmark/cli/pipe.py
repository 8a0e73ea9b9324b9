"""`earmark detect -`: events from standard input, as they happen."""

import contextlib
import json
import sys
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.audio.pcm import PcmDecoder
from earmark.clock import format_time
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import Bundle
from earmark.detection.events import EndEvent, Event, OpenEvent
from earmark.detection.live import LiveRun
from earmark.errors import InvalidOptionError
from earmark.exports.text import one_line
from earmark.options import Options


def follow_pipe(
    bundle: Bundle, options: Options, *, sample_rate: int | None, as_json: bool
) -> None:
    if sys.stdin.isatty():
        raise InvalidOptionError("Pipe audio in, as in: ffmpeg -i URL -f wav - | earmark detect -")
    if sample_rate and (options.start or options.end or options.track or options.channel):
        raise InvalidOptionError("Raw PCM takes no --start, --end, --track or --channel. Pipe WAV.")
    run = LiveRun(Analyser(bundle), options)
    # Unbuffered, so that a read returns whatever has arrived.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        recording = FileSource(pipe, options)
        blocks = _raw_blocks(pipe, sample_rate) if sample_rate else recording.blocks()

        def report(events: list[Event]) -> None:
            for event in events:
                line = _line(event, several=len(run.models) > 1)
                print(json.dumps(event.model_dump()) if as_json else line, flush=True)

        with contextlib.suppress(KeyboardInterrupt):
            for block in blocks:
                report(run.push(block))
    report(run.push(np.zeros(0, np.float32), last=True))
    for notice in recording.notices():
        print(notice.detail, file=sys.stderr)


def _raw_blocks(pipe: BinaryIO, sample_rate: int) -> Iterator[Floats]:
    decoder = PcmDecoder(sample_rate, "s16le")
    while data := pipe.read(1 << 16):
        yield decoder.decode(data)
    yield decoder.decode(b"", last=True)


def _line(event: Event, *, several: bool) -> str:
    if isinstance(event, EndEvent):
        return f"{format_time(event.duration):>10}  end of input"
    name = one_line(f"{event.model}:{event.label}" if several else event.label)
    start = format_time(event.start)
    if isinstance(event, OpenEvent):
        return f"{start:>10}  {name} starts"
    end = format_time(event.end)
    return f"{end:>10}  {name} ends (from {start}, confidence {event.confidence:.2f})"
