"""Many files in, results later: submitting and steering a batch."""

import hashlib
import json
import re
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import anyio
import anyio.to_thread
import structlog
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import Field

from earmark.detection.plan import plan_models
from earmark.errors import InvalidOptionError, StoreError
from earmark.server.batches.schemas import (
    LARGEST_INDEX,
    Batch,
    BatchChange,
    BatchPage,
    BatchSources,
    Idempotency,
    NewItem,
    Order,
)
from earmark.server.batches.webhook_client import allowed_address, new_secret
from earmark.server.http.limits.bodies import JsonRoute, Limits, Upload, json_body
from earmark.server.http.offload import offloaded
from earmark.server.http.openapi import schema_named
from earmark.server.http.problems import documented
from earmark.server.http.routes.detect import FormatOptions
from earmark.server.http.runtime import RuntimeDep, in_own_thread
from earmark.server.http.store_connection import NodeDep
from earmark.settings import Settings
from earmark.sources.files import display_name
from earmark.sources.starts import ClockOptions, StartText

if TYPE_CHECKING:
    from earmark.server.batches.repository import BatchRepository
else:
    # Its database libraries load in the background, after the server has started.
    BatchRepository = object

_log = structlog.get_logger(__name__)
router = APIRouter(
    prefix="/v1/batches",
    tags=["batches"],
    route_class=JsonRoute,
    responses=documented(401, 422, 503),
)

_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": schema_named("BatchUpload")},
        "application/json": {"schema": schema_named("BatchSources")},
    },
}
_LONGEST_WAIT_S = 300
_WAIT = "Answer once the batch is done, or after this many seconds."
# However many clients wait, they ask the database through this many threads.
_WAITING_THREADS = anyio.CapacityLimiter(2)


async def _repository(request: Request, node: NodeDep) -> BatchRepository:
    return node.repository(request.state.owner)


RepositoryDep = Annotated[BatchRepository, Depends(_repository)]


class BatchOptions(ClockOptions, FormatOptions):
    model_config = FormatOptions.model_config

    name: str | None = Field(None, max_length=200)
    """A name for people."""
    keep: bool = False
    """Also put the results in the archive, where they do not expire."""
    started_at: list[StartText] = Field([])
    """With `keep`: when the file began, as in `2025-11-30T23:00+01:00`. Once for each file."""
    webhook: str | None = Field(None, max_length=2000)
    """Call this URL when the batch is done. Its host must be in `EARMARK_WEBHOOK_HOSTS`."""
    wait: float = Field(0, ge=0, le=_LONGEST_WAIT_S, description=_WAIT, exclude=True)

    def order(self, settings: Settings) -> Order:
        if self.webhook is not None:
            allowed_address(self.webhook, settings.webhook_hosts)
        clock = ClockOptions.model_construct(
            **self.model_dump(include={*ClockOptions.model_fields})
        )
        if not self.keep and (self.started_at or clock.model_dump(exclude_none=True)):
            raise InvalidOptionError(
                "started_at, clock, timezone and feed are for the archive. Add keep=true."
            )
        return Order(
            self.analysis_options(),
            self.format,
            self.timeline(),
            clock=clock,
            started_at=self.started_at,
            name=_batch_name(self.name),
            keep=self.keep,
            webhook_url=self.webhook,
            webhook_secret=new_secret() if self.webhook and not settings.webhook_secret else None,
        )


