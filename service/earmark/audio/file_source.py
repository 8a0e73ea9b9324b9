"""One file's sound track as a source of blocks."""

import math
import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

import av
import numpy as np

from earmark.arrays import Floats
from earmark.audio.container import open_container, proves_longer_than
from earmark.audio.converter import Converter, FrameConverter
from earmark.audio.source import FILE_BLOCK_S, Source
from earmark.audio.track import Track
from earmark.audio.video import frame_rate_of, timecode_of
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE, to_samples
from earmark.errors import UndecodableError
from earmark.options import Options
from earmark.results import Notice
from earmark.sources.files import open_file

_PIPE_BLOCK_S = 0.1
_RESAMPLER_RUN_UP_S = 1.0
_SILENCE_BLOCK = to_samples(FILE_BLOCK_S)


class FileSource(Source):
    """Decodes a file or a pipe. Where it can, it skips what lies before the range.

    With `to_the_bit`, the samples after a skip are rounded as in a full decode, at some cost.
    """

    def __init__(
        self,
        file: BinaryIO,
        options: Options | None = None,
        *,
        to_the_bit: bool = False,
        max_duration_s: float = math.inf,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(
            options or Options(), max_duration_s=max_duration_s, on_progress=on_progress
        )
        self._file = file
        self._to_the_bit = to_the_bit
        self._tracks = 0

    def notices(self) -> list[Notice]:
        notices = super().notices()
        if self._options.track is None and self._tracks > 1:
            detail = (
                f"This file has {self._tracks} audio tracks, and track 0 was analysed. "
                "The option `track` chooses another."
            )
            notices.append(Notice(code="other_tracks", detail=detail))
        return notices

    def _converted(self) -> Iterator[Floats]:
        self._refuse_if_plainly_too_long()
        with Track(self._file, self._options.track or 0, self._repairs) as track:
            container = track.container
            self._tracks = len(container.streams.audio)
            self.codec = track.decoder.codec.canonical_name
            self.frame_rate, self.timecode = frame_rate_of(container), timecode_of(container)
            skipped_s = track.skip_towards(
                self._options.start - _RESAMPLER_RUN_UP_S, self._on_progress
            )
            converter: FrameConverter | None = None
            for item in track.items():
                if isinstance(item, float):
                    if converter:
                        yield from converter.blocks(last=True)
                    converter = None
                    yield from _silence(to_samples(item))
                    continue
                if not (converter and converter.accept(item)):
                    if converter:
                        yield from converter.blocks(last=True)
                    converter, skipped_s = self._converter_for(item, skipped_s), 0.0
                if converter.has_block:
                    yield from converter.blocks()
            if converter:
                yield from converter.blocks(last=True)
        if not self.sample_rate:
            raise UndecodableError(
                "The audio track is empty or too damaged to decode, or its sample rate is outside "
                f"{MIN_SOURCE_RATE} to {MAX_SOURCE_RATE} Hz. "
                "Check that the file plays, and export it again."
            )

    def _refuse_if_plainly_too_long(self) -> None:
        limit_s = self._max_duration_s
        if (self._options.end or math.inf) <= limit_s or not self._file.seekable():
            return
        with open_container(self._file) as container:
            claimed = container.duration
        # Headers mislead, so a claim only decides whether the packets are worth a look.
        suspect = not claimed or not 0 < claimed / av.time_base <= limit_s
        if suspect and proves_longer_than(self._file, self._options.track or 0, limit_s):
            raise self._too_long()

    def _converter_for(self, frame: av.AudioFrame, skipped_s: float) -> FrameConverter:
        rate, channels = frame.sample_rate, frame.layout.nb_channels
        self._note_format(rate, channels)
        converter = Converter(rate, channels, channel=self._options.channel, report=self._report)
        self._position += converter.skip(
            round(skipped_s * rate), to_the_bit=self._to_the_bit, on_progress=self._on_progress
        )
        frames = FrameConverter(
            converter, block_s=FILE_BLOCK_S if self._file.seekable() else _PIPE_BLOCK_S
        )
        frames.accept(frame)
        return frames


def _silence(samples: int) -> Iterator[Floats]:
    for done in range(0, samples, _SILENCE_BLOCK):
        yield np.zeros(min(_SILENCE_BLOCK, samples - done), np.float32)


def read_samples(path: str | os.PathLike[str]) -> Floats:
    """A whole short file in memory, 16 kHz mono."""
    with open_file(path) as file:
        return np.concatenate([np.zeros(0, np.float32), *FileSource(file).blocks()])
