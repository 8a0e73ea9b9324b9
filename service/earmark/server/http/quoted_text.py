"""Text formats as JSON strings, for generated clients, which parse every reply of a route alike."""

import json

import anyio.lowlevel
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.server.http.openapi import ONLY_JSON, OTHER_JSON
from earmark.server.http.replies import TEXT_TYPES

_AT_ONCE = 1 << 18


class QuotedTextMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start: Message | None = None
        quoted = bytearray(b'"')

        async def send_quoted(message: Message) -> None:
            nonlocal start
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").partition(";")[0] in TEXT_TYPES:
                    headers.add_vary_header("Accept")
                    if Headers(scope=scope).get("accept") == ONLY_JSON:
                        start = message
                        return
            if not start:
                await send(message)
                return
            text = message.get("body", b"")
            for first in range(0, len(text), _AT_ONCE):
                quoted.extend(_escaped(text[first : first + _AT_ONCE]))
                await anyio.lowlevel.checkpoint()
            if not message.get("more_body"):
                quoted.extend(b'"')
                changed = {"Content-Type": OTHER_JSON, "Content-Length": str(len(quoted))}
                MutableHeaders(scope=start).update(changed)
                await send(start)
                await send({"type": "http.response.body", "body": bytes(quoted)})

        await self._app(scope, receive, send_quoted if "/v1/" in scope.get("path", "") else send)


def _escaped(utf8: bytes) -> bytes:
    """Only ASCII needs escapes, so the bytes may begin or end within a character."""
    return json.dumps(utf8.decode("latin-1"), ensure_ascii=False)[1:-1].encode("latin-1")
