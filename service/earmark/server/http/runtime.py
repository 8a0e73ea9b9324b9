"""What a running server holds, and how routes reach it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, BinaryIO, TypeVar

import anyio
import anyio.to_thread
from fastapi import Depends, Request
from starlette.requests import ClientDisconnect, HTTPConnection

from earmark.errors import DecoderFailedError, ProcessError
from earmark.processes.messages import Job, Task
from earmark.processes.pool import ProcessPool
from earmark.processes.process import AbandonedError
from earmark.progress import Report, unheeded
from earmark.server.http.limits.admission import Admission
from earmark.server.http.limits.scheduler import Scheduler, Turn
from earmark.server.http.metrics import Metrics
from earmark.server.http.positions import Positions
from earmark.server.http.store_connection import StoreConnection
from earmark.server.http.stream_rounds import StreamRounds
from earmark.server.tasks import BugError, Call, Detection, Output
from earmark.settings import Settings
from earmark.sources.ranged_file import RangedFile

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

Result = TypeVar("Result")


async def in_own_thread(work: Callable[[], Result]) -> Result:
    """For a request that holds a slot. A stalled database can use up the shared threads."""
    return await anyio.to_thread.run_sync(work, limiter=anyio.CapacityLimiter(1))


class Runtime:
    def __init__(self, settings: Settings, pool: ProcessPool, metrics: Metrics) -> None:
        self.settings = settings
        self.bundle = pool.bundle
        self.metrics = metrics
        self.store = StoreConnection(settings, pool.bundle)
        # Parsed, a large JSON body takes twenty times its size. So one is handled at a time.
        self.large_body_lock = anyio.Lock()
        self.rounds = StreamRounds(metrics)
        self.positions = Positions()
        self._pool = pool
        self._scheduler = Scheduler(settings.concurrency)
        self._analyser: Analyser | None = None
        self._admission = {
            protocol: Admission(
                size,
                keys=len(settings.api_keys),
                setting=f"EARMARK_MAX_{kind.upper()}",
                gauge=metrics.under_way.labels(kind),
            )
            for protocol, kind, size in (
                ("http", "requests", settings.max_requests),
                ("websocket", "streams", settings.max_streams),
            )
        }

    @contextmanager
    def admit(self, connection: HTTPConnection) -> Iterator[None]:
        """Hold one of a bounded number of slots, or refuse at once. For the event loop only."""
        with self._admission[connection.scope["type"]].hold(connection.state.owner) as slot:
            connection.state.slot = slot
            yield

    async def analyser(self) -> "Analyser":
        """The models in this process. Only streams need them, so the first stream loads them."""

        def load() -> "Analyser":
            from earmark.detection.analyser import Analyser

            self._analyser = self._analyser or Analyser(self.bundle)
            return self._analyser

        return self._analyser or await self.rounds.between(load)

    async def analyse(self, request: Request, file: BinaryIO, job: Job, output: Output) -> bytes:
        ahead = 2 * (self._pool.busy + 1) <= self.settings.concurrency
        content, usage = await self.run(request, Detection(replace(job, ahead=ahead), output), file)
        self.metrics.count_usage(usage)
        return content

    async def call(
        self,
        request: Request,
        function: Callable[..., Result],
        *files: BinaryIO,
        saves: bool = False,
    ) -> Result:
        """A function that decodes no audio, in a child process."""
        try:
            return await self.run(request, Call(function), *files, saves=saves)
        except DecoderFailedError as error:
            raise ProcessError(
                "The process for this request crashed or stood still. "
                "Check that the machine has memory enough, and try again."
            ) from error

    async def run(
        self, request: Request, task: Task[Result], *files: BinaryIO, saves: bool = False
    ) -> Result:
        """In a child process. A task that `saves` runs once and to its end, whoever waits."""

        def work(*, abandoned: Callable[[], bool], on_progress: Report) -> Result:
            try:
                with self._pool.lease() as process:
                    return process.run(task, *files, abandoned=abandoned, on_progress=on_progress)
            except BugError as error:
                raise RuntimeError(str(error)) from None

        if not saves:
            return await self._while_wanted(request, work, files)
        async with self._scheduler.taken(Turn(request.state.owner)):
            return await in_own_thread(lambda: work(abandoned=lambda: False, on_progress=unheeded))

    async def _while_wanted(
        self, request: Request, work: Callable[..., Result], files: Sequence[BinaryIO]
    ) -> Result:
        """Stops, whether waiting or running, as soon as the client leaves."""
        left = threading.Event()
        outcome: Result | Exception = ClientDisconnect()

        async def watch_client() -> None:
            try:
                while (await request.receive())["type"] != "http.disconnect":
                    pass
            finally:
                left.set()
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch_client)
            try:
                with self.positions.follow(request) as report:
                    followed = partial(work, on_progress=report)
                    outcome = await self._run_in_turn(
                        Turn(request.state.owner), followed, files, left
                    )
            except Exception as error:  # noqa: BLE001 - raised below, outside the task group
                outcome = error
            tasks.cancel_scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _run_in_turn(
        self,
        turn: Turn,
        work: Callable[..., Result],
        files: Sequence[BinaryIO],
        left: threading.Event,
    ) -> Result:
        def attempt() -> Result:
            with _put_back_if_abandoned(files):
                return work(abandoned=lambda: left.is_set() or turn.must_make_way)

        while not left.is_set():
            try:
                async with self._scheduler.taken(turn):
                    return await in_own_thread(attempt)
            except AbandonedError:
                continue
        raise ClientDisconnect


@contextmanager
def _put_back_if_abandoned(files: Sequence[BinaryIO]) -> Iterator[None]:
    """So that the task can run again. The child shares each descriptor's position."""
    files = [file for file in files if not isinstance(file, RangedFile)]
    for file in files:
        file.flush()
    descriptors = [file.fileno() for file in files]
    before = [(fd, os.lseek(fd, 0, os.SEEK_CUR), os.fstat(fd).st_size) for fd in descriptors]
    try:
        yield
    except AbandonedError:
        for file, (descriptor, position, size) in zip(files, before, strict=True):
            if not file.closed and file.writable():
                os.ftruncate(descriptor, size)
            if not file.closed:
                os.lseek(descriptor, position, os.SEEK_SET)
        raise


async def _runtime(connection: HTTPConnection) -> Runtime:
    runtime: Runtime = connection.state.runtime
    return runtime


RuntimeDep = Annotated[Runtime, Depends(_runtime)]
