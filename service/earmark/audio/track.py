"""One sound track of a file, decoded onto a player's clock. Analyses and cuts both read this."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import BinaryIO, Self

import av
from av.stream import Discard

from earmark.audio.container import decoder_for, input_of, open_input, origin_s
from earmark.audio.links import Links
from earmark.audio.repairs import Repairs
from earmark.audio.seek import skip_packets
from earmark.audio.timeline import Item, Timeline
from earmark.audio.track_choice import Role, choose_track, default_track
from earmark.audio.transport import TransportLinks
from earmark.audio.video import video_of
from earmark.errors import InvalidOptionError, NotAudioError, UndecodableError
from earmark.options import TrackChoice

# Decoders need some earlier packets before they give the true sound.
_RUN_UP_S = 2.0
_WORTH_SKIPPING_S = 10.0
# The first frame may be trimmed, so a later one shows how long packets are.
_OPENING_ITEMS = 4


class Track:
    """`container`, `stream` and `decoder` are those being read, and change with the link.

    Without a number, this is the default track. Several can be open on one file that can seek.
    `video` is the picture that the track starts with, and `origin_s` the timestamp of its 0:00.
    """

    def __init__(self, file: BinaryIO, track: TrackChoice | None, repairs: Repairs) -> None:
        self._file = file
        self._repairs = repairs
        self._number = track if isinstance(track, int) else None
        self._is_default = track is None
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
        self.container = open_input(self._input, self._options)
        try:
            self._listen_to(choose_track(self.container, self.number))
        except BaseException:
            self.container.close()
            raise
        self.video = video_of(self.container, self._programme)
        self.origin_s = origin_s(self.container, self._programme)
        self._timeline = self._new_timeline(self._repairs, self.origin_s)

    def _listen_to(self, stream: av.AudioStream) -> None:
        self.stream = stream
        for other in self.container.streams:
            if other is not stream:
                other.discard = Discard.all
        self.decoder = decoder_for(stream, self._file)
        self._programme: set[int] | None = None
        if isinstance(self._input, TransportLinks):
            self._input.follow(stream.id)
            self._role = Role.of(stream, self._input)
            if self._role.programme is not None:
                self._programme = {stream.id, *self._role.neighbours}

    def _new_timeline(self, repairs: Repairs, origin_s: float, begin_s: float = 0.0) -> Timeline:
        return Timeline(
            self.container, self.stream, self.decoder, repairs, origin_s=origin_s, begin_s=begin_s
        )

    def _timelines(self) -> Iterator[Timeline]:
        yield self._timeline
        while isinstance(self._input, Links) and self._input.advance():
            self.container.close()
            try:
                self.container = open_input(self._input, self._options)
                if self._take_up_link():
                    yield self._timeline
            except (NotAudioError, UndecodableError, InvalidOptionError):
                self._repairs.add("damaged_container", self._timeline.position_s)
                if isinstance(self._input, TransportLinks):
                    self._input.await_streams(set())

    def _take_up_link(self) -> bool:
        """False where the track is off the air."""
        links, position_s = self._input, self._timeline.position_s
        if not isinstance(links, TransportLinks):
            self._listen_to(choose_track(self.container, self.number))
            origin = origin_s(self.container) - position_s
        elif stream := self._role.successor(self.container, links, or_neighbour=self._is_default):
            self._listen_to(stream)
            # The broadcast's clock runs on, unless the earlier links were too short to show it.
            has_clock = position_s or self.origin_s
            origin = (
                self._timeline.origin_s if has_clock else origin_s(self.container, self._programme)
            )
        else:
            links.await_streams({stream.id for stream in self.container.streams})
            return False
        self._timeline = self._new_timeline(self._repairs, origin, position_s)
        return True

    def _skip(self, time_s: float, on_progress: Callable[[], None]) -> bool:
        opening = list(islice(self._new_timeline(Repairs(), self.origin_s), _OPENING_ITEMS))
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
        origin = first.pts * tick_s - late_s
        target = round((origin + time_s - _RUN_UP_S) / tick_s)
        packet_s = later.samples / later.sample_rate
        if not skip_packets(
            self.container, self.stream, target, packet_s=packet_s, on_progress=on_progress
        ):
            return False
        self.decoder.flush_buffers()
        self._timeline = self._new_timeline(self._repairs, origin)
        return self._timeline.resume(origin, from_s=time_s - _RUN_UP_S / 2, by_s=time_s)
