"""Progress on standard error: a bar in a terminal, a line per tenth in a log."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def say(text: str) -> None:
    Console(stderr=True).print(text, markup=False, highlight=False, soft_wrap=True)


def counted(items: Iterable[Item], *, total: int, task: str) -> Iterator[Item]:
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, task, total=total, console=console)
        return
    started = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done * 10 // total > (done - 1) * 10 // total:
            say(f"{task}: {done}/{total} after {time.monotonic() - started:.0f} s")
