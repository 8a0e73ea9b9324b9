"""Request bodies within limits: uploads, streamed straight into files, and JSON.

FastAPI would read any size, and parse it on the event loop.
"""

import hashlib
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeVar

import anyio
import anyio.to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from pydantic import BaseModel, ValidationError

from earmark.errors import InvalidOptionError, TooLargeError
from earmark.options import describe_errors
from earmark.server.http.limits.admission import LEAST_BYTES_PER_S, Slot
from earmark.server.http.problems import RequestError
from earmark.server.http.runtime import Runtime, in_own_thread
from earmark.settings import MEGABYTE
from earmark.sources.files import display_name

OpenSink = Callable[[int], AbstractContextManager[BinaryIO]]
_Chunks = AsyncIterator[list[bytes]]

_WRITE_BYTES = 1 << 20
# Room for the boundary and the headers of a part.
_PART_OVERHEAD = 16 << 10
_UNNAMED = "upload"
_FORM_ADVICE = "Let your HTTP client build the form, and set no Content-Type yourself."

Body = TypeVar("Body", bound=BaseModel)

MOST_MB = 16
# More JSON than this is a child's work.
LARGE_BYTES, MANY_SEGMENTS = MEGABYTE, 15_000
# A value takes far more memory than the two bytes that can spell it.
_MOST_VALUES, _MOST_CONTAINERS = 4_000_000, 400_000
# Each unknown field becomes an error of about a kilobyte.
_MOST_FIELDS = 2000
_ADVICE = "Leave out what is not needed, such as scores, or send it in parts."


@dataclass(frozen=True)
class Limits:
    file_bytes: int
    total_bytes: int
    files: int
    stall_s: float


async def body_chunks(
    request: Request, *, most: int, refusal: TooLargeError, stall_s: float
) -> _Chunks:
    """About a megabyte at a time. A stated length over the limit is refused before any is read."""
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    stream, size, received = request.stream(), 0, 0
    gathered: list[bytes] = []
    while (chunk := await _next_chunk(stream, request.state.slot, stall_s)) is not None:
        gathered.append(chunk)
        size += len(chunk)
        received += len(chunk)
        if received > most:
            raise refusal
        if size >= _WRITE_BYTES:
            yield gathered
            gathered, size = [], 0
    yield gathered


async def _next_chunk(stream: AsyncIterator[bytes], slot: Slot, stall_s: float) -> bytes | None:
    with anyio.move_on_after(stall_s) as slot.awaiting_body:
        chunk = await anext(stream, None)
    scope, slot.awaiting_body = slot.awaiting_body, None
    if not scope.cancel_called:
        slot.count_received(len(chunk or b""))
        return chunk
    if anyio.current_time() >= scope.deadline:
        detail = f"No data came for {stall_s:g} s. Send the request again."
    else:
        detail = (
            f"The server is full, and this upload came at under {LEAST_BYTES_PER_S >> 10} KB/s. "
            "Send it again later, or from a faster line."
        )
    raise RequestError("upload_stalled", detail)


