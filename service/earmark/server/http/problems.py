"""Every error as one shape: an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from earmark.errors import DISK_FULL, DiskFullError, EarmarkError, ProcessError
from earmark.options import describe_errors
from earmark.store.full_disk import UPLOAD_NOT_KEPT

_log = structlog.get_logger(__name__)
MEDIA_TYPE = "application/problem+json"
_CLIENT_LEFT = 499
_STATUSES = {
    "bad_request": 400,
    "unauthorized": 401,
    "foreign_origin": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "upload_stalled": 408,
    "not_ready": 409,
    "cancelled": 409,
    "source_unavailable": 409,
    "stale": 412,
    "too_large": 413,
    "too_long": 413,
    "not_audio": 415,
    "precondition_required": 428,
    "head_too_large": 431,
    "internal_error": 500,
    "busy": 503,
    "stopping": 503,
    "bad_bundle": 503,
    "process_unavailable": 503,
    "unreadable_file": 503,
    "store_unavailable": 503,
    "disk_full": 507,
}
# What each status means, and the code and the detail of its example.
_MEANINGS = {
    400: ("The request is malformed.", "bad_request", "The multipart boundary is missing."),
    401: (
        "The service needs an API key, and this request has no valid one.",
        "unauthorized",
        "This service needs an API key.",
    ),
    404: ("No such batch, item or recording.", "not_found", "There is no such batch."),
    408: ("The upload stalled.", "upload_stalled", "No data came for 30 s."),
    409: (
        "The item has not ended or was cancelled, or the recording's audio is out of reach.",
        "not_ready",
        "Item 3 is queued. Ask again when it is done.",
    ),
    412: (
        "Someone else changed the recording since this ETag.",
        "stale",
        "The recording has changed. Fetch it again.",
    ),
    413: ("Past a limit on size or duration.", "too_large", "The file is larger than the limit."),
    415: ("Not an audio or video file.", "not_audio", "This file has no audio track."),
    422: (
        "A bad option, or audio that cannot be decoded.",
        "invalid_option",
        "There is no option 'treshold'. Did you mean 'threshold'?",
    ),
    428: ("If-Match is missing.", "precondition_required", "Send the ETag as If-Match."),
    503: (
        "Full, or a fault of the machine. `Retry-After` says when to try again.",
        "busy",
        "The server is full. Try again shortly.",
    ),
    507: ("The disk is full.", "disk_full", "The server's disk is full."),
}


class Problem(BaseModel):
    """An error, as RFC 9457 defines it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the remedy, for people."""


class RequestError(EarmarkError):
    """A failure that exists only over HTTP."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


def problem(code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    status = _STATUSES.get(code, 422)
    advice = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        503: {"Retry-After": "2"},
    }.get(status, {})
    # A JSON body can carry half a surrogate pair into the message.
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(body.model_dump_json(), status, {**advice, **(headers or {})}, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's errors, for the OpenAPI document."""
    replies: dict[int | str, dict[str, Any]] = {}
    for status in sorted(statuses):
        meaning, code, detail = _MEANINGS[status]
        example = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
        form = {"schema": {"$ref": "#/components/schemas/Problem"}, "example": example.model_dump()}
        replies[status] = {"description": meaning, "content": {MEDIA_TYPE: form}}
    return replies


def install_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(EarmarkError)
    async def known(_: Request, error: EarmarkError) -> Response:
        return problem(error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem("invalid_option", describe_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        detail = f"{request.method} {request.url.path}: {error.detail}. /docs lists the routes."
        return problem(code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def left(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=_CLIENT_LEFT)  # only the log sees it

    @app.exception_handler(OSError)
    async def machine(_: Request, error: OSError) -> Response:
        if error.errno in DISK_FULL:
            return problem(DiskFullError.code, UPLOAD_NOT_KEPT)
        _log.error("the machine failed a request", exc_info=error)
        return problem(
            ProcessError.code,
            f"The server's machine failed ({error.strerror}), through no fault of this request. "
            "Try again. If it lasts, check the server's TMPDIR and its limit on open files.",
        )
