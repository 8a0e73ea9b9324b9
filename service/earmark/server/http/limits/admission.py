"""Who may have a request under way. The slots are bounded, and no client can keep them all."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio
from prometheus_client import Gauge

from earmark.server.http.problems import RequestError

# A body that falls this far behind this rate gives way, but only when its slot is needed.
LEAST_BYTES_PER_S, _LEEWAY_S = 16 << 10, 5.0


@dataclass(eq=False)
class Slot:
    owner: str
    awaiting_body: anyio.CancelScope | None = None
    _due: float = field(default_factory=lambda: time.monotonic() + _LEEWAY_S)

    def count_received(self, size: int) -> None:
        now = time.monotonic()
        self._due = min(now + _LEEWAY_S, max(self._due, now - _LEEWAY_S) + size / LEAST_BYTES_PER_S)

    @property
    def trickles(self) -> bool:
        return self.awaiting_body is not None and self._due < time.monotonic()


class Admission:
    """For the event loop only."""

    def __init__(self, size: int, *, keys: int, setting: str, gauge: Gauge) -> None:
        self._size = size
        self._share = size // max(1, keys)
        # A key that has its share leaves these to the other keys.
        self._reserve = -(-size // 4) if keys > 1 else 0
        self._setting = setting
        self._gauge = gauge
        self._held: list[Slot] = []

    @contextmanager
    def hold(self, owner: str) -> Iterator[Slot]:
        """Refuses at once if there is no room."""
        if not self._has_room_for(owner):
            self._displace_a_trickle()
        self._held.append(slot := Slot(owner))
        try:
            with self._gauge.track_inprogress():
                yield slot
        finally:
            if slot in self._held:
                self._held.remove(slot)

    def _has_room_for(self, owner: str) -> bool:
        has_share = sum(slot.owner == owner for slot in self._held) >= max(1, self._share)
        return len(self._held) < self._size - has_share * self._reserve

    def _displace_a_trickle(self) -> None:
        slow = next((slot for slot in self._held if slot.trickles), None)
        if not (slow and slow.awaiting_body):
            detail = f"The server is full. Try again shortly, or raise {self._setting}."
            raise RequestError("busy", detail)
        slow.awaiting_body.cancel()
        self._held.remove(slow)
