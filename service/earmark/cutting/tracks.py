"""Which sound tracks a new file gets, and how each is encoded."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

from av.stream import Disposition

from earmark.audio.container import open_container
from earmark.audio.track_choice import other_tracks, track_number
from earmark.cutting.containers import MKA, Container
from earmark.cutting.conversion import converted
from earmark.cutting.encoding import (
    Choice,
    Encoding,
    choices_for,
    choices_in,
    choose_encoding,
    notices_about,
)
from earmark.cutting.options import AudioFormat, CutOptions
from earmark.cutting.sound import Sound, open_sound, positioned
from earmark.errors import UndecodableError
from earmark.results import Notice

# Tracks take turns in a file, so they are read in short blocks.
_TURN_S = 0.5
# A track's own clock ignores a start that is this little late or early.
_MOST_SKEW_S = 0.25


@dataclass(frozen=True)
class NewTrack:
    numbers: list[int]  # the source's tracks. Several are mixed
    encoding: Encoding


class Tracks:
    """Every track where the format can hold them. Otherwise the sound that was listened to."""

    def __init__(
        self, file: BinaryIO, options: CutOptions, format: AudioFormat | None, *, in_order: bool
    ) -> None:
        """The track that was listened to comes first, unless they stay `in_order`."""
        self._file, self._options, self._format = file, options, format
        self.notices: list[Notice] = []
        self.main = track_number(file, options.track)
        with ExitStack() as opened:
            sounds = {self.main: opened.enter_context(open_sound(file, options.track))}
            with open_container(file, by_link=True) as container:
                others = other_tracks(container, self.main)
                unread = [n for n, s in enumerate(container.streams.audio) if not s.codec_context]
            for number in others:
                with suppress(UndecodableError):  # announced, and empty
                    sounds[number] = opened.enter_context(open_sound(file, number))
            self.picture = sounds[self.main].picture
            # A broadcast's other programmes have pictures of their own.
            own = {n: s for n, s in sounds.items() if s.picture == self.picture}
            self.new = self._chosen(sounds if options.track == "all" else own)
        if in_order:
            self.new.sort(key=lambda track: track.numbers)
        kept = {number for track in self.new for number in track.numbers}
        if left_out := sorted({*sounds, *unread} - kept):
            self.notices.append(_left_out(left_out, can_keep=set(left_out) <= set(own)))

    @property
    def container(self) -> Container:
        return self.new[0].encoding.container

    @contextmanager
    def open(
        self, *, from_s: float, has_picture: bool, on_progress: Callable[[], None]
    ) -> Iterator[list[Sound]]:
        """One sound for each new track, all on the clock of the one that was listened to."""
        numbers = [number for track in self.new for number in track.numbers]
        is_alone = len(numbers) == 1 and not has_picture
        with ExitStack() as opened:
            sounds = {
                number: opened.enter_context(
                    open_sound(
                        self._file,
                        self._options.track if number == self.main else number,
                        from_s=from_s if is_alone else 0,
                        block_s=math.inf if is_alone else _TURN_S,
                        on_progress=on_progress,
                    )
                )
                for number in numbers
            }
            yield [self._sound_of(track, sounds) for track in self.new]

    def _sound_of(self, track: NewTrack, sounds: dict[int, Sound]) -> Sound:
        is_main = self.main in track.numbers
        own = [sounds[number] for number in track.numbers]
        sound = converted(
            own if is_main else [_aligned(own[0], sounds[self.main])],
            rate=track.encoding.rate,
            channels=track.encoding.layout.nb_channels,
            channel=self._options.channel if self._options.mono else None,
        )
        disposition = sound.disposition & ~Disposition.default | Disposition.default * is_main
        return replace(sound, disposition=Disposition(disposition))

    def _chosen(self, sounds: dict[int, Sound]) -> list[NewTrack]:
        options, main = self._options, sounds[self.main]
        heard = list(sounds) if options.track == "all" else [self.main]
        if not options.mono and len(sounds) > 1:
            first, notices = self._track([self.main], sounds, choices_for(main, self._format))
            if not (first.encoding.container.encoders or self._format) and len(heard) > 1:
                first, notices = self._track([self.main], sounds, choices_in(MKA, main))
            if (container := first.encoding.container).encoders:
                rest = [
                    self._track([number], sounds, choices_in(container, sound), may_convert=True)
                    for number, sound in sounds.items()
                    if number != self.main
                ]
                self.notices += [*notices, *chain.from_iterable(said for _, said in rest)]
                return [first, *(track for track, _ in rest)]
        track, self.notices = self._track(heard, sounds, choices_for(main, self._format))
        if len(heard) > 1 and not options.mono:
            detail = f"{track.encoding.container.suffixes[0]} holds one track, so it gets the mix."
            self.notices.append(Notice(code="tracks_mixed", detail=f"{detail} {_REMEDY}"))
        return [track]

    def _track(
        self,
        numbers: list[int],
        sounds: dict[int, Sound],
        choices: Sequence[Choice],
        *,
        may_convert: bool = False,
    ) -> tuple[NewTrack, list[Notice]]:
        options, own = self._options, [sounds[number] for number in numbers]
        channels = max(sound.layout.nb_channels for sound in own)
        wanted = converted(
            own,
            rate=options.sample_rate or max(sound.rate for sound in own),
            channels=1 if options.mono else channels if len(own) == 1 else min(channels, 2),
        )
        encoding = choose_encoding(
            wanted,
            choices,
            may_convert=may_convert or self._format is not None,
            keeps_rate=options.sample_rate is not None,
        )
        return NewTrack(numbers, encoding), notices_about(encoding, wanted, self._format)


_REMEDY = "The formats m4a, mka, mp4, mkv and mov keep every track, without the option mono."


def _left_out(numbers: list[int], *, can_keep: bool) -> Notice:
    named = ", ".join(f"track {number}" for number in numbers)
    reason = _REMEDY if can_keep else "It is of another programme, or cannot be decoded."
    return Notice(code="tracks_left_out", detail=f"The cut leaves out audio {named}. {reason}")


def _aligned(sound: Sound, main: Sound) -> Sound:
    """Both begin at 0:00."""
    late_s = sound.origin_s - main.origin_s
    late = round(late_s * sound.rate) if abs(late_s) <= _MOST_SKEW_S else 0
    samples = chain(sound.silence(late), (samples for _, samples in sound.blocks))
    return replace(sound, blocks=positioned(samples, min(late, 0)))