@router.post(
    "",
    status_code=202,
    responses=documented(400, 408, 413, 507),
    openapi_extra={"requestBody": _BODY},
)
async def create_batch(
    request: Request,
    response: Response,
    query: Annotated[BatchOptions, Query()],
    runtime: RuntimeDep,
    node: NodeDep,
    repository: RepositoryDep,
    idempotency_key: Annotated[
        str | None,
        Header(
            max_length=255, description="Repeating a request with its key makes no second batch."
        ),
    ] = None,
) -> Batch:
    """Queue the repeated field `files`, or JSON `sources`. After the 202, nothing is lost."""
    settings, key = runtime.settings, _unquoted(idempotency_key or "")
    order = query.order(settings)
    plan_models(runtime.bundle.manifest, order.options)
    with runtime.admit(request):
        draft_id = await in_own_thread(partial(repository.begin, order))
        try:
            if request.headers.get("content-type", "").lower().startswith("application/json"):
                body, most = await json_body(request, BatchSources), settings.max_batch_files
                find = partial(node.roots.items, body.sources, exclude=body.exclude, most=most)
                new = await in_own_thread(find)
                content = json.dumps(body.sources) + "".join(map(json.dumps, body.exclude))
            else:
                intake = repository.store.storage.intake(draft_id)
                upload = Upload("files", _limits(settings), intake.writing, hashed=bool(key))
                try:
                    await upload.receive(request, raw_allowed=False)
                    await in_own_thread(intake.secure)
                finally:
                    with anyio.CancelScope(shield=True):
                        await in_own_thread(intake.close)
                new, content = list(map(NewItem, upload.names)), upload.content_hash if key else ""
            if query.started_at and len(query.started_at) != len(new):
                raise InvalidOptionError(
                    f"The batch has {len(new)} files and {len(query.started_at)} of started_at. "
                    "Give one for each file, in their order, or use clock to read the names."
                )
            content += query.model_dump_json(exclude_defaults=True)
            repeat = Idempotency(key, hashlib.sha256(content.encode()).hexdigest()) if key else None
            batch_id = await in_own_thread(partial(repository.accept, draft_id, new, repeat))
        finally:
            with anyio.CancelScope(shield=True):
                await in_own_thread(partial(repository.discard_unless_accepted, draft_id))
    node.wake()
    _log.info("batch accepted", batch=batch_id, items=len(new))
    response.headers["Location"] = f"{request.scope['root_path']}{router.prefix}/{batch_id}"
    read = partial(repository.batch, batch_id)
    batch = await anyio.to_thread.run_sync(read)
    if query.wait:
        with suppress(StoreError):  # the client must learn that its batch was accepted
            await _wait_for_end(request, repository, batch_id, query.wait)
            batch = await anyio.to_thread.run_sync(read)
    return batch


@router.get("")
def list_batches(
    repository: RepositoryDep,
    cursor: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> BatchPage:
    """This key's batches, newest first, without their items."""
    return repository.page(cursor=cursor, limit=limit)


@router.get("/{id}", responses=documented(404))
async def get_batch(
    id: str,
    request: Request,
    repository: RepositoryDep,
    offset: Annotated[
        int, Query(ge=0, le=LARGEST_INDEX, description="The first item to list.")
    ] = 0,
    limit: Annotated[
        int | None, Query(ge=0, le=LARGEST_INDEX, description="Default: all items.")
    ] = None,
    wait: Annotated[float, Query(ge=0, le=_LONGEST_WAIT_S, description=_WAIT)] = 0,
) -> Batch:
    """A batch's progress, and the state of its items."""
    await _wait_for_end(request, repository, id, wait)
    return await anyio.to_thread.run_sync(partial(repository.batch, id, offset=offset, limit=limit))


@router.patch("/{id}", responses=documented(400, 404, 408, 413))
@offloaded(saves=True)
def rename_batch(id: str, change: BatchChange, repository: RepositoryDep) -> Batch:
    """Give the batch another name, or with null none."""
    repository.rename(id, _batch_name(change.name))
    return repository.batch(id)


@router.post("/{id}/retry", responses=documented(404))
def retry_batch(
    id: str,
    node: NodeDep,
    repository: RepositoryDep,
    index: Annotated[
        list[Annotated[int, Field(ge=0, le=LARGEST_INDEX)]] | None,
        Query(description="Only these items. Repeatable."),
    ] = None,
) -> Batch:
    """Run the failed items again, without a new upload."""
    repository.retry(id, index)
    node.wake()
    return repository.batch(id)


@router.post("/{id}/cancel", responses=documented(404))
def cancel_batch(id: str, repository: RepositoryDep) -> Batch:
    """Cancel the items that have not ended, and keep the results of the others."""
    repository.cancel(id)
    return repository.batch(id)


@router.delete("/{id}", status_code=204, responses=documented(404))
def delete_batch(id: str, repository: RepositoryDep) -> None:
    """Cancel the batch, and remove its uploads and results. Sources and recordings stay."""
    repository.delete(id)


async def _wait_for_end(
    request: Request, repository: BatchRepository, batch_id: str, seconds: float
) -> None:
    deadline, pause_s = time.monotonic() + seconds, 0.05
    while (left_s := deadline - time.monotonic()) > 0:
        if getattr(request.state, "stopping", False) or await request.is_disconnected():
            return
        if await anyio.to_thread.run_sync(repository.has_ended, batch_id, limiter=_WAITING_THREADS):
            return
        await anyio.sleep(min(pause_s, left_s))
        pause_s = min(0.5, pause_s * 1.3)


def _limits(settings: Settings) -> Limits:
    return Limits(
        settings.max_upload_bytes,
        settings.max_batch_bytes,
        settings.max_batch_files,
        settings.upload_timeout_s,
    )


def _batch_name(given: str | None) -> str | None:
    return display_name(given or "").strip() or None


def _unquoted(key: str) -> str:
    """The draft standard writes the key as a quoted string, and most clients send it bare."""
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', key):
        return re.sub(r"\\(.)", r"\1", quoted[1])
    return key
