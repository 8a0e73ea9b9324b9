"""What every request passes first: its id, its key, and afterwards its log line and count."""

import asyncio
import re
import secrets
import time

import structlog
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from earmark.server.http.auth import Keys, Origins
from earmark.server.http.metrics import Metrics
from earmark.server.http.problems import problem

_log = structlog.get_logger(__name__)
_OPEN = re.compile(r"/|/healthz|/readyz|/docs|/openapi\.json|/static/.*")
_QUIET = ("/healthz", "/readyz", "/metrics", "/v1/progress/{request_id}")
_NO_KEY = (
    "This service needs an API key. Send `Authorization: Bearer KEY` or `X-API-Key: KEY`, "
    "with a key from EARMARK_API_KEYS."
)
_STOPPING = "The server stopped before this request had ended. Send it again."


class RequestMiddleware:
    """Plain ASGI, so that the key is checked before any of the body is read."""

    def __init__(
        self, app: ASGIApp, *, keys: Keys, origins: Origins | None, metrics: Metrics
    ) -> None:
        self._app = app
        self._keys = keys
        self._origins = origins
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        given = connection.headers.get("x-request-id", "")
        request_id = (
            given if re.fullmatch(r"[\w.:-]{1,100}", given, re.ASCII) else secrets.token_hex(8)
        )
        connection.state.request_id = request_id
        started, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"].endswith("http.response.start"):
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
            elif message["type"] == "websocket.accept":
                status = 101
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._admit(connection, receive, send_marked)
            except asyncio.CancelledError:  # uvicorn's way to end a drain that takes too long
                if not status and scope["type"] == "http":
                    await problem("stopping", _STOPPING)(scope, receive, send_marked)
            except Exception:  # noqa: BLE001 - the last resort, which still answers in shape
                _log.exception("request failed")
                if not status and scope["type"] == "http":
                    detail = f"Earmark failed. Its log has the cause, under request {request_id}."
                    await problem("internal_error", detail)(scope, receive, send_marked)
            finally:
                self._record(scope, status, time.perf_counter() - started)

    async def _admit(self, connection: HTTPConnection, receive: Receive, send: Send) -> None:
        scope = connection.scope
        connection.state.owner = self._keys.owner_of(connection)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self._origins and (reason := self._origins.refusal(connection)):
            refusal = problem("foreign_origin", reason)
        elif connection.state.owner is None and not _OPEN.fullmatch(path):
            refusal = problem("unauthorized", _NO_KEY)
        else:
            await self._app(scope, receive, send)
            return
        if scope["type"] == "websocket":
            await WebSocket(scope, receive, send).send_denial_response(refusal)
        else:
            await refusal(scope, receive, send)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The template, not the path: a label per batch id would grow without end.
        route = getattr(scope.get("route"), "path", "other")
        method = scope.get("method", "GET")
        self._metrics.count_request(method, route, status, seconds)
        if route not in _QUIET or status != 200:
            _log.info(
                "request",
                method=method,
                path=scope["path"],
                status=status,
                ms=round(1000 * seconds, 1),
            )
