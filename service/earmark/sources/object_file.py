"""An object in a bucket as a file, of which only the parts that are read are fetched."""

import tempfile
import threading
from collections import OrderedDict
from collections.abc import Hashable
from functools import cache

from earmark.sources.bucket import Bucket, StoredObject
from earmark.sources.ranged_file import RangedFile

_BLOCK_BYTES = 1 << 18
_MOST_BLOCKS_AHEAD = 32
_CACHED_BLOCKS = 2048


class _BlockCache:
    """The blocks that were used last, in a temporary file.

    Most compressed formats are read from their start to find a time exactly, so every stretch of
    a recording would fetch again all that the one before had fetched.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - for the life of the process
        self._lock = threading.Lock()
        self._places: OrderedDict[Hashable, tuple[int, int]] = OrderedDict()  # offset and size
        self._free = [slot * _BLOCK_BYTES for slot in reversed(range(_CACHED_BLOCKS))]

    def get(self, name: Hashable) -> bytes | None:
        with self._lock:
            if name not in self._places:
                return None
            self._places.move_to_end(name)
            offset, size = self._places[name]
            self._file.seek(offset)
            return self._file.read(size)

    def put(self, name: Hashable, block: bytes) -> None:
        with self._lock:
            if name in self._places:
                return
            if not self._free:
                _, (offset, _) = self._places.popitem(last=False)
                self._free.append(offset)
            self._file.seek(self._free[-1])
            self._file.write(block)
            self._file.flush()
            self._places[name] = self._free.pop(), len(block)


_cache = cache(_BlockCache)


class ObjectFile(RangedFile):
    """A read fails if the object is no longer the one that was found."""

    def __init__(self, bucket: Bucket, found: StoredObject) -> None:
        super().__init__(found.size)
        self._bucket, self.found = bucket, found
        self._fetched = range(0)  # the blocks of the last request

    def read_at(self, start: int, most: int) -> bytes:
        number, offset = divmod(start, _BLOCK_BYTES)
        block = _cache().get((self.found, number)) or self._fetch(number)
        return block[offset : offset + most]

    def _fetch(self, number: int) -> bytes:
        """Requests grow for as long as the reading goes straight on."""
        ahead = 2 * len(self._fetched) if number == self._fetched.stop else 0
        self._fetched = range(number, number + min(max(ahead, 1), _MOST_BLOCKS_AHEAD))
        found, start = self.found, number * _BLOCK_BYTES
        end = min(self._fetched.stop * _BLOCK_BYTES, found.size)
        data = b"".join(self._bucket.chunks(found.key, start, end, etag=found.etag))
        blocks = [data[at : at + _BLOCK_BYTES] for at in range(0, end - start, _BLOCK_BYTES)]
        for own, block in enumerate(blocks, number):
            _cache().put((found, own), block)
        return blocks[0]
