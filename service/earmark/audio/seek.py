"""Passing over the start of a track without decoding it, where its timestamps are its clock."""

from collections.abc import Callable

import av
from av.container import InputContainer

# Matroska rounds to milliseconds.
_ROUNDING_S = 0.0025
# Every packet of these holds the same number of samples.
_EVEN_CODECS = ("aac", "ac3", "eac3", "mp2", "mp3")


def skip_packets(
    container: InputContainer,
    stream: av.AudioStream,
    target_pts: int,
    *,
    packet_s: float,
    on_progress: Callable[[], None],
) -> bool:
    """Go to a packet at or just before a timestamp. False leaves the container unusable.

    `packet_s` is the length of a decoded packet near the start.
    """
    try:
        if _seeks_exactly(container, stream, packet_s):
            container.seek(target_pts, stream=stream)
            return True
        return _count_packets(container, stream, target_pts, packet_s, on_progress)
    # PyAV raises IndexError when a stream appears after the header.
    except (av.FFmpegError, OSError, IndexError):
        return False


def _seeks_exactly(container: InputContainer, stream: av.AudioStream, packet_s: float) -> bool:
    format, codec = container.format.name, stream.codec_context.codec.canonical_name
    if format in ("wav", "w64", "aiff"):
        return codec.startswith("pcm_")
    if format.startswith("mov") and stream.duration and stream.time_base:
        # Its index is exact, unless the recorder's clock drifted or jumped.
        surplus_s = stream.frames * packet_s - stream.duration * stream.time_base
        return codec in _EVEN_CODECS and -packet_s < surplus_s < 4 * packet_s
    # FLAC numbers its samples. In an MP3, FFmpeg counts every frame on the way.
    return format in ("flac", "mp3")


def _count_packets(
    container: InputContainer,
    stream: av.AudioStream,
    target_pts: int,
    packet_s: float,
    on_progress: Callable[[], None],
) -> bool:
    """Timestamps are trusted for as long as they agree with the sum of the packets' lengths."""
    tick_s = float(stream.time_base or 1)
    tolerance = _ROUNDING_S / tick_s
    even = packet_s / tick_s if stream.codec_context.codec.canonical_name in _EVEN_CODECS else 0
    expected: float | None = None
    for packet in container.demux(stream):
        on_progress()
        pts = packet.pts
        expected = pts if expected is None else expected
        if pts is None or expected is None or abs(pts - expected) > tolerance:
            return False
        expected += even or packet.duration or 0
        if expected >= target_pts:
            return True
    return False
