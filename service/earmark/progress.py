"""How long work shows that it goes on."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: float | None = None) -> None:
        """`done` is the share of the work that is finished, from 0 to 1, where that is known."""
