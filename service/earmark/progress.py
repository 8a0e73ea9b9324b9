"""How long work shows that it goes on."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: float | None = None) -> None:
        """`done` is the share of the work that is finished, from 0 to 1, where that is known."""


class Report(Protocol):
    """A `Progress` that may also be told how far into its recording the work has come."""

    def __call__(self, done: float | None = None, reached_s: float | None = None) -> None: ...


def unheeded(done: float | None = None, reached_s: float | None = None) -> None:
    """The report of work that nobody watches."""
