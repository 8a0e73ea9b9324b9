"""What a file's picture says about time: its frame rate and its start timecode."""

import contextlib
import math
import re
from collections.abc import Iterable
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from earmark.audio.container import open_container

MAX_FRAME_RATE = 240
_TIMECODE = re.compile(r"([0-9]{2}:[0-9]{2}:[0-9]{2})([:;.])([0-9]{2,3})")
_NTSC_RATES = tuple(base * 1000 / 1001 for base in (24, 30, 60, 120))
_USUAL_RATES = (*_NTSC_RATES, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 144, 240)
# These state one rate in the header, whatever the frames' timestamps do.
_UNCHECKED_FORMATS = ("matroska,webm", "flv", "asf")
_SAMPLE_FRAMES, _SAMPLE_BYTES = 600, 1 << 24
_INDEX_STRETCHES, _FEWEST_FRAMES = 20, 8


def video_of(container: InputContainer, ids: set[int] | None = None) -> av.VideoStream | None:
    """The first moving picture, among the streams with these ids if given.

    Cover art is a video stream too, and does not count.
    """
    stills = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    videos = (s for s in container.streams.video if ids is None or s.id in ids)
    return next((s for s in videos if not s.disposition & stills), None)


def frame_rate_of(video: av.VideoStream, file: BinaryIO) -> float | None:
    """Where the rate varies, the one that the picture keeps to when it drops no frames."""
    # FFmpeg guesses a rate whose ticks hit every frame, which is a multiple where they are uneven.
    guessed, average = float(video.guessed_rate or 0), float(video.average_rate or 0)
    is_even = math.isclose(guessed, average, rel_tol=1e-4)
    rates = [guessed, average]
    if file.seekable() and (not is_even or video.container.format.name in _UNCHECKED_FORMATS):
        measured = _measured_rate(_frame_lengths_s(video, file))
        # A rate that the file states is more exact than one measured from rounded timestamps.
        if measured and not math.isclose(measured, guessed, rel_tol=0.01):
            usual = min(_USUAL_RATES, key=lambda rate: abs(rate - measured))
            rates.insert(0, usual if math.isclose(usual, measured, rel_tol=0.02) else measured)
    return next((round(rate, 3) for rate in rates if 1 <= rate <= MAX_FRAME_RATE), None)


def _measured_rate(lengths_s: list[float]) -> float | None:
    """That of the shortest length that is common, give or take the frames' jitter."""
    lengths = np.sort([length for length in lengths_s if length > 0])
    if len(lengths) < _FEWEST_FRAMES:
        return None
    typical = lengths[len(lengths) // 10]
    alike = lengths[(lengths > 0.87 * typical) & (lengths < 1.15 * typical)]
    if len(alike) < len(lengths) / 8:
        return float(1 / np.median(lengths))
    centre = np.median(alike)
    return float(1 / lengths[np.abs(lengths - centre) < max(0.15 * centre, 0.0011)].mean())


def _frame_lengths_s(video: av.VideoStream, file: BinaryIO) -> list[float]:
    """From all over the file where its index lists every frame, or else from its start."""
    index, stretches = video.index_entries, list[Iterable[int]]()
    if video.container.format.name.startswith("mov") and len(index) > _FEWEST_FRAMES:
        size = _SAMPLE_FRAMES // _INDEX_STRETCHES
        for first in range(0, len(index), max(size, len(index) // _INDEX_STRETCHES)):
            last = min(first + size, len(index) - 1)
            stretches.append([index[number].timestamp for number in range(first, last + 1)])
    else:
        stretches.append(_first_timestamps(video, file))
    tick_s = float(video.time_base or 0)
    return [float(ticks) * tick_s for stamps in stretches for ticks in np.diff(sorted(stamps))]


def _first_timestamps(video: av.VideoStream, file: BinaryIO) -> list[int]:
    stamps, size = [], 0
    # PyAV raises IndexError when a stream appears after the header.
    with open_container(file) as container, contextlib.suppress(av.FFmpegError, IndexError):
        for packet in container.demux():
            size += packet.size
            if packet.stream_index == video.index and packet.pts is not None:
                stamps.append(packet.pts)
            if len(stamps) > _SAMPLE_FRAMES or size > _SAMPLE_BYTES:
                break
    return stamps


def timecode_of(container: InputContainer) -> str | None:
    """`01:00:00:00`, or `01:00:00;00` for drop-frame."""
    if not (video := video_of(container)):
        return None
    for tags in (video.metadata, container.metadata, *(s.metadata for s in container.streams.data)):
        for key, value in tags.items():
            if key.lower() == "timecode" and (match := _TIMECODE.fullmatch(value)):
                return f"{match[1]}{':' if match[2] == ':' else ';'}{match[3]}"
    return None
