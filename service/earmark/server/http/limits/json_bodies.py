"""JSON bodies within limits. FastAPI would read any size, and parse it on the event loop."""

import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from earmark.errors import InvalidOptionError, TooLargeError
from earmark.options import describe_errors
from earmark.server.http.limits.uploads import body_chunks
from earmark.server.http.runtime import Runtime, in_own_thread
from earmark.settings import MEGABYTE

Body = TypeVar("Body")

MOST_MB = 16
# A value takes far more memory than the two bytes that can spell it.
_MOST_VALUES, _MOST_CONTAINERS = 4_000_000, 400_000
# Each unknown field becomes an error of about a kilobyte.
_MOST_FIELDS = 2000
_ADVICE = "Leave out what is not needed, such as scores, or send it in parts."


@asynccontextmanager
async def json_body(request: Request, schema: TypeAdapter[Body]) -> AsyncIterator[Body]:
    """The caller holds a place, and does the work on the body within this block."""
    runtime: Runtime = request.state.runtime
    chunks = body_chunks(
        request,
        most=MOST_MB * MEGABYTE,
        refusal=TooLargeError(f"The body is over {MOST_MB} MB. {_ADVICE}"),
        stall_s=runtime.settings.upload_timeout_s,
    )
    body = b"".join([chunk async for chunk in chunks])
    async with runtime.large_body_turn if len(body) > MEGABYTE else nullcontext():
        yield await in_own_thread(partial(_parsed, body, schema))


def _parsed(body: bytes, schema: TypeAdapter[Body]) -> Body:
    if body.count(b",") > _MOST_VALUES or body.count(b"{") + body.count(b"[") > _MOST_CONTAINERS:
        raise TooLargeError(
            f"The body has over {_MOST_VALUES:,} values, or over {_MOST_CONTAINERS:,} objects "
            f"and lists. {_ADVICE}"
        )
    if body.count(b":") > _MOST_FIELDS:
        with suppress(ValueError, RecursionError):  # Pydantic explains those
            json.loads(body, object_pairs_hook=_count_fields, parse_int=len, parse_float=len)
    try:
        return schema.validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        if (errors := error.errors())[0]["type"] == "json_invalid":
            detail = f"{errors[0]['msg']}. Send the body as JSON in UTF-8."
        else:
            detail = describe_errors(
                {**e, "loc": [f"{p!s:.80}" for p in e["loc"]]} for e in errors[:5]
            )
    raise InvalidOptionError(detail)


def _count_fields(fields: list[tuple[str, object]]) -> None:
    if len(fields) > _MOST_FIELDS:
        raise TooLargeError(f"An object has over {_MOST_FIELDS:,} fields. {_ADVICE}")


class _ParsedRequest(Request):
    parsed: object

    async def body(self) -> bytes:
        return b"JSON without the Content-Type application/json"  # FastAPI quotes it if so

    async def json(self) -> object:
        return self.parsed


class JsonRoute(APIRoute):
    """Hands FastAPI a body that is parsed and checked already. Other routes are left alone."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not self.body_field:
            return handle
        model: Any = self.body_field.field_info.annotation
        schema: TypeAdapter[object] = TypeAdapter(model)

        async def handle_bounded(request: Request) -> Response:
            parsed = _ParsedRequest(request.scope, request.receive)
            with request.state.runtime.place(request):
                async with json_body(request, schema) as parsed.parsed:
                    return await handle(parsed)

        return handle_bounded
