"""`WS /v1/stream`: live PCM in, events out. docs/api.md gives the protocol."""

import asyncio
import contextlib
import json
from collections.abc import Iterable
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE
from earmark.errors import EarmarkError, InvalidOptionError, TooLargeError, TooLongError
from earmark.options import Options, describe_errors
from earmark.server.http.auth import KEY_PROTOCOL
from earmark.server.http.problems import RequestError
from earmark.server.http.runtime import Runtime, RuntimeDep

router = APIRouter()

MOST_FRAME_BYTES = 1 << 20
FRAME_TOO_LARGE = "A frame is over the limit of 1 MB. Send the audio in smaller frames."
_LISTS = ("model", "label", "threshold", "sustain", "min_duration", "min_gap", "pad", "max_segment")
_CLOSE_CODES = {"bad_frame": 1003, "too_long": 1009, "too_large": 1009, "busy": 1013}
_POLICY_VIOLATION = 1008
_REASON_BYTES = 123
_HEARTBEAT_S = 1


class _StreamOptions(BaseModel):
    sample_rate: int = Field(ge=MIN_SOURCE_RATE, le=MAX_SOURCE_RATE)
    encoding: Literal["s16le", "f32le"] = "s16le"
    heartbeat: bool = False


class _ReadyEvent(BaseModel):
    type: Literal["ready"] = "ready"
    models: list[str]


class _HeartbeatEvent(BaseModel):
    type: Literal["heartbeat"] = "heartbeat"
    duration: float


class _ErrorEvent(BaseModel):
    type: Literal["error"] = "error"
    code: str
    detail: str


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, runtime: RuntimeDep) -> None:
    protocols = socket.scope["subprotocols"]
    # Accepted before any check, because a browser shows a close reason but no refused handshake.
    await socket.accept(next((p for p in protocols if p.startswith(KEY_PROTOCOL)), None))
    with contextlib.suppress(WebSocketDisconnect, TimeoutError):
        try:
            with runtime.admit(socket), runtime.rounds.counting():
                await _listen(socket, runtime)
            await socket.close()
        except EarmarkError as error:
            await _send(socket, [_ErrorEvent(code=error.code, detail=str(error))], runtime)
            reason = str(error).encode()[:_REASON_BYTES].decode(errors="ignore")
            await socket.close(_CLOSE_CODES.get(error.code, _POLICY_VIOLATION), reason)


async def _listen(socket: WebSocket, runtime: Runtime) -> None:
    """Reads only as fast as it analyses and sends, so TCP holds back a client that is too quick."""
    own, options = _parse_query(socket)
    analyser = await runtime.analyser()
    # Loaded by now, on the thread that loaded the analyser.
    from earmark.audio.pcm import FILE_SIGNATURES, PcmDecoder
    from earmark.detection.live import BATCH_S, LiveRun

    decoder, rounds = PcmDecoder(own.sample_rate, own.encoding), runtime.rounds
    run = await rounds.between(lambda: LiveRun(analyser, options))  # may load a graph
    limit_s = runtime.settings.max_duration_s
    gathered, allowed = bytearray(), round(limit_s * decoder.bytes_per_second)

    await _send(socket, [_ReadyEvent(models=run.models)], runtime)
    failure, first, beat_s = None, True, 0.0
    try:
        while (data := await _next_audio(socket, runtime)) is not None:
            if first and data.startswith(FILE_SIGNATURES):
                raise RequestError(
                    "bad_frame",
                    "This is a file. Send raw PCM without a header, or use /v1/detect.",
                )
            first = False
            gathered += data[:allowed]
            if (allowed := allowed - len(data)) < 0:
                raise TooLongError(
                    f"The stream passed the limit of {limit_s:g} s. "
                    "Reconnect, or raise EARMARK_MAX_DURATION_S."
                )
            if len(gathered) >= BATCH_S * decoder.bytes_per_second:
                await _send(socket, await rounds.push(run, decoder, bytes(gathered)), runtime)
                gathered.clear()
                if own.heartbeat and run.duration_s >= beat_s + _HEARTBEAT_S:
                    beat_s = run.duration_s
                    await _send(socket, [_HeartbeatEvent(duration=round(beat_s, 3))], runtime)
    except EarmarkError as error:
        failure = error  # what has been heard still gets its segments
    await _send(socket, await rounds.push(run, decoder, bytes(gathered), last=True), runtime)
    if failure:
        raise failure


def _parse_query(socket: WebSocket) -> tuple[_StreamOptions, Options]:
    query, known = socket.query_params, (*_StreamOptions.model_fields, *_LISTS)
    if unknown := [name for name in query if name not in known]:
        raise InvalidOptionError(
            f"A stream has no option {unknown[0]!r:.30}. Use {', '.join(known)}."
        )
    try:
        own = _StreamOptions.model_validate(dict(query))
    except ValidationError as error:
        raise InvalidOptionError(describe_errors(error.errors())) from error
    return own, Options.checked(**{name: query.getlist(name) for name in _LISTS})


async def _next_audio(socket: WebSocket, runtime: Runtime) -> bytes | None:
    """None once the client says that the audio has ended."""
    idle_s = runtime.settings.upload_timeout_s
    try:
        async with asyncio.timeout(idle_s):
            message = await socket.receive()
    except TimeoutError as error:
        raise RequestError(
            "idle", f"No audio came for {idle_s:g} s. Send silence to keep a stream open."
        ) from error
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if (data := message.get("bytes")) is not None:
        if len(data) > MOST_FRAME_BYTES:
            raise TooLargeError(FRAME_TOO_LARGE)
        return bytes(data)
    with contextlib.suppress(ValueError, RecursionError):
        if json.loads(message["text"]) == {"type": "end"}:
            return None
    raise RequestError(
        "bad_frame", 'Send audio as binary frames. The only text frame is {"type": "end"}.'
    )


async def _send(socket: WebSocket, events: Iterable[BaseModel], runtime: Runtime) -> None:
    for event in events:
        async with asyncio.timeout(runtime.settings.upload_timeout_s):  # a client that never reads
            await socket.send_text(event.model_dump_json())
