"""What FFmpeg's ID3v2.4 tags lack: several values in a frame, comments, lyrics and links."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import av
from av.container import OutputContainer

from earmark.audio.chunks import Chunks
from earmark.audio.reader import Reader

_HEADER_BYTES = 10
_MOST_BYTES = 1 << 24
# Their content is the same in versions 2.3 and 2.4, and holds no times.
_COPIED = re.compile(rb"COMM|USLT|W...|UFID|POPM|PCST")
_NOTES = {"comment": b"COMM", "lyrics": b"USLT"}
_ENCODINGS = {0: "latin-1", 1: "utf-16", 2: "utf-16-be", 3: "utf-8"}
# The frames part their values with NUL, which FFmpeg would take for the end.
_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Frame:
    name: bytes
    content: bytes

    @property
    def description(self) -> str:
        """That of a comment. FFmpeg takes it for the name of a tag."""
        if self.name != b"COMM" or not self.content:
            return ""
        encoding = _ENCODINGS.get(self.content[0], "latin-1")
        return self.content[4:].decode(encoding, "replace").partition("\0")[0]

    def __bytes__(self) -> bytes:
        size = bytes(len(self.content) >> shift & 0x7F for shift in (21, 14, 7, 0))
        return self.name + size + b"\0\0" + self.content


def frames_of(file: BinaryIO) -> list[Frame]:
    """Those that can be copied as they are."""
    tag = _tag_in(file)[1]
    return [frame for _, frame, is_plain in _walk(tag) if is_plain and _COPIED.match(frame.name)]


def prepare(
    output: OutputContainer, text: Mapping[str, list[str]], copied: Sequence[Frame]
) -> Callable[[BinaryIO], None]:
    frames = [*copied, *_notes(text, copied)]
    for key, values in text.items():
        output.metadata[key] = _SEPARATOR.join(values)
    for key in (*_NOTES, *(frame.description for frame in frames)):
        output.metadata.pop(key, None)
    added = b"".join(map(bytes, frames))
    output.container_options["metadata_header_padding"] = str(len(added) + _HEADER_BYTES)

    def amend(file: BinaryIO) -> None:
        start, tag = _tag_in(file)
        end = _HEADER_BYTES
        for at, frame, _ in _walk(tag):
            end = at + len(frame.content)
            if frame.name.startswith(b"T") and _SEPARATOR.encode() in frame.content:
                file.seek(start + at)
                file.write(frame.content.replace(_SEPARATOR.encode(), b"\0"))
        if end + len(added) <= len(tag):
            file.seek(start + end)
            file.write(added)

    return amend


def tag_for(text: Mapping[str, list[str]], copied: Sequence[Frame]) -> bytes:
    """A whole tag, or nothing if plain text would do."""
    if not (copied or "lyrics" in text or any(len(values) > 1 for values in text.values())):
        return b""
    file = io.BytesIO()
    with av.open(file, "w", "mp3", container_options={"write_xing": "0"}) as output:
        output.add_mux_stream("mp3", 44_100)
        amend = prepare(output, text, copied)
        output.start_encoding()
    amend(file)
    return file.getvalue()


def _notes(text: Mapping[str, list[str]], copied: Sequence[Frame]) -> Iterator[Frame]:
    for key, name in _NOTES.items():
        if key in text and not any(f.name == name and not f.description for f in copied):
            # In UTF-8 and without a description. Apple's players show only those marked English.
            yield Frame(name, b"\3eng\0" + "\n".join(text[key]).encode())


def _tag_in(file: BinaryIO) -> tuple[int, bytes]:
    """Its place and its bytes: at the file's start, or in a chunk of WAV or AIFF."""
    start = next((c.start for c in Chunks(file).found if c.name.lower() == b"id3 "), 0)
    reader = Reader(file)
    header = reader.read_at(start, _HEADER_BYTES)
    size = _synchsafe(header[6:]) if header.startswith(b"ID3") else 0
    return start, header + reader.read(min(size, _MOST_BYTES))


def _walk(tag: bytes) -> Iterator[tuple[int, Frame, bool]]:
    """Where each frame's content starts, the frame, and whether it is stored plainly."""
    # An older version, or a tag that is unsynchronised or extended, is left to FFmpeg.
    if len(tag) <= _HEADER_BYTES or tag[3] not in (3, 4) or tag[5] & 0xC0:
        return
    size_of = _synchsafe if tag[3] == 4 else int.from_bytes
    at = 2 * _HEADER_BYTES
    while at <= len(tag) and (header := tag[at - _HEADER_BYTES : at])[:4].isalnum():
        end = at + size_of(header[4:8])
        yield at, Frame(header[:4], tag[at:end]), not header[9] and end <= len(tag)
        at = end + _HEADER_BYTES


def _synchsafe(digits: bytes) -> int:
    return sum((digit & 0x7F) << 7 * place for place, digit in enumerate(reversed(digits)))
