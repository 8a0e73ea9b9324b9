"""The application factory."""

import multiprocessing
import os
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio.to_thread
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from earmark.processes.pool import ProcessPool
from earmark.server.http.auth import Keys, Origins
from earmark.server.http.metrics import Metrics
from earmark.server.http.middleware import RequestMiddleware
from earmark.server.http.openapi import DESCRIPTION, complete_openapi
from earmark.server.http.problems import install_problem_handlers
from earmark.server.http.quoted_text import QuotedTextMiddleware
from earmark.server.http.routes import (
    batch_results,
    batches,
    corrections,
    cut,
    detect,
    editing,
    operations,
    playback,
    recordings,
    similar,
    stream,
)
from earmark.server.http.runtime import Runtime
from earmark.server.logs import configure_logs
from earmark.server.pools import request_pool
from earmark.server.web import add_page
from earmark.settings import Settings, read_settings


def create_app(settings: Settings, pool: ProcessPool) -> FastAPI:
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
        runtime = Runtime(settings, pool, metrics)
        yield {"runtime": runtime}
        await anyio.to_thread.run_sync(runtime.store.stop)
        pool.close()

    app: FastAPI = FastAPIOffline(
        title="Earmark",
        version=version("earmark"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/static/docs",
        # Swagger UI would otherwise send the document to an outside validator.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    keys = Keys(key.get_secret_value() for key in settings.api_keys)
    origins = None if settings.api_keys else Origins(settings.allowed_origins)
    app.add_middleware(QuotedTextMiddleware)
    app.add_middleware(RequestMiddleware, keys=keys, origins=origins, metrics=metrics)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    install_problem_handlers(app)
    for routes in (
        detect,
        batches,
        batch_results,
        editing,
        cut,
        playback,
        corrections,
        recordings,
        similar,
        stream,
        operations,
    ):
        app.include_router(routes.router)
    add_page(app)
    complete_openapi(app)
    return app


def app_from_environment() -> FastAPI:
    """For each of several server processes."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    settings = read_settings()
    configure_logs(settings.log_format)
    pool = request_pool(settings)
    pool.start_one()
    return create_app(settings, pool)


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its children, which would keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
