"""An iterator that works on a thread of its own, a few items ahead of its reader."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], *, most: int) -> Generator[Item, None, None]:
    """Errors come in their turn. Closing this ends the thread, and closes `items`."""
    thread = ThreadPoolExecutor(1, "decoder")
    try:
        coming = deque(thread.submit(next, items) for _ in range(most))
        while not isinstance(coming[0].exception(), StopIteration):
            coming.append(thread.submit(next, items))
            yield coming.popleft().result()
    finally:
        thread.shutdown(cancel_futures=True)
        items.close()
