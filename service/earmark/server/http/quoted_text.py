"""Text formats as JSON strings, for generated clients, which parse every reply of a route alike."""

import json

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.server.http.openapi import ONLY_JSON, OTHER_JSON
from earmark.server.http.replies import TEXT_TYPES


class QuotedTextMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start: Message | None = None
        text = bytearray()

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
            text.extend(message.get("body", b""))
            if not message.get("more_body"):
                body = json.dumps(text.decode(), ensure_ascii=False).encode()
                changed = {"Content-Type": OTHER_JSON, "Content-Length": str(len(body))}
                MutableHeaders(scope=start).update(changed)
                await send(start)
                await send({"type": "http.response.body", "body": body})

        await self._app(scope, receive, send_quoted if "/v1/" in scope.get("path", "") else send)
