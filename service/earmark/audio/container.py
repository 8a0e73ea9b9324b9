"""Opening an untrusted file with FFmpeg, and choosing its sound track."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from earmark.audio.chunks import Chunks
from earmark.audio.links import Links
from earmark.audio.ogg import OggLinks
from earmark.audio.piped_wav import PipedWav, read_fully
from earmark.audio.reader import Reader
from earmark.audio.transport import TransportLinks, stride_of
from earmark.errors import NotAudioError

# Playlists (HLS, ffconcat) are left out: they would make FFmpeg open other files.
_FORMATS = (
    "wav,w64,aiff,caf,au,flac,mp3,aac,loas,ac3,eac3,dts,ogg,mov,matroska,asf,avi,flv,rm,"
    "mpeg,mpegts,mxf,amr,wv,ape,tta,nistsphere"
)
OPEN_OPTIONS = {
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    # FFmpeg takes FLAC frames of over 160 kB for noise if a read fills its buffer to the byte.
    # Reads of the usual 1024 bytes always do.
    "raw_packet_size": "65521",
}
# As much as FFmpeg itself waits for.
_PIPE_HEAD_BYTES = 2048
_FILE_HEAD_BYTES = 1 << 14
# Their timestamps count from anywhere, and start again after 26.5 hours.
BROADCAST_FORMATS = ("mpeg", "mpegts")
# Large packets, or Python dominates the cost. FFmpeg searches the first 32 of them for DTS in
# disguise, which would take longer than the whole analysis, and one is enough.
_WAV_OPTIONS = {"max_size": "131072", "max_probe_packets": "1", "analyzeduration": "100000"}
# A live pipe cannot wait while FFmpeg looks five seconds ahead.
_PIPE_OPTIONS = {"analyzeduration": "300000", "max_probe_packets": "2"}


def open_container(file: BinaryIO, *, by_link: bool = False) -> InputContainer:
    """Of a file with `Links`, this reads only the first for certain. `Track` reads them all.

    `by_link` gives exactly the streams that a `Track` starts with, but may not be able to seek.
    """
    return open_input(*input_of(file, by_link=by_link))


def input_of(file: BinaryIO, *, by_link: bool) -> tuple[Reader | Links, dict[str, str]]:
    """What FFmpeg is to read, from the start, and its options."""
    if not file.seekable():
        return _piped(Reader(file)), OPEN_OPTIONS | _PIPE_OPTIONS
    if not file.seek(0, io.SEEK_END):
        raise NotAudioError("The file is empty. Check that it was saved or copied completely.")
    head = Reader(file).read(_FILE_HEAD_BYTES)
    if by_link and head.startswith(b"OggS"):
        return OggLinks(Reader(file).read), OPEN_OPTIONS
    if by_link and (stride := stride_of(head)):
        with open_container(file) as container:
            if container.format.name == "mpegts":
                return TransportLinks(Reader(file).read, stride), OPEN_OPTIONS
    reader = Reader(file, *Chunks(file).mended_header() or ())
    return reader, OPEN_OPTIONS | _WAV_OPTIONS if head[8:12] == b"WAVE" else OPEN_OPTIONS


def _piped(pipe: Reader) -> Links:
    head = io.BytesIO(read_fully(pipe.read, _PIPE_HEAD_BYTES))

    def read(size: int) -> bytes:
        return head.read(size) or pipe.read(size)

    first = head.getvalue()
    if first.startswith(b"RIFF") and first[8:12] == b"WAVE":
        return OggLinks(PipedWav(read).read)
    return TransportLinks(read, stride) if (stride := stride_of(first)) else OggLinks(read)


def open_input(source: Reader | Links, options: dict[str, str]) -> InputContainer:
    try:
        return av.open(
            source, "r", container_options=options, metadata_errors="replace", buffer_size=1 << 18
        )
    except (av.FFmpegError, OSError) as error:
        raise NotAudioError(
            "This is not an audio or video file that Earmark reads, or its header is damaged. "
            "Send the recording itself, such as WAV, MP3, FLAC, M4A, Ogg, MP4 or MKV, "
            "and not a playlist, an archive or a web page."
        ) from error


def decoder_for(stream: av.AudioStream, file: BinaryIO) -> av.AudioCodecContext:
    decoder = stream.codec_context
    # FFmpeg takes the samples of a big-endian WAV for little-endian, which makes them noise.
    if (
        decoder.name.startswith("pcm_")
        and decoder.name.endswith("le")
        and _head(file)[:4] == b"RIFX"
    ):
        swapped = av.CodecContext.create(decoder.name.removesuffix("le") + "be", "r")
        assert isinstance(swapped, av.AudioCodecContext)
        swapped.sample_rate, swapped.layout = decoder.sample_rate, decoder.layout
        decoder = swapped
    decoder.thread_count = 1
    return decoder


def _head(file: BinaryIO) -> bytes:
    """The first 12 bytes, or none of a pipe."""
    return Reader(file).read(12) if file.seekable() else b""


def origin_s(container: InputContainer, ids: set[int] | None = None) -> float:
    """The timestamp that a player shows as 0:00. `ids` name the streams of one programme."""
    if container.format.name not in BROADCAST_FORMATS:
        # What lies before zero only warms the decoder up.
        return max(0, container.start_time or 0) / av.time_base
    # FFmpeg gives a stream that it has not seen yet the earliest start of any programme.
    seen = [
        *(s for s in container.streams.audio if has_sound(s)),
        *(s for s in container.streams.video if s.codec_context and s.codec_context.width),
    ]
    own = [s for s in seen if ids is None or s.id in ids]
    starts = [s.start_time * s.time_base for s in own if s.start_time is not None and s.time_base]
    if starts and len(own) < len(seen):
        return float(min(starts))
    return (container.start_time or 0) / av.time_base


def has_sound(stream: av.AudioStream) -> bool:
    """As far as opening the file showed: it can be decoded, and has a sample rate."""
    return stream.codec_context is not None and stream.codec_context.sample_rate > 0


def proves_longer_than(file: BinaryIO, track: int, limit_s: float) -> bool:
    """Whether the packets reach past the limit. Nothing is decoded, so this is quick."""
    with (
        open_container(file) as container,
        contextlib.suppress(av.FFmpegError, OSError, IndexError),
    ):
        stream = container.streams.audio[track]
        return any(end_s > limit_s for end_s in _packet_ends_s(container, stream, limit_s))
    return False


def _packet_ends_s(
    container: InputContainer, stream: av.AudioStream, near_s: float
) -> Iterator[float]:
    tick_s = float(stream.time_base or 0)
    origin = origin_s(container)
    packet: av.Packet[Any]
    if container.format.name in BROADCAST_FORMATS:
        # Broadcast timestamps may jump by hours, so only the packets' lengths count.
        total_s = 0.0
        for packet in container.demux(stream):
            total_s += (packet.duration or 0) * tick_s
            yield total_s
        return
    with contextlib.suppress(av.FFmpegError):
        container.seek(int((origin + near_s) * av.time_base))
    for packet in container.demux(stream):
        if packet.pts is not None and packet.size:
            yield packet.pts * tick_s - origin