class Upload:
    """Receives the files of one request, each into the sink that `open_sink(index)` gives.

    `beside` names further fields, each with its sink and its most bytes. They may come once.
    """

    def __init__(
        self,
        field: str,
        limits: Limits,
        open_sink: OpenSink,
        *,
        hashed: bool = False,
        beside: Mapping[str, tuple[BinaryIO, int]] | None = None,
    ) -> None:
        self.names: list[str] = []
        self.names_beside: dict[str, str] = {}
        self._field = field
        self._limits = limits
        self._open_sink = open_sink
        self._beside = beside or {}
        self._digest = hashlib.sha256() if hashed else None
        self._sinks = ExitStack()
        self._sink: BinaryIO | None = None
        self._part = field
        self._size = self._total = 0
        # Not the shared threads, which requests to a stalled database can use up.
        self._thread = anyio.CapacityLimiter(1)

    @property
    def content_hash(self) -> str:
        """Of the names and the contents. The multipart boundary differs between retries."""
        assert self._digest
        return self._digest.hexdigest()

    async def receive(self, request: Request, *, raw_allowed: bool) -> None:
        media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
        is_form = media_type == "multipart/form-data"
        if not (is_form or raw_allowed):
            raise self._no_file()
        extra = _PART_OVERHEAD * (self._limits.files + len(self._beside))
        extra += sum(most for _, most in self._beside.values())
        chunks = body_chunks(
            request,
            most=self._limits.total_bytes + is_form * extra,
            refusal=self._too_large(total=True),
            stall_s=self._limits.stall_s,
        )
        with self._sinks:
            if is_form:
                await self._receive_form(chunks, parameters.get("boundary"))
            else:
                self._begin_file(_UNNAMED)
                await self._pass_on(chunks, self._write)
        if not self.names or not (is_form or self._total):
            raise self._no_file()

    async def _pass_on(self, chunks: _Chunks, take: Callable[[bytes], None]) -> None:
        def take_all(gathered: list[bytes]) -> None:
            for chunk in gathered:
                take(chunk)

        async for gathered in chunks:
            await anyio.to_thread.run_sync(take_all, gathered, limiter=self._thread)

    async def _receive_form(self, chunks: _Chunks, boundary: str | None) -> None:
        if not boundary:
            raise RequestError("bad_request", f"The multipart boundary is missing. {_FORM_ADVICE}")
        try:
            # Latin-1 keeps the bytes of a name that is not UTF-8.
            parser = PushMultipartParser(boundary, header_charset="latin-1")
            await self._pass_on(chunks, partial(self._parse, parser))
            parser.close()
        except MultipartError as error:
            detail = f"The form is malformed or ends early ({error}). {_FORM_ADVICE}"
            raise RequestError("bad_request", detail) from error

    def _parse(self, parser: PushMultipartParser, chunk: bytes) -> None:
        for event in parser.parse(chunk) if chunk and not parser.closed else ():
            if isinstance(event, MultipartSegment):
                self._begin_part(_text(event.name), _text(event.filename) or _UNNAMED)
            elif event is not None:
                self._write(event)
            elif self._part == self._field:
                if self._digest:
                    self._digest.update(f"\0{self._size}\0{self.names[-1]}\0".encode())
                self._sinks.close()
            elif not self._size and self.names_beside.get(self._part) == _UNNAMED:
                del self.names_beside[self._part]  # a form's field for which no file was chosen

    def _begin_part(self, field: str, name: str) -> None:
        self._part, self._size = field, 0
        if field == self._field:
            self._begin_file(name)
        elif field in self.names_beside:
            raise InvalidOptionError(f"The form has the field {field!r} twice. Send it once.")
        elif field in self._beside:
            self.names_beside[field] = name
            self._sink = self._beside[field][0]

    def _begin_file(self, name: str) -> None:
        if len(self.names) == self._limits.files:
            if self._field == "file":
                raise InvalidOptionError(
                    "This route takes one file. Send several to /v1/batches."
                    if self._limits.files == 1
                    else f"This route takes at most {self._limits.files} files. Send fewer."
                )
            raise TooLargeError(
                f"The batch has more than {self._limits.files} files. "
                "Split it, or raise EARMARK_MAX_BATCH_FILES."
            )
        self._sink = self._sinks.enter_context(self._open_sink(len(self.names)))
        self.names.append(name)

    def _write(self, data: bytes) -> None:
        # Not at its start, because a form sends its blank fields too.
        if self._part != self._field and self._part not in self._beside:
            raise InvalidOptionError(
                f"The form has a field {self._part!r:.80}. "
                f"Send audio in the field {self._field!r}, "
                "and options in the query string, like ?model=gmm."
            )
        assert self._sink
        self._size += len(data)
        if self._part == self._field:
            self._total += len(data)
            if self._size > self._limits.file_bytes or self._total > self._limits.total_bytes:
                raise self._too_large(total=self._size <= self._limits.file_bytes)
        elif self._size > (most := self._beside[self._part][1]):
            raise TooLargeError(
                f"The field {self._part!r} is over {most / MEGABYTE:g} MB. Send a smaller file."
            )
        self._sink.write(data)
        if self._digest:
            self._digest.update(data)

    def _too_large(self, *, total: bool) -> TooLargeError:
        if total and self._field == "files":
            return TooLargeError(
                f"The batch is over the limit of {self._limits.total_bytes / MEGABYTE:g} MB. "
                "Split it, or raise EARMARK_MAX_BATCH_MB."
            )
        which = f"The file {self.names[-1]!r:.80}" if self._field == "files" else "The file"
        return TooLargeError(
            f"{which} is larger than the limit of {self._limits.file_bytes / MEGABYTE:g} MB. "
            "Compress or split it, or raise EARMARK_MAX_UPLOAD_MB."
        )

    def _no_file(self) -> InvalidOptionError:
        return InvalidOptionError(
            f"The request holds no file. Send it as the multipart field {self._field!r}, "
            f"as in curl -F {self._field}=@show.mp3."
        )


