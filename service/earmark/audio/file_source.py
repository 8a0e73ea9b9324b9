"""A file's sound track, or the mix of all, as a source of blocks."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import BinaryIO

import av
import numpy as np

from earmark.arrays import Floats
from earmark.audio.broadcast import Broadcast
from earmark.audio.bulk import IrregularError, bulk_frames, proven, suits_bulk
from earmark.audio.chunks import Chunks
from earmark.audio.container import open_container, proves_longer_than
from earmark.audio.converter import Converter, block_samples, channels_of
from earmark.audio.gather import Items, gathered
from earmark.audio.mix import mixed
from earmark.audio.read_ahead import read_ahead
from earmark.audio.recorded_at import creation_time_of, origination_of
from earmark.audio.source import FILE_BLOCK_S, Source
from earmark.audio.track import Track
from earmark.audio.track_choice import listed_tracks, other_tracks, other_tracks_notice
from earmark.audio.video import MAX_FRAME_RATE, frame_rate_of, timecode_of
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE, SAMPLE_RATE, to_samples
from earmark.errors import InvalidOptionError, UndecodableError
from earmark.options import Options
from earmark.results import MAX_TIME_REFERENCE_S, Notice
from earmark.sources.files import open_file

_PIPE_BLOCK_S = 0.1
_RESAMPLER_RUN_UP_S = 1.0
# Enough for the decoder to go on while the models run on a batch.
_AHEAD_S = 48.0
# Each call into NumPy stalls a thread that takes Python's lock for every packet.
_THREAD_BLOCK_S = 24.0
# On one core, this much is converted while it is still in the processor's cache.
_CACHED_BLOCK_S = 2.0
_SILENCE_BLOCK = to_samples(FILE_BLOCK_S)


class FileSource(Source):
    """Decodes a file or a pipe. Where it can, it skips what lies before the range.

    With `ahead`, a thread decodes while the blocks are used. That pays only on an idle core.
    """

    def __init__(
        self,
        file: BinaryIO,
        options: Options | None = None,
        *,
        ahead: bool = False,
        max_duration_s: float = math.inf,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(
            options or Options(), max_duration_s=max_duration_s, on_progress=on_progress
        )
        self._file = file
        self._ahead = ahead and file.seekable()
        self._unheard: list[Notice] = []

    def notices(self) -> list[Notice]:
        return super().notices() + self._unheard

    def _converted(self) -> Generator[Floats, None, None]:
        with ExitStack() as stack:
            main = stack.enter_context(Track(self._file, self._options.track, self._repairs))
            self.codec = main.decoder.codec.canonical_name
            self._note_clock(main)
            self._check_header(main)
            tracks = [main]
            for number in self._others_to_mix(main):
                tracks.append(stack.enter_context(Track(self._file, number, self._repairs)))
            for track in tracks:
                self._refuse_if_plainly_too_long(track)
            if len(tracks) == 1:
                yield from self._blocks_alone(main)
            else:
                each = [self._blocks_to_mix(track, is_main=track is main) for track in tracks]
                yield from mixed(each, self._repairs.add)
        if not self.sample_rate:
            raise UndecodableError(
                "The audio track is empty or too damaged to decode, or its sample rate is outside "
                f"{MIN_SOURCE_RATE} to {MAX_SOURCE_RATE} Hz. "
                "Check that the file plays, and export it again."
            )

    def _note_clock(self, track: Track) -> None:
        self.recorded_at = creation_time_of(track.container)
        if track.video:
            self.frame_rate = frame_rate_of(track.video, self._file)
            self.timecode = timecode_of(track.container)
            return
        broadcast = Broadcast.of(self._file)
        start_s = (broadcast.time_reference or 0) / (track.decoder.sample_rate or math.inf)
        if 0 < start_s < MAX_TIME_REFERENCE_S:
            self.time_reference = round(start_s, 6)
        self.recorded_at = origination_of(broadcast, self.time_reference) or self.recorded_at
        if (rate := broadcast.frame_rate) and 1 <= rate <= MAX_FRAME_RATE:
            self.frame_rate, self.drop_frame = round(rate, 3), broadcast.drop_frame

    def _check_header(self, track: Track) -> None:
        self._claimed_s = (track.container.duration or math.inf) / av.time_base
        chunks = Chunks(self._file)
        if chunks.is_understated:
            bytes_per_s = (track.stream.codec_context.bit_rate or math.inf) / 8
            self._repairs.add("wrong_length", chunks.claimed_size / bytes_per_s)

    def _others_to_mix(self, main: Track) -> list[int]:
        if not (others := other_tracks(main.container, main.number)):
            return []
        self.tracks = listed_tracks(
            main.container, main.number, others, is_mixed=self._options.track == "all"
        )
        if self._options.track is None:
            self._unheard = [other_tracks_notice(self.tracks)]
        if self._options.track != "all":
            return []
        if not self._file.seekable():
            raise InvalidOptionError(
                "The tracks of a pipe cannot be mixed. Give the file itself, or one track's number."
            )
        return others

    def _blocks_alone(self, track: Track) -> Iterator[Floats]:
        from_s = self._options.start
        if not from_s and suits_bulk(self._file, track):
            with suppress(IrregularError):
                yield from self._blocks_in_bulk(track)
                return
            self._position = 0
            # After a seek, AAC decodes to other noise, and FLAC meets damage in another way.
            from_s = self.samples / SAMPLE_RATE if self.codec == "mp3" else 0.0
        block_s = _THREAD_BLOCK_S if self._ahead else FILE_BLOCK_S
        skipped_s = self._skip(track, from_s)
        items = _gathered(track, block_s if self._file.seekable() else _PIPE_BLOCK_S)
        yield from self._blocks_of(self._ahead_of(items, block_s), self._pass_over, skipped_s)

    def _blocks_in_bulk(self, track: Track) -> Iterator[Floats]:
        block_s = FILE_BLOCK_S if self._ahead else _CACHED_BLOCK_S
        size = block_samples(track.decoder.rate, track.decoder.channels, block_s)
        frames = self._ahead_of(bulk_frames(self._file, track, size), block_s)
        with closing(self._blocks_of(frames, self._pass_over)) as blocks:
            yield from proven(blocks, together=round(FILE_BLOCK_S / block_s))

    def _blocks_to_mix(self, track: Track, *, is_main: bool) -> Iterator[Floats]:
        skipped_s = self._skip(track, self._options.start)
        items = _gathered(track, FILE_BLOCK_S)
        yield from self._blocks_of(items, _silence, skipped_s, is_main=is_main)

    def _skip(self, track: Track, time_s: float) -> float:
        return track.skip_towards(time_s - _RESAMPLER_RUN_UP_S, self._on_progress)

    def _ahead_of(self, items: Items, block_s: float) -> Items:
        def note(seconds: float) -> None:
            self.overlap_s += seconds

        most = round(_AHEAD_S / block_s)
        return read_ahead(items, most=most, on_saved=note) if self._ahead else items

    def _blocks_of(
        self,
        items: Items,
        pass_over: Callable[[int], Iterable[Floats]],
        skipped_s: float = 0.0,
        *,
        is_main: bool = True,
    ) -> Generator[Floats, None, None]:
        """`pass_over` is told how many samples were skipped, and gives what stands for them."""
        converter: Converter | None = None
        with closing(items):
            for item in items:
                if isinstance(item, float):
                    yield from _silence(to_samples(item))
                elif item is not None:
                    if not converter:
                        if is_main:
                            self._note_format(item.rate, item.layout.nb_channels)
                        converter = self._converter(item.rate, item.layout.nb_channels)
                        passed = converter.skip(
                            round(skipped_s * converter.rate),
                            to_the_bit=self.samples > 0,  # it goes on from the bulk's samples
                            on_progress=self._on_progress,
                        )
                        yield from pass_over(passed)
                        skipped_s = 0.0
                    yield converter.convert(channels_of(item))
                elif converter:
                    yield converter.finish()
                    converter = None

    def _pass_over(self, samples: int) -> Iterable[Floats]:
        self._position += samples
        return ()

    def _refuse_if_plainly_too_long(self, track: Track) -> None:
        limit_s = self._max_duration_s
        if (self._options.end or math.inf) <= limit_s or not self._file.seekable():
            return
        with open_container(self._file) as container:
            claimed = container.duration
        # Headers mislead, so a claim only decides whether the packets are worth a look.
        suspect = not claimed or not 0 < claimed / av.time_base <= limit_s
        if suspect and proves_longer_than(self._file, track.number, limit_s):
            raise self._too_long()


def _gathered(track: Track, block_s: float) -> Items:
    return gathered(track.items(), lambda x: block_samples(x.rate, x.layout.nb_channels, block_s))


def _silence(samples: int) -> Iterator[Floats]:
    for done in range(0, samples, _SILENCE_BLOCK):
        yield np.zeros(min(_SILENCE_BLOCK, samples - done), np.float32)


def read_samples(path: str | os.PathLike[str]) -> Floats:
    """A whole short file in memory, 16 kHz mono."""
    with open_file(path) as file:
        return np.concatenate([np.zeros(0, np.float32), *FileSource(file).blocks()])
