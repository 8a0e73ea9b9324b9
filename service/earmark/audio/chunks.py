"""The chunks of a WAV, RF64, W64 or AIFF file, with the sound's true size.

A header's size is stale when its recorder died, and wraps round when the sound passes 4 GB.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO, Literal

from earmark.audio.reader import Reader

_WRAP = 1 << 32
_MAX_CHUNKS = 1000
_MAX_CHUNK_BYTES = 1 << 24
# How far from the end of a file tags and padding are looked for.
_TAIL_BYTES = 1 << 20
_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_USUAL_NAME = re.compile(
    rb"LIST|list|id3 |ID3 |iXML|axml|bext|cue |smpl|JUNK|junk|_PMX|cart|levl|MARK|NAME|ANNO|APPL"
)
# Taggers append these to any file: ID3v2, APEv2 and ID3v1.
_BARE_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|TAG(?=.{125}\Z)", re.DOTALL)


@dataclass(frozen=True)
class Dialect:
    order: Literal["little", "big"]
    sound: bytes = b"data"
    first: int = 12
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_header: bool = False

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + self.size_bytes

    def size_in(self, header: bytes) -> int:
        size = int.from_bytes(header[self.name_bytes : self.header_bytes], self.order)
        return max(0, size - self.header_bytes * self.size_counts_header)


_RIFF, _RIFX, _AIFF = Dialect("little"), Dialect("big"), Dialect("big", b"SSND")
_W64 = Dialect("little", b"data", 40, 16, 8, 8, size_counts_header=True)


def dialect_of(head: bytes) -> Dialect | None:
    if head[8:12] == b"WAVE":
        return {b"RIFF": _RIFF, b"RF64": _RIFF, b"BW64": _RIFF, b"RIFX": _RIFX}.get(head[:4])
    if head[:4] == b"FORM" and head[8:12] in (b"AIFF", b"AIFC"):
        return _AIFF
    return _W64 if head[:4] == b"riff" and head[24:28] == b"wave" else None


def begins_trailer(head: bytes) -> bool:
    """Whether these bytes, after any padding, begin a usual chunk or a tag."""
    head = head.removeprefix(b"\0")
    return bool(_USUAL_NAME.match(head) or _BARE_TAG.match(head) or head.startswith(b"TAG"))


@dataclass(frozen=True)
class Chunk:
    name: bytes
    start: int  # of the content, after the chunk's header
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


class Chunks:
    """`found` is in the file's order. It is empty for another format, and for a pipe."""

    def __init__(self, file: BinaryIO) -> None:
        self._reader = Reader(file)
        self.found: list[Chunk] = []
        self.sound: Chunk | None = None
        self.claimed_size = 0
        dialect = dialect_of(self._reader.read(40)) if file.seekable() else None
        self._dialect = dialect or _RIFF
        if dialect:
            self._file_size = self._reader.seek(0, io.SEEK_END)
            self._list()

    def read(self, name: bytes) -> bytes | None:
        """The content of the first such chunk, unless it is cut short or over 16 MB."""
        chunk = next((chunk for chunk in self.found if chunk.name == name), None)
        if chunk is None or chunk.size > _MAX_CHUNK_BYTES or chunk.end > self._file_size:
            return None
        return self._reader.read_at(chunk.start, chunk.size)

    @property
    def is_understated(self) -> bool:
        """Whether the header gives a size, and the sound goes on after it."""
        return self.sound is not None and 0 < self.claimed_size < self.sound.size

    def mended_header(self) -> tuple[bytes, int] | None:
        """Where the size misleads: a true header, and how many of the file's bytes it replaces."""
        sound, dialect = self.sound, self._dialect
        if sound is None or sound.size == self.claimed_size != 0:
            return None
        if sound.size < self.claimed_size and sound.end == self._file_size:
            return None  # a decoder stops at the end of the file by itself
        if dialect is _RIFF:
            sizes = struct.pack("<IQQQI", 28, self._file_size, sound.size, 0, 0)
            return b"RF64\xff\xff\xff\xffWAVEds64" + sizes, dialect.first
        if sound.start > _MAX_CHUNK_BYTES:
            return None
        size = sound.size + dialect.header_bytes * dialect.size_counts_header
        size = min(size, 256**dialect.size_bytes - 2)
        header = self._reader.read_at(0, sound.start - dialect.size_bytes)
        return header + size.to_bytes(dialect.size_bytes, dialect.order), sound.start

    def _list(self) -> None:
        for chunk in self._chain(self._dialect.first):
            if chunk.name == self._dialect.sound:
                sizes = self.read(b"ds64") or b""
                self.claimed_size = int.from_bytes(sizes[8:16], "little") if sizes else chunk.size
                self.sound = replace(chunk, size=self._true_size(chunk.start))
                self.found += [self.sound, *self._chain_after(self.sound.end)]
                return
            self.found.append(chunk)

    def _chain(self, at: int) -> Iterator[Chunk]:
        dialect = self._dialect
        for _ in range(_MAX_CHUNKS):
            if at + dialect.header_bytes > self._file_size:
                return
            header = self._reader.read_at(at, dialect.header_bytes)
            chunk = Chunk(header[:4], at + dialect.header_bytes, dialect.size_in(header))
            yield chunk
            at = chunk.end + -chunk.size % dialect.alignment

    def _chain_after(self, end: int) -> list[Chunk]:
        """Some writers leave out the padding after a chunk of odd size."""
        for at in (end + -end % self._dialect.alignment, end):
            if any(map(self._is_plausible, islice(self._chain(at), 1))):
                return list(self._chain(at))
        return []

    def _is_plausible(self, chunk: Chunk) -> bool:
        if _USUAL_NAME.fullmatch(chunk.name):
            return True
        # In a long file samples often pass for a name and a size, but hardly twice in a row.
        after = self._reader.read_at(min(chunk.end, self._file_size), 16).lstrip(b"\0")
        ends_well = not after or _NAME.match(after) or after.startswith((b"ID3", b"TAG"))
        return bool(_NAME.fullmatch(chunk.name) and chunk.end <= self._file_size and ends_well)

    def _true_size(self, start: int) -> int:
        room = self._file_size - start
        sizes = range(self.claimed_size, room + 1, _WRAP)
        if sizes and self._ends_sound(start + sizes[-1]):
            return sizes[-1]
        return self._start_of_tags(start + (self.claimed_size if sizes else 0)) - start

    def _ends_sound(self, at: int) -> bool:
        left = self._file_size - at
        if left < self._dialect.header_bytes or self._chain_after(at):
            return True
        rest = self._reader.read_at(at, min(left, _TAIL_BYTES)).lstrip(b"\0")
        is_padding = not rest and left <= _TAIL_BYTES and self.claimed_size > 0
        return is_padding or bool(_BARE_TAG.match(rest))

    def _start_of_tags(self, earliest: int) -> int:
        """Where the chunks and tags begin that reach the end of the file, or else that end."""
        offset = max(earliest, self._file_size - _TAIL_BYTES)
        tail = self._reader.read_at(offset, self._file_size - offset)
        end = self._file_size - 128 * (tail[-128:-125] == b"TAG")
        for name in islice(_USUAL_NAME.finditer(tail), 64):
            ends = (chunk.end for chunk in self._chain(offset + name.start()))
            if any(0 <= end - at < self._dialect.alignment for at in ends):
                return offset + name.start()
        return end
