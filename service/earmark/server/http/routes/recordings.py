"""The archive: searching it, and reading and playing its recordings.

The archive is imported when a route is called, because the database's libraries load in the
background, after the server has started.
"""

import re
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_json

from earmark.archive.schemas import (
    MomentPage,
    MomentSearch,
    RecordingPage,
    Report,
    ReportSearch,
    Search,
    StoredAnalysis,
    report_json,
    report_table,
)
from earmark.errors import NotFoundError
from earmark.exports import Format
from earmark.exports.tables import csv_text
from earmark.exports.timecode import TimecodeOptions
from earmark.options import MAX_SECONDS, Options
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.offload import offloaded
from earmark.server.http.openapi import schema_named
from earmark.server.http.problems import documented
from earmark.server.http.replies import FORMATTED, attachment, reply
from earmark.server.http.routes.playback import SOUND, sound_reply
from earmark.server.http.runtime import RuntimeDep, in_own_thread
from earmark.server.http.store_connection import NodeDep

if TYPE_CHECKING:
    from earmark.archive.archive import Archive
else:
    Archive = object

router = APIRouter(
    prefix="/v1", tags=["archive"], route_class=JsonRoute, responses=documented(401, 422, 503)
)

_ROWS_AT_ONCE = 1000
ETAG = {"ETag": {"description": "For `If-Match`.", "schema": {"type": "string"}}}
_, *_OTHER_JSON = FORMATTED[200]["content"]["application/json"]["schema"]["anyOf"]
_STORED = {"anyOf": [schema_named("StoredAnalysis"), *_OTHER_JSON]}
_FORMATTED: dict[int | str, dict[str, Any]] = {
    200: FORMATTED[200]
    | {
        "headers": ETAG,
        "content": FORMATTED[200]["content"] | {"application/json": {"schema": _STORED}},
    }
}
# The options that need no audio, with their own types and descriptions.
_FROM_SCORES: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in Options.model_fields.items()
    if name not in ("track", "channel")
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Paged(_Strict):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None
    """The `next_cursor` of the page before."""


class SearchQuery(Paged, Search):
    pass


class MomentQuery(Paged, MomentSearch):
    pass


class ReportQuery(ReportSearch):
    format: Literal["json", "csv"] = "json"


_RuleQuery = create_model("_RuleQuery", __base__=TimecodeOptions, **_FROM_SCORES)


class RecordingQuery(_RuleQuery):
    format: Format = Format.JSON
    corrections: bool = True
    """False gives the model's own segments."""

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FROM_SCORES}


class AudioQuery(_Strict):
    start: float | None = Field(None, ge=0, le=MAX_SECONDS)
    """Seconds, on the clock of the segments. Default: the recording's start."""
    end: float | None = Field(None, gt=0, le=MAX_SECONDS)
    """At most 3 hours after `start`. Default: the recording's end."""


def whole_id(id: str) -> str:
    """Commands and Python also take paths. A client must not learn what those resolve to here."""
    if not re.fullmatch("[0-9a-f]{32}", id):
        raise NotFoundError(f"There is no recording {id!r:.80}. A search lists the ids.")
    return id


def _archive(request: Request, node: NodeDep) -> Archive:
    from earmark.archive.archive import Archive

    return Archive.of(node.store.engine, request.state.owner, node.roots.allow)


Owned = Annotated[Archive, Depends(_archive)]
RecordingId = Annotated[str, Depends(whole_id)]
IfMatch = Annotated[str | None, Header(description="The `ETag` that came with the recording.")]


@router.get("/recordings")
def list_recordings(query: Annotated[SearchQuery, Query()], archive: Owned) -> RecordingPage:
    """Find this key's recordings by what they hold, and by name."""
    page = archive.search(**dict(query))
    return RecordingPage(
        recordings=list(page),
        labels=page.labels,
        sounds=page.sounds,
        unsearched=page.unsearched,
        next_cursor=page.next_cursor,
    )


@router.get("/moments")
def list_moments(query: Annotated[MomentQuery, Query()], archive: Owned) -> MomentPage:
    """The segments of the recordings that match: longest first, or as a cue sheet."""
    found = archive.segments(**dict(query))
    return MomentPage(
        moments=list(found), unsearched=found.unsearched, next_cursor=found.next_cursor
    )


@router.get(
    "/report",
    response_model=Report,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def get_report(query: Annotated[ReportQuery, Query()], archive: Owned) -> Response:
    """The time and share of each label by recording, folder, month, day, hour or daypart."""
    report = archive.report(**query.model_dump(exclude={"format"}))
    if query.format == "json":
        return Response(report_in_pieces(report), media_type="application/json")
    headers = attachment(f"earmark-by-{query.by}.csv")
    return Response(csv_text(report_table(report)), headers=headers, media_type="text/csv")


def report_in_pieces(report: Report) -> bytes:
    """As `report_json`, but other requests get Python's lock between the pieces."""
    rows, starts = report["rows"], range(0, len(report["rows"]), _ROWS_AT_ONCE)
    pieces = [to_json(rows[first : first + _ROWS_AT_ONCE])[1:-1] for first in starts]
    before, after = report_json(report | {"rows": []}).split(b'"rows":[]')
    return b"".join([before, b'"rows":[', b",".join(pieces), b"]", after])


@router.get("/recordings/{id}", responses=_FORMATTED | documented(404))
@offloaded(
    lambda sizes, id, query, **_: sizes().large_recording(id, Options.checked(**query.options()))
)
def get_recording(
    id: RecordingId, query: Annotated[RecordingQuery, Query()], archive: Owned
) -> Response:
    """The analysis with its corrections, in any format and under any rules."""
    analysis = archive.get(id, corrections=query.corrections, **query.options())
    return tagged(reply(query.applied_to(analysis), query.format), analysis)


@router.delete("/recordings/{id}", status_code=204, responses=documented(404, 412))
@offloaded(lambda sizes, id, **_: sizes().large_recording(id), saves=True)
def delete_recording(id: RecordingId, archive: Owned, if_match: IfMatch = None) -> None:
    """Forget the recording and all its revisions. Its file is never touched."""
    archive.forget(id, etags=etags_of(if_match))


@router.get(
    "/recordings/{id}/audio",
    response_class=Response,
    responses=SOUND | documented(404, 409, 413, 415, 507),
)
async def get_recording_audio(
    id: RecordingId,
    query: Annotated[AudioQuery, Query()],
    request: Request,
    runtime: RuntimeDep,
    archive: Owned,
) -> Response:
    """The sound from `start` to `end`, exact in time, read from where the file lies."""
    with ExitStack() as opened:
        with runtime.admit(request):  # an object in a bucket is fetched onto the disk
            audio = await in_own_thread(lambda: opened.enter_context(archive.audio(id)))
        start, end = audio.start if query.start is None else query.start, query.end or audio.end
        return await sound_reply(
            request, runtime, audio.file, start, end, track=audio.track, channel=audio.channel
        )


def tagged(response: Response, analysis: StoredAnalysis) -> Response:
    response.headers.update({"ETag": f'"{analysis.etag}"', "Cache-Control": "no-store"})
    return response


def etags_of(if_match: str | None) -> list[str] | None:
    """A proxy that compresses marks the tag as weak, or adds `-gzip`. It means the same."""
    if if_match is None or if_match.strip() == "*":
        return None
    return re.findall(r"\b[0-9a-f]{16}\b", if_match)
