"""The progress of a long run, on standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_LOG_EVERY_S = 30.0


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    """A bar in a terminal. A log file gets a line now and then."""
    # Imported here, so that a run with nothing to do ends sooner.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, highlight=False)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as progress:
            yield from progress.track(items, total, description="Indexing")
        return
    logged = time.monotonic()
    for count, item in enumerate(items, 1):
        if time.monotonic() - logged > _LOG_EVERY_S:
            console.print(f"Indexing: {count:,} of {total:,} files")
            logged = time.monotonic()
        yield item
