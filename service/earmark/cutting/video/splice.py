"""Not every key frame of H.264 and H.265 can follow a join. Some count on from earlier frames."""

import re
from collections.abc import Iterator
from typing import Any

import av

from earmark.errors import InvalidOptionError

_H264_IDR = 5
_HEVC_CLEAN_RANDOM_ACCESS, _HEVC_BROKEN_LINK = 21, 16


def after_join(packet: "av.Packet[Any]", codec: str, header: bytes) -> "av.Packet[Any]":
    """The key frame, as one that makes the decoder start afresh. `header` is the codec's."""
    if codec not in ("h264", "hevc"):
        return packet
    data = bytearray(packet)
    units = list(_unit_starts(data, codec, header))
    if codec == "h264":
        if any(data[at] & 31 == _H264_IDR for at in units):
            return packet
        raise InvalidOptionError(
            "This video's key frames depend on earlier frames (an open GOP), so copied pieces "
            "cannot be joined. Leave out the option copy, or add the option clips."
        )
    for at in units:
        if data[at] >> 1 == _HEVC_CLEAN_RANDOM_ACCESS:
            data[at] = _HEVC_BROKEN_LINK << 1 | data[at] & 1
    spliced: av.Packet[Any] = av.Packet(bytes(data))
    spliced.is_keyframe = True
    return spliced


def _unit_starts(data: bytearray, codec: str, header: bytes) -> Iterator[int]:
    """MP4 and Matroska put its length before each unit, and broadcasts a start code."""
    if not header.startswith(b"\1"):
        yield from (match.end() for match in re.finditer(b"\0\0\1(?=.)", data, re.DOTALL))
        return
    at = width = (header[4 if codec == "h264" else 21] & 3) + 1
    while at < len(data):
        yield at
        at += int.from_bytes(data[at - width : at]) + width
