"""One sound track of a file, decoded onto a player's clock. Analyses and cuts both read this."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import BinaryIO, Self

import av
from av.stream import Discard

from earmark.audio.container import decoder_for, input_of, open_input
from earmark.audio.ogg import Links
from earmark.audio.repairs import Repairs
from earmark.audio.seek import skip_packets
from earmark.audio.timeline import Item, Timeline
from earmark.audio.track_choice import choose_track, default_track
from earmark.errors import InvalidOptionError, NotAudioError, UndecodableError
from earmark.options import TrackChoice

# Decoders need some earlier packets before they give the true sound.
_RUN_UP_S = 2.0
_WORTH_SKIPPING_S = 10.0
# The first frame may be trimmed, so a later one shows how long packets are.
_OPENING_ITEMS = 4


class Track:
    """`container`, `stream` and `decoder` are those being read, and change with a chain's link.

    Without a number, this is the default track. Several can be open on one file that can seek.
    """

    def __init__(self, file: BinaryIO, track: TrackChoice | None, repairs: Repairs) -> None:
        self._file = file
        self._repairs = repairs
        self._number = track if isinstance(track, int) else None
        self._open()

    @property
    def number(self) -> int:
        if self._number is None:
            self._number = default_track(self.container, self._file)
        return self._number

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def skip_towards(self, time_s: float, on_progress: Callable[[], None] = lambda: None) -> float:
        """Before `items`: pass over what lies before a time. Returns where the items will begin.

        That is 0 where the file cannot seek exactly. Damage in what is skipped stays unseen, and
        a full decode may then differ by the tenth of a second that `Timeline` tolerates.
        """
        if time_s < _WORTH_SKIPPING_S or not self._file.seekable():
            return 0.0
        if self._skip(time_s, on_progress):
            return self._timeline.begin_s
        self.container.close()
        self._open()
        return 0.0

    def items(self) -> Iterator[Item]:
        """Frames in order, and between them the seconds of silence that keep the clock."""
        return chain.from_iterable(self._timelines())

    def _open(self) -> None:
        self._input, self._options = input_of(self._file, by_link=True)
        self._open_link(0.0)

    def _open_link(self, position_s: float) -> None:
        self.container = open_input(self._input, self._options)
        try:
            self.stream = choose_track(self.container, self.number)
        except BaseException:
            self.container.close()
            raise
        for other in self.container.streams:
            if other is not self.stream:
                other.discard = Discard.all
        self.decoder = decoder_for(self.stream, self._file)
        self._timeline = self._new_timeline(self._repairs)
        self._timeline.shift(position_s)

    def _new_timeline(self, repairs: Repairs) -> Timeline:
        return Timeline(self.container, self.stream, self.decoder, repairs)

    def _timelines(self) -> Iterator[Timeline]:
        yield self._timeline
        while isinstance(self._input, Links) and self._input.advance():
            self.container.close()
            try:
                self._open_link(self._timeline.position_s)
            except (NotAudioError, UndecodableError, InvalidOptionError):
                self._repairs.add("damaged_container", self._timeline.position_s)
            else:
                yield self._timeline

    def _skip(self, time_s: float, on_progress: Callable[[], None]) -> bool:
        opening = list(islice(self._new_timeline(Repairs()), _OPENING_ITEMS))
        late_s = 0.0
        if opening and isinstance(opening[0], float):
            late_s, opening = opening[0], opening[1:]
        if not (opening and self.stream.time_base):
            return False
        first, later = opening[0], opening[-1]
        if not (isinstance(first, av.AudioFrame) and isinstance(later, av.AudioFrame)):
            return False
        if first.pts is None or time_s - late_s < _WORTH_SKIPPING_S:
            return False
        tick_s = float(self.stream.time_base)
        origin_s = first.pts * tick_s - late_s
        target = round((origin_s + time_s - _RUN_UP_S) / tick_s)
        packet_s = later.samples / later.sample_rate
        if not skip_packets(
            self.container, self.stream, target, packet_s=packet_s, on_progress=on_progress
        ):
            return False
        self.decoder.flush_buffers()
        self._timeline = self._new_timeline(self._repairs)
        return self._timeline.resume(origin_s, from_s=time_s - _RUN_UP_S / 2, by_s=time_s)
