"""The chunks of a WAV file that FFmpeg does not carry over: `bext`, `iXML` and `id3`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from av.container import OutputContainer

from earmark.audio.broadcast import TIME_REFERENCE, Broadcast
from earmark.audio.chunks import Chunks

_VERSION, _LOUDNESS, _FIXED_BYTES = slice(346, 348), slice(412, 422), 602
_NOT_MEASURED = b"\xff\x7f" * 5
_DAY_S = 86_400
# iXML states the time reference twice, each time in two halves of 32 bits.
_TIME_ELEMENTS = (
    ("BWF_TIME_REFERENCE_HIGH", "BWF_TIME_REFERENCE_LOW"),
    ("TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI", "TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO"),
)
_OUTDATED_ELEMENTS = ("SYNC_POINT_LIST", "LOUDNESS")
_RF64_SIZE_AT = 20


@dataclass(frozen=True)
class RecorderNotes:
    """A broadcast WAV's chunks, for a new file that starts `start_s` into it."""

    source: Broadcast
    source_rate: int
    source_channels: int
    start_s: float = 0.0

    def as_tags(self, rate: int) -> dict[str, str]:
        """For the formats that have no chunks."""
        reference = self.source.time_reference
        return {} if reference is None else {"time_reference": str(self._moved(reference, rate))}

    def bext(self, rate: int) -> bytes:
        if self.source.bext is None:
            return b""
        chunk = bytearray(self.source.bext.rstrip(b"\0").ljust(_FIXED_BYTES, b"\0"))
        reference = self._moved(self.source.time_reference or 0, rate)
        chunk[TIME_REFERENCE] = reference.to_bytes(8, "little")
        if int.from_bytes(chunk[_VERSION], "little") >= 2:
            chunk[_LOUDNESS] = _NOT_MEASURED
        return bytes(chunk)

    def ixml(self, rate: int, channels: int) -> bytes:
        """Edited as text, because parsers refuse what many recorders write."""
        chunk, numbers = self.source.ixml or b"", {}
        for high, low in _TIME_ELEMENTS:
            halves = [self.source.ixml_text(name) or "0" for name in (high, low)]
            if all(half.isdecimal() for half in halves):
                reference = self._moved((int(halves[0]) << 32) + int(halves[1]), rate)
                numbers[high], numbers[low] = divmod(reference, 1 << 32)
        if rate != self.source_rate:
            numbers |= {"FILE_SAMPLE_RATE": rate, "TIMESTAMP_SAMPLE_RATE": rate}
        for name, number in numbers.items():
            chunk = re.sub(rb"(?<=<%b>)[^<]*" % name.encode(), b"%d" % number, chunk, count=1)
        for name in _OUTDATED_ELEMENTS + ("TRACK_LIST",) * (channels != self.source_channels):
            before, _, rest = chunk.partition(f"<{name}>".encode())
            _, closed, after = rest.partition(f"</{name}>".encode())
            chunk = before + after if closed else chunk
        return chunk

    def _moved(self, reference: int, rate: int) -> int:
        """A count of samples since midnight, at the new file's rate."""
        moved = round(reference * rate / self.source_rate) + round(self.start_s * rate)
        return moved % (_DAY_S * rate)


def prepare(
    output: OutputContainer, notes: RecorderNotes | None, id3_tag: bytes
) -> Callable[[BinaryIO], None]:
    stream = output.streams.audio[0]
    bext = notes.bext(stream.rate) if notes else b""
    ixml = notes.ixml(stream.rate, stream.channels) if notes else b""
    if bext:
        # Readers look for it before the sound. FFmpeg's own makes room there.
        output.container_options["write_bext"] = "1"
        output.metadata.pop("coding_history", None)
        if history := len(bext) - _FIXED_BYTES:
            output.metadata["coding_history"] = " " * (history | 1)

    def amend(file: BinaryIO) -> None:
        if bext:
            room = next(chunk for chunk in Chunks(file).found if chunk.name == b"bext")
            file.seek(room.start)
            file.write(bext.ljust(room.size, b"\0"))
        for name, content in ((b"iXML", ixml), (b"id3 ", id3_tag)):
            if content:
                _append(file, name, content)

    return amend


def _append(file: BinaryIO, name: bytes, content: bytes) -> None:
    file.write(bytes(file.seek(0, os.SEEK_END) % 2))
    file.write(name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2))
    size = file.tell() - 8
    file.seek(0)
    if file.read(4) == b"RF64":
        file.seek(_RF64_SIZE_AT)
        file.write(size.to_bytes(8, "little"))
    else:
        file.write(min(size, 0xFFFFFFFF).to_bytes(4, "little"))
