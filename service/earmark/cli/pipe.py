"""`earmark detect -`: events from standard input, as they happen."""

import contextlib
import json
import sys
from collections.abc import Generator
from typing import BinaryIO

import numpy as np

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.audio.pcm import PcmDecoder
from earmark.audio.source import Source
from earmark.clock import format_time
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import Bundle
from earmark.detection.events import EndEvent, Event, OpenEvent
from earmark.detection.live import LiveRun
from earmark.errors import InvalidOptionError, TooLongError
from earmark.exports.text import one_line
from earmark.options import Options


class _RawSource(Source):
    """16-bit mono samples without a header."""

    def __init__(
        self, pipe: BinaryIO, sample_rate: int, options: Options, *, max_duration_s: float
    ) -> None:
        super().__init__(options, max_duration_s=max_duration_s)
        if options.track or options.channel:
            raise InvalidOptionError("Raw PCM takes no --track or --channel. Pipe WAV.")
        self._pipe, self._decoder = pipe, PcmDecoder(sample_rate, "s16le")

    def _converted(self) -> Generator[Floats, None, None]:
        while data := self._pipe.read(1 << 16):
            yield self._decoder.decode(data)
        yield self._decoder.decode(b"", last=True)


def follow_pipe(
    bundle: Bundle,
    options: Options,
    *,
    sample_rate: int | None,
    as_json: bool,
    max_duration_s: float,
) -> None:
    if sys.stdin.isatty():
        raise InvalidOptionError("Pipe audio in, as in: ffmpeg -i URL -f wav - | earmark detect -")
    run = LiveRun(Analyser(bundle), options)

    def report(events: list[Event]) -> None:
        for event in events:
            line = _line(event, several=len(run.models) > 1)
            print(json.dumps(event.model_dump()) if as_json else line, flush=True)

    too_long = None
    # Unbuffered, so that a read returns whatever has arrived.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        source = (
            _RawSource(pipe, sample_rate, options, max_duration_s=max_duration_s)
            if sample_rate
            else FileSource(pipe, options, max_duration_s=max_duration_s)
        )
        try:
            with contextlib.suppress(KeyboardInterrupt):
                for block in source.blocks():
                    report(run.push(block))
        except TooLongError as error:
            too_long = error  # what has been heard still gets its segments
    report(run.push(np.zeros(0, np.float32), last=True))
    for notice in source.notices():
        print(notice.detail, file=sys.stderr)
    if too_long:
        raise too_long


def _line(event: Event, *, several: bool) -> str:
    if isinstance(event, EndEvent):
        return f"{format_time(event.duration):>10}  end of input"
    name = one_line(f"{event.model}:{event.label}" if several else event.label)
    start = format_time(event.start)
    if isinstance(event, OpenEvent):
        return f"{start:>10}  {name} starts"
    end = format_time(event.end)
    return f"{end:>10}  {name} ends (from {start}, confidence {event.confidence:.2f})"
