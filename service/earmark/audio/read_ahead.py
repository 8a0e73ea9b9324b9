"""An iterator that works on a thread of its own, a few items ahead of its reader."""

import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(
    items: Generator[Item, None, None], *, most: int, on_saved: Callable[[float], None]
) -> Generator[Item, None, None]:
    """Errors come in their turn. Closing this ends the thread, and closes `items`.

    `on_saved` is told the seconds of each item's making that the reader did not wait for.
    """

    def make() -> tuple[Item, float]:
        started = time.perf_counter()
        return next(items), time.perf_counter() - started

    thread = ThreadPoolExecutor(1, "decoder")
    try:
        coming = deque(thread.submit(make) for _ in range(most))
        while True:
            asked = time.perf_counter()
            if isinstance(coming[0].exception(), StopIteration):
                return
            item, making_s = coming.popleft().result()
            on_saved(making_s - (time.perf_counter() - asked))
            coming.append(thread.submit(make))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
        items.close()
