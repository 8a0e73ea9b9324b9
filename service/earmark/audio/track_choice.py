"""Which of a file's sound tracks is meant: the one asked for, or the one that a player takes."""

import contextlib
from dataclasses import dataclass
from typing import BinaryIO, Self

import av
from av.container import InputContainer
from av.stream import Disposition

from earmark.audio.container import has_sound, open_container
from earmark.audio.transport import TransportLinks
from earmark.errors import InvalidOptionError, NotAudioError, UndecodableError
from earmark.options import TrackChoice
from earmark.results import AudioTrack, Notice

_DESCRIPTION = Disposition.visual_impaired | Disposition.descriptions
_SIDE_SOUND = Disposition.comment | Disposition.hearing_impaired | Disposition.dependent
# A track counts as empty when another has played for this long without it.
_PATIENCE_S = 60.0


def track_number(file: BinaryIO, track: TrackChoice | None) -> int:
    """The number that was asked for, or else that of the default track, also for `all`."""
    if isinstance(track, int):
        return track
    with open_container(file, by_link=True) as container:
        return default_track(container, file)


def default_track(container: InputContainer, file: BinaryIO) -> int:
    """`container` is open on `file`, and stays where it is. A pipe is judged by its header."""
    tracks = container.streams.audio
    ranked = sorted(range(len(tracks)), key=lambda number: _drawbacks(tracks[number]))
    if len(ranked) < 2 or tracks[ranked[0]].frames or not file.seekable():
        return ranked[0] if ranked else 0
    heard = _heard_tracks(file, until=ranked[0])
    return next((number for number in ranked if number in heard), ranked[0])


def _drawbacks(stream: av.AudioStream) -> tuple[bool, ...]:
    """The worst comes first."""
    return (
        not has_sound(stream),
        bool(stream.disposition & _DESCRIPTION),
        not stream.disposition & Disposition.default,
        bool(stream.disposition & _SIDE_SOUND),
    )


def _heard_tracks(file: BinaryIO, *, until: int) -> set[int]:
    """The tracks that have packets near the start. One packet of `until` ends the search."""
    first_s: dict[int, float] = {}
    # PyAV raises IndexError when a stream appears after the header.
    with open_container(file) as container, contextlib.suppress(av.FFmpegError, IndexError):
        numbers = {s.index: n for n, s in enumerate(container.streams.audio) if has_sound(s)}
        for packet in container.demux():
            if not packet.size or (number := numbers.get(packet.stream_index)) is None:
                continue
            time_s = float((packet.pts or 0) * (packet.time_base or 0))
            if time_s - first_s.setdefault(number, time_s) > _PATIENCE_S or number == until:
                break
    return set(first_s)


def choose_track(container: InputContainer, number: int) -> av.AudioStream:
    tracks = container.streams.audio
    if not tracks:
        raise NotAudioError("This file has no audio track. Send a file that has sound.")
    if number >= len(tracks):
        raise InvalidOptionError(
            f"There is no track {number}: this file has {len(tracks)}, counted from 0. "
            f"Choose a track from 0 to {len(tracks) - 1}, or all."
        )
    stream = tracks[number]
    if stream.codec_context is None:
        raise UndecodableError(
            f"Track {number} uses a codec that Earmark cannot decode. Convert it to WAV or FLAC."
        )
    return stream


@dataclass(frozen=True)
class Role:
    """What a transport stream's track is, by which it is known again when its id changes."""

    id: int
    programme: int | None
    is_description: bool
    language: str | None
    place: int  # among the programme's tracks
    neighbours: frozenset[int]

    @classmethod
    def of(cls, stream: av.AudioStream, links: TransportLinks) -> Self:
        number, ids = links.programme_of(stream.id) or (None, set())
        is_description = bool(stream.disposition & _DESCRIPTION)
        place = sum(s.id in ids and s.index < stream.index for s in stream.container.streams.audio)
        neighbours = frozenset(ids - {stream.id})
        return cls(stream.id, number, is_description, stream.language, place, neighbours)

    def successor(
        self, container: InputContainer, links: TransportLinks, *, or_neighbour: bool
    ) -> av.AudioStream | None:
        """`or_neighbour` allows a track that played beside this one, where no new one comes."""
        roles = {s: Role.of(s, links) for s in container.streams.audio if s.codec_context}
        programme = self.programme if links.has_programme(self.programme) else None
        candidates = [
            stream
            for stream, role in roles.items()
            if role.programme is not None
            and programme in (None, role.programme)
            and (or_neighbour or role.id not in self.neighbours)
        ]

        def differences(stream: av.AudioStream) -> tuple[bool, ...]:
            role = roles[stream]
            return (
                role.is_description != self.is_description,
                role.language != self.language,
                role.id != self.id,
                role.id in self.neighbours,
                not has_sound(stream),
                role.place != self.place,
            )

        return min(candidates, key=differences, default=None)


def other_tracks(container: InputContainer, number: int) -> list[int]:
    """The tracks beside this one that may have sound."""
    return [n for n, s in enumerate(container.streams.audio) if n != number and has_sound(s)]


def listed_tracks(
    container: InputContainer, main: int, others: list[int], *, is_mixed: bool
) -> list[AudioTrack]:
    def listed(number: int) -> AudioTrack:
        stream = container.streams.audio[number]
        language = (stream.language or "und")[:20]
        return AudioTrack(
            number=number,
            analysed=is_mixed or number == main,
            language=language if language != "und" and language.isprintable() else None,
            audio_description=bool(stream.disposition & _DESCRIPTION),
        )

    return [listed(number) for number in sorted([main, *others])]


def other_tracks_notice(tracks: list[AudioTrack]) -> Notice:
    (main,) = (track for track in tracks if track.analysed)
    others = [track for track in tracks if not track.analysed]
    named = ", ".join(map(_named, others[:8])) + (", ..." if others[8:] else "")
    return Notice(
        code="other_tracks",
        detail=(
            f"Only audio {_named(main)} was analysed, and the file also has "
            f"{named}. Choose one with the option `track`, as in --track {others[0].number}, "
            "or listen to their mix with --track all."
        ),
    )


def _named(track: AudioTrack) -> str:
    traits = ", ".join(
        filter(None, [track.language, "audio description" * track.audio_description])
    )
    return f"track {track.number} ({traits})" if traits else f"track {track.number}"
