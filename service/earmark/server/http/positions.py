"""How far the requests that this process is working on have come."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict
from starlette.requests import HTTPConnection

from earmark.progress import Report


class Position(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    progress: float | None = None
    """The share that is done, from 0 to 1. Null while it waits, or if the length is unknown."""
    reached: float | None = None
    """The time in the recording up to which an analysis has come, in seconds, if that is known."""


class Positions:
    """For the event loop only, except for the reports."""

    def __init__(self) -> None:
        self._by_request: dict[tuple[str, str], Position] = {}

    def get(self, owner: str, request_id: str) -> Position | None:
        return self._by_request.get((owner, request_id))

    @contextmanager
    def follow(self, request: HTTPConnection) -> Iterator[Report]:
        """Of a key's requests that share an id, the latest is followed."""
        key, position = (request.state.owner, request.state.request_id), Position()

        def report(done: float | None = None, reached_s: float | None = None) -> None:
            position.progress = done and round(done, 4)
            position.reached = reached_s and round(reached_s, 3)

        self._by_request[key] = position
        try:
            yield report
        finally:
            if self._by_request.get(key) is position:
                del self._by_request[key]
