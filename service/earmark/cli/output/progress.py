"""The progress of a long run, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from earmark.progress import Report

Item = TypeVar("Item")

_LOG_EVERY_S = 30.0


@contextmanager
def progress(verb: str, total: int) -> Iterator[Callable[[float], None]]:
    """A bar in a terminal. A log file gets a line now and then.

    What this gives is told how many files are done. A part of a file counts too.
    """
    # Imported here, so that a run with nothing to do ends sooner.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, highlight=False, soft_wrap=True)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        shares_terminal = sys.stdout.isatty()
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=shares_terminal
        ) as bar:
            task = bar.add_task(verb, total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    logged = time.monotonic()

    def log(done: float) -> None:
        nonlocal logged
        if time.monotonic() - logged > _LOG_EVERY_S:
            logged = time.monotonic()
            console.print(f"{verb}: {int(done):,} of {total:,} files, {done / total:.0%}")

    yield log


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    with progress("Indexing", total) as show:
        for count, item in enumerate(items, 1):
            show(count)
            yield item


class Shares:
    """Adds up how far the files are that are being cut side by side."""

    def __init__(self, show: Callable[[float], None]) -> None:
        self._show = show
        self._total = 0.0
        self._adding = threading.Lock()

    @contextmanager
    def of(self) -> Iterator[Report]:
        counted = 0.0

        def count(done: float | None = None, reached_s: float | None = None) -> None:
            nonlocal counted
            if done is None:
                return
            with self._adding:
                self._total, counted = self._total + done - counted, done
                self._show(round(self._total, 6))

        try:
            yield count
        finally:
            count(1)
