"""The programmes of an MPEG transport stream (ISO 13818-1), which PyAV does not show.

A *programme* is a picture and its sound tracks, on a clock of their own. Its table lists them by
id, and a broadcaster may change those at any time. PyAV drops every stream that it did not see
when it opened the file, so a new link begins where a stream leaves its table.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from earmark.audio.links import Links

# A stream's id and its type.
Entry = tuple[int, int]

_SYNC = 0x47
_PACKET_BYTES = 188
_RUN = 5
# Camcorders and some receivers add bytes to each packet.
_IN_STEP = {
    stride: re.compile(b"G" + b".{%d}G" % (stride - 1) * (_RUN - 1), re.DOTALL)
    for stride in (188, 192, 204)
}
_IDS = 1 << 13
_PROGRAMME_LIST, _PROGRAMME_TABLE = 0, 2
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def stride_of(head: bytes) -> int | None:
    """The bytes from packet to packet, if this looks like a transport stream."""
    return next((stride for stride, run in _IN_STEP.items() if run.search(head)), None)


class TransportLinks(Links):
    def __init__(self, read: Callable[[int], bytes], stride: int) -> None:
        super().__init__(read)
        self._stride = stride
        self._in_step = False
        self._table_ids: dict[int, int] = {}
        self._is_table = np.arange(_IDS) == 0
        self._unfinished: dict[int, bytes] = {}
        self._programmes: dict[int, frozenset[Entry]] = {}
        # As they were in this link, without the change that ends it.
        self._own_programmes = self._programmes
        self._followed: int | None = None
        self._known: set[int] | None = None

    def programme_of(self, id: int) -> tuple[int, set[int]] | None:
        """The number of the programme that lists a stream, and the ids of all its streams."""
        for number, entries in self._own_programmes.items():
            if id in (ids := {entry[0] for entry in entries}):
                return number, ids
        return None

    def has_programme(self, number: int | None) -> bool:
        return number in self._own_programmes

    def follow(self, id: int) -> None:
        """Let only this stream's leaving end the link."""
        self._followed = id

    def await_streams(self, known: set[int]) -> None:
        """Let the coming of a stream with another id end the link too."""
        self._known = known

    def _begin_link(self) -> None:
        self._own_programmes, self._followed, self._known = self._programmes, None, None

    def _own_bytes(self, data: bytes) -> tuple[int, bool]:
        at, stride = 0, self._stride
        while len(data) - at >= stride:
            if not self._in_step:
                if not (run := _IN_STEP[stride].search(data, at)):
                    return max(at, len(data) - _RUN * stride), False
                at = run.start()
            count = (len(data) - at) // stride
            packets = np.frombuffer(data, np.uint8, count * stride, at).reshape(count, stride)
            strays = np.flatnonzero(packets[:, 0] != _SYNC)
            count = int(strays[0]) if len(strays) else count
            self._in_step = not len(strays)
            ids = (packets[:count, 1].astype(np.intp) << 8 | packets[:count, 2]) % _IDS
            table_ids = self._table_ids
            for index in np.flatnonzero(self._is_table[ids]).tolist():
                start = at + index * stride
                if self._take(data[start : start + _PACKET_BYTES]):
                    return start, True
                if self._table_ids is not table_ids:
                    count, self._in_step = index + 1, True
                    break
            at += count * stride
        return at, False

    def _take(self, packet: bytes) -> bool:
        """Note a packet of a table. Returns whether it ends the link."""
        id, before = _id_at(packet, 1), self._programmes
        for section in self._sections(id, packet):
            if not _is_valid(section):
                continue
            number = int.from_bytes(section[3:5])
            if section[0] == _PROGRAMME_LIST and id == 0:
                self._note_list(section)
            elif section[0] == _PROGRAMME_TABLE and self._table_ids.get(number) == id:
                self._note_table(number, _entries(section))
        if self._programmes is before and self._known is None:
            return False
        old, new = (set[Entry]().union(*tables.values()) for tables in (before, self._programmes))
        has_left = any(self._followed in (None, id) for id, _ in old - new)
        if has_left or (self._known is not None and any(id not in self._known for id, _ in new)):
            return True
        self._own_programmes = self._programmes
        return False

    def _note_table(self, number: int, entries: frozenset[Entry]) -> None:
        if entries != self._programmes.get(number):
            self._programmes = self._programmes | {number: entries}

    def _note_list(self, section: bytes) -> None:
        listed = dict(_table_ids(section))
        if section[7]:  # one of several sections
            listed = self._table_ids | listed
        if listed != self._table_ids:
            self._table_ids = listed
            self._is_table = np.isin(np.arange(_IDS), [0, *listed.values()])
            self._programmes = {n: old for n, old in self._programmes.items() if n in listed}

    def _sections(self, id: int, packet: bytes) -> Iterator[bytes]:
        """Those that this packet completes."""
        has_padding, begins_section = packet[3] & 0x20, packet[1] & 0x40
        payload = packet[5 + packet[4] :] if has_padding else packet[4:]
        begun = self._unfinished.pop(id, b"")
        if begins_section and payload:
            pieces = [begun and begun + payload[1 : 1 + payload[0]], payload[1 + payload[0] :]]
        else:
            pieces = [begun and begun + payload]
        for rest in pieces:
            while len(rest) >= (size := 3 + _length_at(rest, 1)):
                yield rest[:size]
                rest = rest[size:]
            self._unfinished[id] = b"" if rest.startswith(b"\xff") else rest


def _id_at(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2]) % _IDS


def _length_at(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2]) & 0xFFF


def _is_valid(section: bytes) -> bool:
    """It is in force now, and its checksum holds. MPEG's CRC is zlib's with the bits reversed."""
    is_current = len(section) >= 12 and bool(section[5] & 1)
    return is_current and zlib.crc32(section.translate(_BITS_REVERSED)) == 0xFFFFFFFF


@lru_cache(maxsize=64)  # tables repeat ten times a second
def _table_ids(section: bytes) -> tuple[tuple[int, int], ...]:
    places = range(8, len(section) - 7, 4)
    return tuple((int.from_bytes(section[at : at + 2]), _id_at(section, at + 2)) for at in places)


@lru_cache(maxsize=64)
def _entries(section: bytes) -> frozenset[Entry]:
    at, entries = 12 + _length_at(section, 10), set()
    while at + 9 <= len(section):
        entries.add((_id_at(section, at + 1), section[at]))
        at += 5 + _length_at(section, at + 3)
    return frozenset(entries)
