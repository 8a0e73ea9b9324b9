"""Working through files: side by side, and with one rule for whose fault a failure is."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from earmark.errors import Blame, EarmarkError, UnreadableFileError
from earmark.sources.listing import File

Result = TypeVar("Result")

# How far the other jobs may run ahead of one long file.
_AHEAD = 1000


def outcome_of(work: Callable[[], Result]) -> Result | EarmarkError:
    """One file's result, or its error. A fault of the machine is raised."""
    tries = 0
    while True:
        try:
            return work()
        except EarmarkError as error:
            if error.blame is Blame.MACHINE:
                raise
            if (tries := tries + 1) >= error.tries:
                return error


def run_all(
    files: Sequence[File], work: Callable[[File, Callable[[], bool]], Result], *, jobs: int
) -> Generator[tuple[File, Result | EarmarkError], None, None]:
    """Each outcome, in order. `work` also gets a function that says whether the run has ended."""
    interrupted = threading.Event()

    def outcome(file: File) -> Result | EarmarkError:
        if file.problem:
            return UnreadableFileError(file.problem)
        return outcome_of(partial(work, file, interrupted.is_set))

    threads = ThreadPoolExecutor(jobs)
    waiting: deque[tuple[File, Future[Result | EarmarkError]]] = deque()
    try:
        for count, file in enumerate(files, 1):
            waiting.append((file, threads.submit(outcome, file)))
            while len(waiting) > (_AHEAD if count < len(files) else 0):
                first, future = waiting.popleft()
                yield first, future.result()
    finally:
        interrupted.set()
        threads.shutdown(cancel_futures=True)
