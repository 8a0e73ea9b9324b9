"""Sound that a browser plays exactly, from any file that Earmark reads."""

from contextlib import ExitStack, nullcontext
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.errors import InvalidOptionError, TooLongError
from earmark.options import MAX_SECONDS, TrackChoice
from earmark.server.http.limits.bodies import Limits, Upload
from earmark.server.http.openapi import BINARY, schema_named
from earmark.server.http.problems import documented
from earmark.server.http.replies import FileReply
from earmark.server.http.runtime import Runtime, RuntimeDep
from earmark.server.http.scratch import scratch_file

router = APIRouter(prefix="/v1", tags=["editing"])

# As 16 kHz mono this is 346 MB, which a browser can still hold.
_LONGEST_S = 3 * 3600

# Client generators drop a reply whose only type is one that they do not know.
SOUND: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "16-bit WAV whose first sample is `start`.",
        "content": {t: {"schema": BINARY} for t in ("audio/wav", "application/octet-stream")},
    }
}
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": schema_named("Upload")},
        "application/octet-stream": {"schema": BINARY},
    },
}


class Stretch(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    start: float = Field(0, ge=0, le=MAX_SECONDS)
    """Seconds, on the clock of the segments."""
    end: float = Field(gt=0, le=MAX_SECONDS)
    """At most 3 hours after `start`. A stretch of over 15 minutes comes as 16 kHz mono."""


class UploadStretch(Stretch):
    track: TrackChoice | None = None
    """Which audio track, counted from 0, or `all` for their mix. Without it, a player's choice."""


@router.post(
    "/playback",
    response_class=Response,
    responses=SOUND | documented(400, 401, 408, 413, 415, 422, 503, 507),
    openapi_extra={"requestBody": _BODY},
)
async def playback(
    request: Request, stretch: Annotated[UploadStretch, Query()], runtime: RuntimeDep
) -> Response:
    """The sound of an upload from `start` to `end`, as WAV. Nothing is kept."""
    settings = runtime.settings
    _check(stretch.start, stretch.end, settings.max_duration_s)
    most = settings.max_upload_bytes
    with scratch_file() as file:
        upload = Upload(
            "file", Limits(most, most, 1, settings.upload_timeout_s), lambda _: nullcontext(file)
        )
        with runtime.admit(request):
            await upload.receive(request, raw_allowed=True)
        return await sound_reply(
            request, runtime, file, stretch.start, stretch.end, track=stretch.track
        )


async def sound_reply(
    request: Request,
    runtime: Runtime,
    file: BinaryIO,
    start: float,
    end: float,
    *,
    track: TrackChoice | None = None,
    channel: int | None = None,
) -> Response:
    """`file` needs a descriptor, and may be closed as soon as this returns."""
    # Imported here, so that a server that never plays does not hold FFmpeg in memory.
    from earmark.cutting.excerpt import Excerpt

    _check(start, end, runtime.settings.max_duration_s)
    with ExitStack() as held:
        held.enter_context(runtime.admit(request))
        sound = held.enter_context(scratch_file())
        await runtime.run(request, Excerpt(start, end, track, channel), file, sound)
        return FileReply(sound, held.pop_all(), media_type="audio/wav")


def _check(start: float, end: float, max_duration_s: float) -> None:
    if not 0 < end - start <= _LONGEST_S:
        raise InvalidOptionError(
            f"start={start:g} and end={end:g} make no stretch that can be played. "
            f"Give an end after the start, and at most {_LONGEST_S} s after it."
        )
    if start > max_duration_s:
        raise TooLongError(
            f"start={start:g} is past the limit of {max_duration_s:g} s. "
            "Choose an earlier start, or raise EARMARK_MAX_DURATION_S."
        )
