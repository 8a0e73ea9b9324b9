"""What the analyser reads, whether it comes from a file, a pipe or an array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing

from earmark.arrays import Floats
from earmark.audio.converter import Converter
from earmark.audio.repairs import Repairs
from earmark.clock import SAMPLE_RATE, to_samples
from earmark.errors import EarmarkError, InvalidOptionError, TooLongError
from earmark.options import Options
from earmark.results import AudioInfo, AudioTrack, Notice

FILE_BLOCK_S = 8.0


class Source(ABC):
    """Can be read once. The attributes are final when `blocks` has ended."""

    def __init__(
        self,
        options: Options,
        *,
        max_duration_s: float = math.inf,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._options = options
        self._max_duration_s = max_duration_s
        self._on_progress = on_progress
        self._repairs = Repairs(options.end or math.inf)
        self._position = 0
        self._claimed_s = math.inf  # the length, by a header
        self.samples = 0
        self.overlap_s = 0.0  # decoding that went on while the blocks were used
        self.sample_rate = 0
        self.channels = 0
        self.codec = ""
        self.frame_rate: float | None = None
        self.timecode: str | None = None
        self.time_reference: float | None = None
        self.drop_frame: bool | None = None
        self.recorded_at: str | None = None
        self.tracks: list[AudioTrack] | None = None

    def blocks(self) -> Generator[Floats, None, None]:
        """Blocks of a few seconds of the range, 16 kHz mono. Memory does not grow with length."""
        first = to_samples(self._options.start)
        last = None if self._options.end is None else to_samples(self._options.end)
        # A source may go back and decode again, so what is wanted begins after what was given.
        with closing(self._converted()) as converted:
            for block in converted:
                self._on_progress()
                offset = self._position
                if last is not None:
                    block = block[: last - offset]
                self._position += len(block)
                if self._position > self._max_duration_s * SAMPLE_RATE:
                    raise self._too_long()
                if len(wanted := block[max(0, first + self.samples - offset) :]):
                    self.samples += len(wanted)
                    yield wanted
                if self._position == last:
                    break
        if first and not self.samples:
            raise InvalidOptionError(
                f"start={self._options.start:g} leaves nothing to analyse: the audio ends at "
                f"{self._position / SAMPLE_RATE:.2f} s. Choose an earlier start."
            )

    def progress(self) -> tuple[float | None, float]:
        """The share of the range that has been read, and the time reached.

        The share is None where no length is known, or the sound has outlasted it.
        """
        start_s, reached_s = self._options.start, max(self._position, self.samples) / SAMPLE_RATE
        end_s = min(self._claimed_s, self._options.end or math.inf)
        if not (start_s < end_s < math.inf and reached_s <= end_s + FILE_BLOCK_S):
            return None, reached_s
        return min(1.0, max(0.0, reached_s - start_s) / (end_s - start_s)), reached_s

    def info(self, name: str) -> AudioInfo:
        return AudioInfo(
            name=name,
            duration=round(self.samples / SAMPLE_RATE, 3),
            sample_rate=self.sample_rate,
            channels=self.channels,
            codec=self.codec,
            start=self._options.start,
            frame_rate=self.frame_rate,
            timecode=self.timecode,
            time_reference=self.time_reference,
            drop_frame=self.drop_frame,
            recorded_at=self.recorded_at,
            tracks=self.tracks,
        )

    def notices(self) -> list[Notice]:
        return self._repairs.notices()

    @abstractmethod
    def _converted(self) -> Generator[Floats, None, None]:
        """All of the sound, as 16 kHz mono."""

    def _converter(self, rate: int, channels: int) -> Converter:
        """For the sound from here on."""
        begin_s = self._position / SAMPLE_RATE
        return Converter(
            rate,
            channels,
            channel=self._options.channel,
            report=lambda code, at_s: self._repairs.add(code, begin_s + at_s),
        )

    def _note_format(self, rate: int, channels: int) -> None:
        channel = self._options.channel
        if not self.sample_rate:
            self.sample_rate, self.channels = rate, channels
            if channel is not None and channel >= channels:
                raise InvalidOptionError(
                    f"There is no channel {channel}: this track has {channels}, counted "
                    f"from 0. Choose a channel from 0 to {channels - 1}."
                )
        elif (rate, channels) != (self.sample_rate, self.channels):
            self._repairs.add("format_change", self._position / SAMPLE_RATE)

    def _too_long(self) -> EarmarkError:
        return TooLongError(
            f"The recording lasts longer than the limit of {self._max_duration_s:g} s. Split it, "
            "set the option `end`, or raise EARMARK_MAX_DURATION_S."
        )
