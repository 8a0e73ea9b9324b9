"""Whose analysis runs next. Keys take turns, and a short one never waits for long ones to end.

How long an analysis takes is known only by running it. So while long ones fill the regular
processes, those that wait are tried on a spare one, and make way there if they prove long too.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

SPARE_PROCESSES = 1
_LONG_S = 1.0
# Each further trial is this many times as long, which bounds the work that is thrown away.
_FIRST_TRIAL_S, _TRIAL_GROWTH = 3.0, 4
_LOOK_EVERY_S = 0.25


@dataclass(eq=False)
class Turn:
    owner: str
    trials: int = 0
    began: float = 0.0
    must_make_way: bool = False
    granted: anyio.Event = field(default_factory=anyio.Event)


class Scheduler:
    """For the event loop only."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._waiting: list[Turn] = []
        self._running: list[Turn] = []
        self._on_trial: Turn | None = None

    @asynccontextmanager
    async def taken(self, turn: Turn) -> AsyncIterator[None]:
        """The work stops once `turn.must_make_way`, and may then ask again."""
        turn.granted, turn.must_make_way = anyio.Event(), False
        self._waiting.append(turn)
        try:
            while not turn.granted.is_set():
                self._deal()
                with anyio.move_on_after(_LOOK_EVERY_S):
                    await turn.granted.wait()
            yield
        finally:
            if turn is self._on_trial:
                self._on_trial = None
                turn.trials += 1
            else:
                (self._running if turn in self._running else self._waiting).remove(turn)
            self._deal()

    def _deal(self) -> None:
        while self._waiting and len(self._running) < self._size:
            held = Counter(turn.owner for turn in self._running)
            self._running.append(self._grant(min(self._waiting, key=lambda t: held[t.owner])))
        now = time.monotonic()
        if not self._waiting or any(now - turn.began < _LONG_S for turn in self._running):
            return
        # The newest first: the older ones may all be long.
        hopeful = min(reversed(self._waiting), key=lambda turn: turn.trials)
        if not (tried := self._on_trial):
            self._on_trial = self._grant(hopeful)
        elif hopeful.trials <= tried.trials:
            allowed_s = _FIRST_TRIAL_S * _TRIAL_GROWTH**hopeful.trials
            tried.must_make_way |= now - tried.began > allowed_s

    def _grant(self, turn: Turn) -> Turn:
        self._waiting.remove(turn)
        turn.began = time.monotonic()
        turn.granted.set()
        return turn
