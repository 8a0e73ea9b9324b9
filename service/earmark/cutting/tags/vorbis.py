"""Vorbis comments, in FLAC and Ogg, repeat a name for each of its values.

FFmpeg cannot. So it writes the values under stand-in names of the same length, and these are
replaced in the finished file.
"""

import os
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO

from av.container import OutputContainer

_NAMES = {"album_artist": "ALBUMARTIST", "track": "TRACKNUMBER", "disc": "DISCNUMBER"}
_COMMENT_BLOCK = 4
_PAGE_HEADER_BYTES = 27
_GRANULE, _CHECKSUM = slice(6, 14), slice(22, 26)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def prepare(output: OutputContainer, text: Mapping[str, list[str]]) -> Callable[[BinaryIO], None]:
    swaps: dict[bytes, bytes] = {}
    for key, values in text.items():
        name = _NAMES.get(key, key.upper()).encode()
        has_room = len(f"~{len(swaps) + len(values)}") <= len(name)
        # FFmpeg would also call a comment DESCRIPTION.
        if has_room and (len(values) > 1 or key == "comment"):
            del output.metadata[key]
            for value in values:
                stand_in = str(len(swaps)).rjust(len(name), "~")
                output.metadata[stand_in] = value
                swaps[f"{stand_in}={value}".encode()] = name + f"={value}".encode()
    if not swaps:
        return lambda _: None
    return partial(_amend_flac if output.format.name == "flac" else _amend_ogg, swaps)


def _swapped(content: bytes, swaps: Mapping[bytes, bytes]) -> bytes:
    for old, new in swaps.items():
        length = len(old).to_bytes(4, "little")
        content = content.replace(length + old, length + new, 1)
    return content


def _amend_flac(swaps: Mapping[bytes, bytes], file: BinaryIO) -> None:
    file.seek(len(b"fLaC"))
    while (header := file.read(4))[0] & 0x7F != _COMMENT_BLOCK:
        file.seek(int.from_bytes(header[1:]), os.SEEK_CUR)
    block = file.read(int.from_bytes(header[1:]))
    file.seek(-len(block), os.SEEK_CUR)
    file.write(_swapped(block, swaps))


def _amend_ogg(swaps: Mapping[bytes, bytes], file: BinaryIO) -> None:
    """The comments may run over several pages, each with a checksum."""
    file.seek(0)
    pages = []
    # The pages of sound are the first to count samples.
    while (header := file.read(_PAGE_HEADER_BYTES))[_GRANULE] in (bytes(8), b"\xff" * 8):
        lengths = file.read(header[-1])
        pages.append((header + lengths, file.read(sum(lengths))))
    content, at = _swapped(b"".join(body for _, body in pages), swaps), 0
    file.seek(0)
    for head, body in pages:
        page = bytearray(head + content[at : at + len(body)])
        page[_CHECKSUM] = bytes(4)
        page[_CHECKSUM] = _checksum(page)
        file.write(page)
        at += len(body)


def _checksum(page: bytearray) -> bytes:
    """Ogg's CRC is zlib's with every bit mirrored, and without its two inversions."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4).translate(_MIRRORED)
