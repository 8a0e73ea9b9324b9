"""The child's side: take the bundle, then run tasks until the parent goes away."""

import errno
import io
import os
import pickle
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from earmark.detection.analyser import Analyser
from earmark.errors import DecoderFailedError, EarmarkError, ProcessError
from earmark.processes.messages import Alive, FileNote, Read, Task, send
from earmark.progress import Report
from earmark.sources.files import open_file
from earmark.sources.ranged_file import RangedFile

_ALIVE_EVERY_S = 0.25


class _ReadByParent(RangedFile):
    def __init__(self, index: int, size: int, orders: BinaryIO, replies: BinaryIO) -> None:
        super().__init__(size)
        self._index, self._orders, self._replies = index, orders, replies

    def read_at(self, start: int, most: int) -> bytes:
        send(self._replies, Read(self._index, start, most))
        data: bytes = pickle.load(self._orders)
        return data


def serve(orders: BinaryIO, replies: BinaryIO, handover: socket.socket | None) -> None:
    analyser = Analyser(pickle.load(orders))
    reported = 0.0
    share: float | None = None

    def report(done: float | None = None, reached_s: float | None = None) -> None:
        nonlocal reported, share
        share = share if done is None else done
        if time.monotonic() - reported > _ALIVE_EVERY_S:
            send(replies, Alive(share, reached_s))
            reported, share = time.monotonic(), None

    def open_note(index: int, note: FileNote) -> BinaryIO:
        if isinstance(note, int):
            return io.BufferedReader(_ReadByParent(index, note, orders, replies))
        return open_file(note) if isinstance(note, Path) else _received(note, handover)

    send(replies, Alive())
    while True:
        task, notes = pickle.load(orders)
        share = None
        send(replies, _outcome(task, notes, analyser, open_note, report))


def _outcome(
    task: Task[object],
    notes: Sequence[FileNote],
    analyser: Analyser,
    open_note: Callable[[int, FileNote], BinaryIO],
    report: Report,
) -> object:
    try:
        with ExitStack() as opened:
            # Open files first, so that a path that fails leaves none waiting for the next task.
            order = sorted(range(len(notes)), key=lambda i: isinstance(notes[i], Path))
            files = {i: opened.enter_context(open_note(i, notes[i])) for i in order}
            return task.run(analyser, [files[i] for i in range(len(notes))], report)
    except EarmarkError as error:
        return error
    except BrokenPipeError:
        raise
    except (OSError, MemoryError) as error:
        return ProcessError(f"The machine failed during the work ({error!r}). Try again.")
    except Exception as error:  # noqa: BLE001 - one odd file must not cost the process
        traceback.print_exc()
        return DecoderFailedError(
            f"The analysis of this file failed ({error!r}). Convert it to WAV or FLAC and try "
            "again. If it plays well elsewhere, please report it."
        )


def _received(mode: Literal["rb", "r+b"], handover: socket.socket | None) -> BinaryIO:
    assert handover
    if not (descriptors := socket.recv_fds(handover, 1, 1)[1]):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return open(descriptors[0], mode)


def main() -> None:
    niceness, *descriptor = map(int, sys.argv[1:])
    # The parent decides whether work under way may finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if niceness:
        os.nice(niceness)
    handover = socket.socket(fileno=descriptor[0]) if descriptor else None
    with suppress(EOFError, ConnectionError), open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # what a library prints must not be taken for a reply
        serve(sys.stdin.buffer, replies, handover)


if __name__ == "__main__":
    main()
