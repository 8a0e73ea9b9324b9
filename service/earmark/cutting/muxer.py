"""Packets into one new file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import av
from av.container import OutputContainer

from earmark.cutting.containers import Container


class Sink:
    """A file as FFmpeg sees it. PyAV prints the errors of its callbacks, so they wait here."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def write(self, data: bytes) -> int:
        return self._tried(lambda: self._file.write(data), len(data))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._tried(lambda: self._file.seek(offset, whence), offset)

    def tell(self) -> int:
        return self._tried(self._file.tell, 0)

    def check(self) -> None:
        if self._error:
            raise self._error

    def _tried(self, action: Callable[[], int], otherwise: int) -> int:
        if not self._error:
            try:
                return action()
            except OSError as error:
                self._error = error
        return otherwise


@contextmanager
def open_output(sink: Sink, container: Container) -> Iterator[OutputContainer]:
    """The sink must be able to seek, because headers are completed last."""
    output = av.open(sink, "w", container.muxer, container_options=dict(container.options))
    try:
        yield output
        output.close()
    except BaseException:
        with suppress(av.FFmpegError, OSError):  # the first failure is the one to report
            output.close()
        raise
    finally:
        sink.check()
