"""A stream's packets, through damage and through a broadcast's changes of id."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from earmark.audio.container import input_of, open_input
from earmark.audio.transport import TransportLinks
from earmark.errors import NotAudioError

_MAX_READ_FAILURES = 100


@dataclass(frozen=True)
class PictureTrack:
    """`container` and `stream` are those that the picture starts in."""

    container: InputContainer
    stream: av.VideoStream
    packets: Iterator["av.Packet[Any]"]


@contextmanager
def open_picture(file: BinaryIO, index: int) -> Iterator[PictureTrack]:
    source, options = input_of(file, by_link=True)
    with open_input(source, options) as container:
        stream = container.streams[index]
        assert isinstance(stream, av.VideoStream)

        def packets() -> Generator["av.Packet[Any]", None, None]:
            if not isinstance(source, TransportLinks):
                yield from packets_of(container, stream)
                return
            source.follow(stream.id)
            programme, _ = source.programme_of(stream.id) or (None, None)
            yield from packets_of(container, stream)
            while source.advance():
                with suppress(NotAudioError), open_input(source, options) as link:
                    if successor := _successor(stream, programme, link, source):
                        source.follow(successor.id)
                        yield from packets_of(link, successor)
                    else:
                        source.await_streams({other.id for other in link.streams})

        with closing(packets()) as all_packets:
            yield PictureTrack(container, stream, all_packets)


def _successor(
    first: av.VideoStream, programme: int | None, link: InputContainer, links: TransportLinks
) -> av.VideoStream | None:
    """The same programme's picture, if the same decoder can go on with it."""
    for stream in link.streams.video:
        number, _ = links.programme_of(stream.id) or (None, None)
        is_own = number == programme or not links.has_programme(programme)
        if number is not None and is_own and stream.codec_context and stream.name == first.name:
            return stream
    return None


def packets_of(container: InputContainer, stream: Stream) -> Iterator["av.Packet[Any]"]:
    """Every pass over a file gives the same ones, so their numbers tell them apart."""
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    failures = 0
    while failures < _MAX_READ_FAILURES:
        try:
            for packet in container.demux(stream):
                failures = 0
                if packet.size:
                    yield packet
            return
        except IndexError:  # PyAV, after the last packet, if a stream appeared on the way
            return
        except (av.FFmpegError, OSError):
            failures += 1


def stamp_and_length_s(packet: "av.Packet[Any]") -> tuple[float | None, float]:
    tick_s = float(packet.time_base or 0)
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else stamp * tick_s, (packet.duration or 0) * tick_s
