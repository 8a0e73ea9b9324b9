"""Health and metrics."""

import contextlib

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, ConfigDict, Field

from earmark.errors import EarmarkError, StoreError
from earmark.server.http.problems import documented
from earmark.server.http.runtime import RuntimeDep, in_own_thread

router = APIRouter(tags=["operations"])

# Within the time that Prometheus gives a scrape.
_OPENING_S = 8.0


class Health(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    status: str = "ok"
    """`degraded` while this server can work, but some batch work waits for a fault to end."""
    faults: list[str] = Field([], exclude_if=lambda faults: not faults)
    """The codes of those faults."""


@router.get("/healthz")
async def check_health() -> Health:
    """Answers while the process lives."""
    return Health()


@router.get("/readyz", responses=documented(503))
async def check_readiness(runtime: RuntimeDep) -> Health:
    """503 while this server cannot use its database or its audio storage, or cannot analyse."""
    store, settings = runtime.store, runtime.settings
    if not (store.is_open or settings.database_url):
        # A server without a writable data folder may be meant for single requests alone.
        return Health() if store.is_opening else Health(status="degraded", faults=[StoreError.code])
    status = await store.status()
    await store.check_machine()
    faults = sorted({*status.waiting_items, *status.faulty_workers})
    return Health(status="degraded" if faults else "ok", faults=faults)


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(401))
async def get_metrics(runtime: RuntimeDep) -> PlainTextResponse:
    """Prometheus metrics."""
    store, status, ready = runtime.store, None, False
    await store.wait_for_first_try(_OPENING_S)
    with contextlib.suppress(EarmarkError):  # the other metrics matter most during an outage
        status = await store.status()
        await store.check_machine()
        ready = True
    text = await in_own_thread(lambda: runtime.metrics.render(status, ready=ready))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_LATEST)
