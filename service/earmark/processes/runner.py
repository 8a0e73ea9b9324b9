"""Works on files side by side, and reports each in order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from earmark.errors import BundleError, EarmarkError, ProcessError
from earmark.sources.finding import Input

Result = TypeVar("Result")

# How far the other jobs may run ahead of one long file.
_AHEAD = 1000


def run_all(
    inputs: Sequence[Input], work: Callable[[Input, Callable[[], bool]], Result], *, jobs: int
) -> Generator[tuple[Input, Result | EarmarkError], None, None]:
    """`work` also gets a function that says whether the run has been given up.

    A file's own error becomes its outcome. A fault of the machine ends the run.
    """
    interrupted = threading.Event()

    def outcome(item: Input) -> Result | EarmarkError:
        try:
            return work(item, interrupted.is_set)
        except (BundleError, ProcessError):
            raise
        except EarmarkError as error:
            return error

    threads = ThreadPoolExecutor(jobs)
    waiting: deque[tuple[Input, Future[Result | EarmarkError]]] = deque()
    try:
        for count, item in enumerate(inputs, 1):
            waiting.append((item, threads.submit(outcome, item)))
            while len(waiting) > (_AHEAD if count < len(inputs) else 0):
                first, future = waiting.popleft()
                yield first, future.result()
    finally:
        interrupted.set()
        threads.shutdown(cancel_futures=True)
