"""What a new file takes over from its source besides the sound: tags, covers and chapters."""

import base64
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import accumulate, islice
from typing import TYPE_CHECKING, BinaryIO, Self

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from earmark.audio.container import open_container
from earmark.audio.track_choice import choose_track, track_number
from earmark.cutting.containers import Container
from earmark.exports.text import clock_time
from earmark.intervals import Interval
from earmark.options import TrackChoice

if TYPE_CHECKING:
    from av.container.core import Chapter

# These describe the source's encoding, length, loudness or times, and would be false of a cut.
_OUTDATED = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|itunsmpb|itunnorm|tlen|duration|"
    r"time_reference|timecode|cuesheet|chapter\d+.*|replaygain_.*|r128_.*|"
    r"waveformatextensible_channel_mask",
    re.IGNORECASE,
)
_COVER_TYPES = {"mjpeg": "image/jpeg", "png": "image/png"}
_FRONT_COVER = 3
_MILLISECOND = Fraction(1, 1000)


@dataclass(frozen=True)
class Cover:
    codec: str
    width: int
    height: int
    tags: dict[str, str]
    content: bytes

    def as_vorbis_comment(self) -> str:
        """FLAC's picture block, for a front cover without a description, in Base64."""
        media_type = _COVER_TYPES[self.codec].encode()
        head = struct.pack(f">II{len(media_type)}s", _FRONT_COVER, len(media_type), media_type)
        sizes = struct.pack(">6I", 0, self.width, self.height, 24, 0, len(self.content))
        return base64.b64encode(head + sizes + self.content).decode()


@dataclass(frozen=True)
class Tags:
    text: dict[str, str] = field(default_factory=dict)
    language: str | None = None
    covers: Sequence[Cover] = ()
    chapters: Sequence[tuple[Interval, dict[str, str]]] = ()
    track_number: str | None = None

    @classmethod
    def of(cls, file: BinaryIO, track: TrackChoice | None) -> Self:
        with open_container(file) as container:
            stream = choose_track(container, track_number(file, track))
            # Ogg keeps its tags with the stream.
            text = container.metadata | (stream.metadata if container.format.name == "ogg" else {})
            chapters = [
                ((float(c["start"] * tick), float(c["end"] * tick)), c["metadata"])
                for c in container.chapters()
                if (tick := c["time_base"])
            ]
            kept = {key: value for key, value in text.items() if not _OUTDATED.fullmatch(key)}
            return cls(kept, stream.language, _covers_of(container), chapters)

    def for_joined(self, pieces: Sequence[Interval]) -> Self:
        """Chapters move with their sound, and go if none of it is left."""
        offsets = [0.0, *accumulate(end - start for start, end in pieces)]

        def moved(time: float) -> float:
            index = max(0, bisect_right(pieces, time, key=lambda piece: piece[0]) - 1)
            start, end = pieces[index]
            return offsets[index] + min(max(time, start), end) - start

        chapters = [((moved(start), moved(end)), tags) for (start, end), tags in self.chapters]
        return replace(self, chapters=[c for c in chapters if c[0][1] - c[0][0] >= _MILLISECOND])

    def for_part(self, number: int, count: int) -> Self:
        """Players order an album by its track numbers."""
        return replace(self, track_number=f"{number}/{count}", chapters=())

    def for_clip(self) -> Self:
        """A cover would often outweigh the clip."""
        return replace(self, covers=(), chapters=())

    def write_header(self, output: OutputContainer, container: Container) -> None:
        output.metadata.update(self.text)
        if self.track_number:  # FFmpeg ignores the case of keys, and takes the last
            output.metadata["track"] = self.track_number
        if self.covers and container.covers == "tag":
            output.metadata["METADATA_BLOCK_PICTURE"] = self.covers[0].as_vorbis_comment()
        if self.language:
            output.streams.audio[0].metadata["language"] = self.language
        if container.chapters_as_tags:
            output.metadata.update(self._chapter_comments())
        else:
            output.set_chapters(list(self._chapter_entries()))
        packets = [
            _add_cover(output, cover) for cover in self.covers if container.covers == "stream"
        ]
        output.start_encoding()
        output.mux(packets)

    def _chapter_entries(self) -> Iterator["Chapter"]:
        for number, ((start, end), tags) in enumerate(self.chapters, 1):
            first, last = round(start / _MILLISECOND), round(end / _MILLISECOND)
            yield {
                "id": number,
                "start": first,
                "end": last,
                "time_base": _MILLISECOND,
                "metadata": tags,
            }

    def _chapter_comments(self) -> Iterator[tuple[str, str]]:
        """FFmpeg's own writer of these rounds the seconds up, and still adds the fraction."""
        for number, ((start, _), tags) in enumerate(self.chapters):
            yield f"CHAPTER{number:03}", clock_time(start)
            yield f"CHAPTER{number:03}NAME", tags.get("title", "")


def _covers_of(container: InputContainer) -> list[Cover]:
    streams = [
        s
        for s in container.streams.video
        if s.disposition & Disposition.attached_pic
        and s.codec_context is not None
        and s.codec_context.name in _COVER_TYPES
        and s.width
    ]
    # FFmpeg gives attached pictures before any other packet.
    packets = islice(container.demux(streams), len(streams)) if streams else ()
    by_index = {packet.stream.index: bytes(packet) for packet in packets if packet.size}
    return [
        Cover(s.codec_context.name, s.width, s.height, dict(s.metadata), by_index[s.index])
        for s in streams
        if s.index in by_index
    ]


def _add_cover(output: OutputContainer, cover: Cover) -> "av.Packet[av.stream.Stream]":
    stream = output.add_mux_stream(cover.codec, width=cover.width, height=cover.height)
    stream.disposition = Disposition.attached_pic
    stream.metadata.update(cover.tags)
    packet = av.Packet(cover.content)
    packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, _MILLISECOND
    return packet
