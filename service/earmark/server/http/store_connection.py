"""The server's way to the store. Single requests never wait for it, not even when it hangs."""

import asyncio
import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

import anyio
import structlog
from fastapi import Depends
from starlette.requests import HTTPConnection

from earmark.detection.bundle import Bundle
from earmark.errors import StoreError
from earmark.server.batches.schemas import QueueStatus
from earmark.server.pools import batch_pool
from earmark.settings import Settings

if TYPE_CHECKING:
    from earmark.server.batches.node import Node
else:
    # Its database libraries load in the background, after the server has started.
    Node = object

Result = TypeVar("Result")

_log = structlog.get_logger(__name__)
_FIRST_TRY_S = 30.0
_RETRY_S = 3.0
_ANSWER_S = 3.0
_SILENT = f"The {{}} has not answered for {_ANSWER_S:g} s. Check it and its network."
_LOCKED = (
    f"The database has taken no write for {_ANSWER_S:g} s. Look for a process that is frozen or "
    "suspended in the middle of one, such as `earmark index`, and resume or end it."
)


class _Probe(Generic[Result]):
    """A question that all who ask at once share, so that a hang costs one thread and no time."""

    def __init__(self, ask: Callable[[], Result], if_silent: str) -> None:
        self._if_silent = if_silent
        self._ask = ask
        self._answer: Future[Result] | None = None
        self._due = 0.0

    async def answer(self) -> Result:
        if self._answer is None or self._answer.done():
            self._answer, self._due = Future(), time.monotonic() + _ANSWER_S
            self._answer.set_running_or_notify_cancel()
            threading.Thread(target=self._find, args=(self._answer,), daemon=True).start()
        with anyio.move_on_after(self._due - time.monotonic()):
            return await asyncio.wrap_future(self._answer)
        raise StoreError(self._if_silent)

    def _find(self, answer: Future[Result]) -> None:
        try:
            answer.set_result(self._ask())
        except Exception as error:  # noqa: BLE001 - raised to those who wait
            answer.set_exception(error)


class StoreConnection:
    def __init__(self, settings: Settings, bundle: Bundle) -> None:
        self._node: Node | None = None
        self._shared_database = bool(settings.database_url)
        self._cause = "The store is still opening. Try again in a moment."
        self._tried = threading.Event()
        self._stopping = threading.Event()
        self._database = _Probe(lambda: self._opened().store.check(), _SILENT.format("database"))
        self._status = _Probe(lambda: self._opened().status(), _SILENT.format("database"))
        self._writer = _Probe(lambda: self._opened().store.check_writable(), _LOCKED)
        self._machine = _Probe(lambda: self._opened().check(), _SILENT.format("audio storage"))
        self._thread = threading.Thread(target=self._open, args=(settings, bundle), daemon=True)
        self._thread.start()

    @property
    def is_open(self) -> bool:
        return self._node is not None

    @property
    def is_opening(self) -> bool:
        return not self._tried.is_set()

    def node(self) -> Node:
        self._tried.wait(_FIRST_TRY_S)
        return self._opened()

    async def reached(self) -> Node:
        """Refuses quickly while the database hangs, before a thread is spent on it."""
        await self.wait_for_first_try(_FIRST_TRY_S)
        if self._shared_database:
            await self._database.answer()
        return self._opened()

    async def wait_for_first_try(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self.is_opening:
                await anyio.sleep(0.02)

    async def status(self) -> QueueStatus:
        return await self._status.answer()

    async def check_machine(self) -> None:
        await self._writer.answer()
        await self._machine.answer()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(_FIRST_TRY_S)
        if self._node:
            self._node.stop()

    def _opened(self) -> Node:
        if self._node is None:
            raise StoreError(self._cause)
        return self._node

    def _open(self, settings: Settings, bundle: Bundle) -> None:
        from earmark.server.batches import node

        # What the imports have made lasts to the end. Each search of it for garbage would hold up
        # all requests for a tenth of a second.
        gc.freeze()
        while self._node is None and not self._stopping.is_set():
            try:
                self._node = node.Node(settings, batch_pool(settings, bundle))
            except Exception as error:  # noqa: BLE001 - any cause leaves single requests working
                if str(error) != self._cause:
                    _log.error("batches are unavailable, and will be tried again", cause=str(error))
                self._cause = str(error)
            self._tried.set()
            self._stopping.wait(0 if self._node else _RETRY_S)


async def _node(connection: HTTPConnection) -> Node:
    store: StoreConnection = connection.state.runtime.store
    return await store.reached()


NodeDep = Annotated[Node, Depends(_node)]