def _text(header_value: str | None) -> str:
    return display_name((header_value or "").encode("latin-1"))


async def json_body(request: Request, model: type[Body]) -> Body:
    """The caller holds a slot."""
    runtime: Runtime = request.state.runtime
    content = await _json_content(request)
    if len(content) <= LARGE_BYTES:
        return await in_own_thread(partial(_parsed, content, model))
    async with runtime.large_body_lock:
        return await runtime.call(request, partial(_parsed, content, model))


async def _json_content(request: Request) -> bytes:
    chunks = body_chunks(
        request,
        most=MOST_MB * MEGABYTE,
        refusal=TooLargeError(f"The body is over {MOST_MB} MB. {_ADVICE}"),
        stall_s=request.state.runtime.settings.upload_timeout_s,
    )
    return b"".join([chunk async for gathered in chunks for chunk in gathered])


def _parsed(body: bytes, model: type[Body]) -> Body:
    if body.count(b",") > _MOST_VALUES or body.count(b"{") + body.count(b"[") > _MOST_CONTAINERS:
        raise TooLargeError(
            f"The body has over {_MOST_VALUES:,} values, or over {_MOST_CONTAINERS:,} objects "
            f"and lists. {_ADVICE}"
        )
    if body.count(b":") > _MOST_FIELDS:
        with suppress(ValueError, RecursionError):  # Pydantic explains those
            json.loads(body, object_pairs_hook=_count_fields, parse_int=len, parse_float=len)
    try:
        return model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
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


@dataclass(frozen=True)
class LargeBody:
    """Left for the child that does the route's work. FastAPI gets `stand_in`, which is empty."""

    content: bytes
    stand_in: BaseModel

    def parsed(self) -> BaseModel:
        return _parsed(self.content, type(self.stand_in))


class _ParsedRequest(Request):
    parsed: object

    async def body(self) -> bytes:
        return b"JSON without the Content-Type application/json"  # FastAPI quotes it if so

    async def json(self) -> object:
        return self.parsed


class JsonRoute(APIRoute):
    """Hands FastAPI a body that is checked already, or a stand-in. Other routes are left alone."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not self.body_field:
            return handle
        model: Any = self.body_field.field_info.annotation

        async def handle_bounded(request: Request) -> Response:
            runtime: Runtime = request.state.runtime
            parsed = _ParsedRequest(request.scope, request.receive)
            with runtime.admit(request):
                content = await _json_content(request)
                if len(content) <= LARGE_BYTES:
                    parsed.parsed = await in_own_thread(partial(_parsed, content, model))
                    return await handle(parsed)
                parsed.parsed = stand_in = model.model_construct()
                request.state.large_body = LargeBody(content, stand_in)
                async with runtime.large_body_lock:
                    try:
                        return await handle(parsed)
                    finally:
                        del request.state.large_body  # an idle connection keeps its last request

        return handle_bounded
