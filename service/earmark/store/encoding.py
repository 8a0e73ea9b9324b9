"""An analysis as the store holds it, for batches and the archive. This is part of its format.

Numbers are little-endian. All but signed bytes is compressed with zlib.

document   a `Document`, as JSON
arrays     in chunks of ten minutes. A chunk holds its columns one after another: first the low
           byte of every number, and then the next. Unsigned bytes are held as their differences
           from the row before. Signed bytes are held as they are, row after row, because a search
           by example reads them all
segments   four 64-bit numbers each: the label's place, the start and the end in milliseconds, and
           the confidence in thousandths. The places are those of the totals, and then of `sounds`
"""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from earmark.arrays import TimedArray
from earmark.detection.segments import Rule, in_order, totals_of
from earmark.detection.sounds import FoundSounds
from earmark.detection.spool import Series, Spool, parts_of
from earmark.results import Analysis, ModelResult, Segment

_QUICKEST = 1
_CHUNK_S = 600


class Document(BaseModel):
    analysis: Analysis  # without scores and peaks
    rules: dict[str, Rule] = {}  # a recording's, since the bundle may be gone when they are needed
    sounds: FoundSounds = FoundSounds()  # a recording's

    @property
    def sound_rules(self) -> dict[str, Rule]:
        """Of the named sounds that its result lacks."""
        own = self.analysis.results[0].totals
        return {label: rule for label, rule in self.sounds.rules.items() if label not in own}

    def result(self, sounds: Collection[str] = ()) -> ModelResult:
        """The model's, with those of its named sounds that are among `sounds`."""
        result = self.analysis.results[0]
        if not (labels := dict.fromkeys(x for x in self.sound_rules if x in sounds)):
            return result
        own = [segment for segment in self.sounds.segments if segment.label in labels]
        totals = result.totals | totals_of(own, labels)
        return result.model_copy(
            update={"segments": in_order(result.segments + own), "totals": totals}
        )


class Chunk(NamedTuple):
    name: str
    start: float
    end: float
    hop: float
    dtype: str
    width: int
    data: bytes


class Chunks:
    """A recording's, with their data in a spool."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._spool = Spool()
        self._chunks = [(own._replace(data=b""), self._spool.add(own.data)) for own in chunks]

    def __iter__(self) -> Iterator[Chunk]:
        return self.named(None)

    def named(self, name: str | None) -> Iterator[Chunk]:
        for chunk, number in self._chunks:
            if name in (None, chunk.name):
                yield chunk._replace(data=self._spool.read(number))


@dataclass(frozen=True)
class Packed:
    document: bytes
    chunks: Chunks


def pack(document: Document, arrays: Mapping[str, Series]) -> Packed:
    chunks = (chunk for name, array in arrays.items() for chunk in pack_array(name, array))
    return Packed(pack_json(document), Chunks(chunks))


def pack_json(value: BaseModel) -> bytes:
    return zlib.compress(value.model_dump_json().encode(), _QUICKEST)


def unpack_document(packed: bytes) -> Document:
    return Document.model_validate_json(zlib.decompress(packed))


def pack_array(name: str, array: Series) -> Iterator[Chunk]:
    for part in parts_of(array, max(1, round(_CHUNK_S / array.hop))):
        dtype = part.values.dtype.newbyteorder("<")
        data, width = _pack_rows(part.values.astype(dtype)), part.values.shape[1]
        yield Chunk(name, part.start, part.end, part.hop, dtype.str, width, data)


def _pack_rows(rows: NDArray[np.integer[Any]]) -> bytes:
    if rows.dtype == np.int8:
        return rows.tobytes()
    columns = np.ascontiguousarray(rows.T)
    if rows.dtype == np.uint8:
        columns = np.diff(columns, prepend=np.uint8(0))
    planes = columns.view(np.uint8).reshape(-1, rows.itemsize).T
    # Matching earlier bytes gains little in measurements, and takes three times as long.
    packer = zlib.compressobj(_QUICKEST, strategy=zlib.Z_RLE)
    return packer.compress(planes.tobytes()) + packer.flush()


def unpack_array(chunks: Sequence[Chunk]) -> TimedArray:
    """From chunks of one array that follow each other."""
    return TimedArray(chunks[0].start, chunks[0].hop, np.concatenate([*map(unpack_rows, chunks)]))


def unpack_rows(chunk: Chunk) -> NDArray[np.integer[Any]]:
    dtype = np.dtype(chunk.dtype)
    if dtype == np.int8:
        return np.frombuffer(chunk.data, dtype).reshape(-1, chunk.width)
    planes = np.frombuffer(zlib.decompress(chunk.data), np.uint8).reshape(dtype.itemsize, -1)
    columns = planes.T.ravel().view(dtype).reshape(chunk.width, -1)
    return (columns.cumsum(axis=1, dtype=dtype) if dtype == np.uint8 else columns).T


def segment_table(segments: Sequence[Segment], labels: Sequence[str]) -> NDArray[np.int64]:
    """Shape (segments, 4), in the layout of the column `segments`."""
    rows = [(labels.index(s.label), s.start, s.end, s.confidence) for s in segments]
    table: NDArray[np.int64] = np.rint(np.reshape(rows, (-1, 4)) * [1, 1000, 1000, 1000])
    return table.astype(np.int64)


def segment_labels(totals: str, sounds: str | None) -> list[str]:
    """By their places, from a recording's columns of these names."""
    return [*json.loads(totals), *json.loads(sounds or "[]")]


def pack_segments(table: NDArray[np.int64]) -> bytes:
    return zlib.compress(table.astype("<i8").tobytes(), _QUICKEST)


def unpack_segments(packed: bytes) -> NDArray[np.int64]:
    return np.frombuffer(zlib.decompress(packed), "<i8").reshape(-1, 4)
