"""Children that start when they are needed, and are replaced when they end."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from earmark.detection.bundle import Bundle
from earmark.processes.messages import Proof
from earmark.processes.process import AnalysisProcess

STALL_TIMEOUT_S = 60.0


class ProcessPool:
    """At most `size` analyses at once. Children start on first use, so idle cores cost nothing."""

    def __init__(
        self,
        bundle: Bundle,
        *,
        size: int,
        niceness: int = 0,
        stall_timeout_s: float = STALL_TIMEOUT_S,
    ) -> None:
        self.bundle = bundle
        self._start = partial(
            AnalysisProcess, bundle, niceness=niceness, stall_timeout_s=stall_timeout_s
        )
        self.size = size
        self.busy = 0
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[AnalysisProcess] = []

    def start_one(self) -> None:
        """Let a child load its libraries while the caller gets on with its own start."""
        with self._lock:
            self._idle.append(self._start())

    def prove(self) -> None:
        """Raise unless a child starts and every graph runs."""
        with self.lease() as process:
            process.run(Proof())

    @contextmanager
    def lease(self) -> Iterator[AnalysisProcess]:
        """Wait for a free slot."""
        with self._slots:
            with self._lock:
                self._idle = [process for process in self._idle if process.alive]
                process = self._idle.pop() if self._idle else self._start()
                self.busy += 1
            try:
                yield process
            finally:
                with self._lock:
                    self.busy -= 1
                    self._idle.append(process)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()


def usable_cores() -> int:
    """The cores that this process may use, within a container's CPU limit."""
    from loky import cpu_count

    return int(cpu_count())
