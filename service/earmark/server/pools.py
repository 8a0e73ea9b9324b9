"""The child processes of single requests, and those of batch items."""

from earmark.detection.bundle import Bundle, load_bundle
from earmark.processes.pool import ProcessPool
from earmark.server.http.limits.scheduler import SPARE_PROCESSES
from earmark.settings import Settings

# Below every single request.
_BATCH_NICENESS = 10


def request_pool(settings: Settings) -> ProcessPool:
    bundle = load_bundle(settings.bundle)
    return ProcessPool(
        bundle,
        size=settings.concurrency + SPARE_PROCESSES,
        stall_timeout_s=settings.stall_timeout_s,
    )


def batch_pool(settings: Settings, bundle: Bundle) -> ProcessPool:
    return ProcessPool(
        bundle,
        size=settings.batch_concurrency,
        niceness=_BATCH_NICENESS,
        stall_timeout_s=settings.stall_timeout_s,
    )
