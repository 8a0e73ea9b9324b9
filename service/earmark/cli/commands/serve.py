"""`earmark serve` and `earmark worker`. Each imports the service only when it runs."""

import os
import signal
import socket
import tempfile
import threading
from contextlib import nullcontext
from typing import Annotated

import typer

from earmark.detection.bundle import load_bundle
from earmark.errors import InvalidOptionError


def serve(
    host: Annotated[
        str, typer.Option(help="0.0.0.0 opens the service to the network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[
        int, typer.Option(min=1, help="Server processes. One already analyses on every core.")
    ] = 1,
) -> None:
    """Run the HTTP service. EARMARK_* variables configure it."""
    from earmark.server.pools import request_pool
    from earmark.settings import PREFIX, read_settings

    settings = read_settings()
    pool = request_pool(settings)
    pool.start_one()

    import structlog
    import uvicorn

    from earmark.server.http.app import create_app
    from earmark.server.http.limits.connections import (
        BoundedHttp,
        BoundedWebSocket,
        allow_many_open_files,
    )
    from earmark.server.http.routes.stream import MOST_FRAME_BYTES
    from earmark.server.logs import configure_logs

    configure_logs(settings.log_format)
    allow_many_open_files()
    log = structlog.get_logger(__name__)
    app = create_app(settings, pool)
    pool.prove()
    port = _free_port(host, port)
    log.info("serving", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
    if not settings.api_keys and host not in ("127.0.0.1", "localhost", "::1"):
        log.warning("anyone who can reach this port may use it; set EARMARK_API_KEYS")
    with (
        tempfile.TemporaryDirectory(prefix="earmark-metrics-")
        if workers > 1
        else nullcontext() as shared
    ):
        if shared:
            pool.close()
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            # The cores are shared out, not multiplied.
            for name in ("concurrency", "batch_concurrency"):
                os.environ[PREFIX + name.upper()] = str(-(-getattr(settings, name) // workers))
        # uvicorn raises the signal again after it has drained. A drained server ends well.
        signal.signal(signal.SIGTERM, lambda *_: None)
        uvicorn.run(
            "earmark.server.http.app:app_from_environment" if shared else app,
            factory=bool(shared),
            host=host,
            port=port,
            workers=workers,
            log_config=None,
            access_log=False,
            lifespan="on",
            timeout_graceful_shutdown=settings.drain_timeout_s,
            http=BoundedHttp,
            ws=BoundedWebSocket,
            # Up to here the route sees a frame that is too large, and can end its stream in order.
            ws_max_size=4 * MOST_FRAME_BYTES,
            ws_per_message_deflate=False,
        )


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InvalidOptionError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error


def worker(
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Items at once. Default: one per core.")
    ] = None,
) -> None:
    """Work on the batches of the store that EARMARK_* variables name."""
    from earmark.processes.pool import usable_cores
    from earmark.server.batches.node import Node
    from earmark.server.logs import configure_logs
    from earmark.server.pools import batch_pool
    from earmark.settings import read_settings

    settings = read_settings()
    settings.batch_concurrency = jobs or settings.batch_concurrency or usable_cores()
    configure_logs(settings.log_format)
    stopped = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopped.set())
    pool = batch_pool(settings, load_bundle(settings.bundle))
    pool.prove()
    node = Node(settings, pool)
    stopped.wait()
    node.stop()
