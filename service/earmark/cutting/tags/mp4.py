"""An MP4 tag has a `data` box for each of its values.

FFmpeg writes one box. So the values get a gap between them as wide as a box's header, and the box
is divided in the finished file.
"""

import os
import struct
from collections.abc import Callable, Mapping
from typing import BinaryIO

from av.container import OutputContainer

_DATA_HEADER = struct.Struct(">I4sII")
_UTF_8 = 1


def prepare(output: OutputContainer, text: Mapping[str, list[str]]) -> Callable[[BinaryIO], None]:
    swaps = {}
    for key, values in text.items():
        if len(values) > 1:
            output.metadata[key] = joined = ";".ljust(_DATA_HEADER.size).join(values)
            swaps[_data_box(joined)] = b"".join(map(_data_box, values))

    def amend(file: BinaryIO) -> None:
        start = _index_start(file)
        index = file.read()
        for old, new in swaps.items():
            index = index.replace(old, new)
        file.seek(start)
        file.write(index)

    return amend if swaps else lambda _: None


def _data_box(value: str) -> bytes:
    content = value.encode()
    return _DATA_HEADER.pack(_DATA_HEADER.size + len(content), b"data", _UTF_8, 0) + content


def _index_start(file: BinaryIO) -> int:
    """Goes to the content of `moov`, which FFmpeg writes last."""
    file.seek(0)
    while (header := file.read(8))[4:] != b"moov":
        size = int.from_bytes(header[:4])
        # A size of 1 says that one of 64 bits follows.
        file.seek(int.from_bytes(file.read(8)) - 16 if size == 1 else size - 8, os.SEEK_CUR)
    return file.tell()
