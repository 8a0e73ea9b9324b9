"""One child, as its parent sees it: start it, give it a task, and watch it."""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import BinaryIO, TypeVar, cast

from earmark.detection.bundle import Bundle
from earmark.errors import DecoderFailedError, EarmarkError, ProcessError
from earmark.processes.messages import Alive, FileNote, Read, Task, send
from earmark.progress import Report, unheeded
from earmark.sources.ranged_file import RangedFile

Result = TypeVar("Result")

_POLL_S = 0.1
_ENDED = object()
# SIGHUP, SIGKILL and SIGTERM, which no file causes. Windows has no names for two of them.
_SENT_FROM_OUTSIDE = (1, 9, 15)
_CHILD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # By default glibc hands every large array back to the kernel, and pays to fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class AbandonedError(Exception):
    """Nobody wants the result any more, so the task was stopped."""


class AnalysisProcess:
    def __init__(self, bundle: Bundle, *, niceness: int, stall_timeout_s: float) -> None:
        self._stall_timeout_s = stall_timeout_s
        self._ready = False
        self._replies: SimpleQueue[object] = SimpleQueue()
        self._handover: socket.socket | None = None
        try:
            self._process = self._start(niceness)
        except OSError as error:
            raise ProcessError(
                f"A process for the analysis could not start ({error}). "
                "Check the machine's limits on memory, processes and open files."
            ) from error
        threading.Thread(target=self._listen, args=(bundle,), daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(
        self,
        task: Task[Result],
        *files: Path | BinaryIO,
        abandoned: Callable[[], bool] = lambda: False,
        on_progress: Report = unheeded,
    ) -> Result:
        """Paths work everywhere. Open files, which need no name on disk, do not on Windows."""
        try:
            self._wait_until_ready()
            self._order(task, files)
            reply = self._reply(files, abandoned, on_progress)
        except BaseException:
            self.kill()  # or its reply would reach the next caller
            raise
        if isinstance(reply, EarmarkError):
            raise reply
        return cast(Result, reply)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self, niceness: int) -> subprocess.Popen[bytes]:
        with ExitStack() as after_start:
            inherited = []
            if hasattr(socket, "send_fds"):
                self._handover, theirs = socket.socketpair()
                inherited.append(after_start.enter_context(theirs).fileno())
            module = ["-P", "-m", "earmark.processes.child"]
            return subprocess.Popen(
                [sys.executable, *module, *map(str, [niceness, *inherited])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=inherited,
                env=_CHILD_ENVIRONMENT | dict(os.environ),
                # Out of reach of the terminal's signals, so that the parent can let it finish.
                process_group=0,
            )

    def _listen(self, bundle: Bundle) -> None:
        """On a thread, because Windows cannot wait on a pipe with a timeout."""
        orders, replies = self._process.stdin, self._process.stdout
        assert orders
        assert replies
        try:
            with suppress(OSError, EOFError, pickle.UnpicklingError), orders, replies:
                send(orders, bundle)
                while True:
                    self._replies.put(pickle.load(replies))
        finally:
            self._replies.put(_ENDED)
            if self._handover:
                self._handover.close()

    def _wait_until_ready(self) -> None:
        if not self._ready and self._replies.get() is _ENDED:
            raise ProcessError(
                "A process for the analysis ended as it started. "
                "Check the machine's memory, and that Earmark's install is whole."
            )
        self._ready = True

    def _order(self, task: Task[object], files: tuple[Path | BinaryIO, ...]) -> None:
        notes: list[FileNote] = []
        try:
            for file in files:
                if isinstance(file, Path):
                    notes.append(file)
                elif isinstance(file, RangedFile):
                    notes.append(file.size)
                else:
                    assert self._handover
                    socket.send_fds(self._handover, [b"."], [file.fileno()])
                    notes.append("r+b" if file.writable() else "rb")
            assert self._process.stdin
            send(self._process.stdin, (task, notes))
        except (OSError, ValueError) as error:  # ValueError: the pipe is closed
            raise ProcessError(
                f"The process for the analysis did not take the file ({error}). Try again."
            ) from error

    def _reply(
        self,
        files: tuple[Path | BinaryIO, ...],
        abandoned: Callable[[], bool],
        on_progress: Report,
    ) -> object:
        # Counted in polls, so that time spent suspended is not held against the child.
        silent_polls = 0
        while not abandoned():
            try:
                message = self._replies.get(timeout=_POLL_S)
            except Empty:
                silent_polls += 1
                if silent_polls * _POLL_S > self._stall_timeout_s:
                    raise _failure(f"made no progress for {self._stall_timeout_s:g} s") from None
                continue
            if message is _ENDED:
                raise self._cause_of_end()
            if isinstance(message, Read):
                self._answer(message, cast(RangedFile, files[message.file]))
            elif not isinstance(message, Alive):
                return message
            elif message != Alive():
                on_progress(message.done, message.reached_s)
            silent_polls = 0
        raise AbandonedError

    def _answer(self, read: Read, file: RangedFile) -> None:
        """Here a slow or failing network is not taken for the decoder's fault."""
        data = file.read_at(read.start, read.most)
        assert self._process.stdin
        with suppress(OSError, ValueError):  # the child has ended, as the next poll will tell
            send(self._process.stdin, data)

    def _cause_of_end(self) -> EarmarkError:
        with suppress(subprocess.TimeoutExpired):
            if -self._process.wait(_POLL_S * 20) in _SENT_FROM_OUTSIDE:
                return ProcessError(
                    "The process for the analysis was killed from outside. "
                    "Check that the machine has memory enough, and try again."
                )
        return _failure("crashed")


def _failure(what: str) -> DecoderFailedError:
    return DecoderFailedError(
        f"The decoder {what} on this file. Check that it plays, convert it to WAV or FLAC, "
        "and try again."
    )
