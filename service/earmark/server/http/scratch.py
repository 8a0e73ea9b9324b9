"""A request's temporary files."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from earmark.settings import MEGABYTE

_QUICKLY_FREED_BYTES = 10 * MEGABYTE


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """It has no name on disk, so not even a crash can leave it behind."""
    with ExitStack() as opened:
        file = opened.enter_context(tempfile.TemporaryFile())
        try:
            yield file
        finally:
            # Freeing gigabytes would hold up the event loop.
            if not file.closed and os.fstat(file.fileno()).st_size > _QUICKLY_FREED_BYTES:
                threading.Thread(target=_close, args=(opened.pop_all(),), daemon=True).start()


def _close(opened: ExitStack) -> None:
    with suppress(OSError):  # on a full disk, its buffer cannot be written
        opened.close()
