"""Cover art."""

import base64
import struct
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

_COVER_TYPES = {"mjpeg": "image/jpeg", "png": "image/png"}
_FRONT_COVER = 3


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


def covers_of(container: InputContainer) -> list[Cover]:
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


def add_cover(output: OutputContainer, cover: Cover) -> "av.Packet[av.stream.Stream]":
    stream = output.add_mux_stream(cover.codec, width=cover.width, height=cover.height)
    stream.disposition = Disposition.attached_pic
    stream.metadata.update(cover.tags)
    packet = av.Packet(cover.content)
    packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, Fraction(1, 1000)
    return packet
