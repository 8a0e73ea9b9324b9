"""The archive: searching it, and reading, correcting and playing its recordings.

Routes import their work when they are called, because the database's libraries load in the
background, after the server has started.
"""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal

import anyio.to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model

from earmark.archive.schemas import (
    Filters,
    Grouping,
    MomentPage,
    MomentSearch,
    RecordingPage,
    Report,
    Search,
    StoredAnalysis,
)
from earmark.exports import Format
from earmark.exports.tables import csv_text
from earmark.exports.timecode import TimecodeOptions
from earmark.options import MAX_SECONDS, Options
from earmark.results import Segment
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.openapi import schema_named
from earmark.server.http.problems import RequestError, documented
from earmark.server.http.replies import FORMATTED, attachment, reply
from earmark.server.http.routes.playback import SOUND, sound_reply
from earmark.server.http.runtime import RuntimeDep, in_own_thread
from earmark.server.http.store_connection import NodeDep

if TYPE_CHECKING:
    from earmark.archive.records import Stored
    from earmark.archive.tenant import Archive
else:
    Archive = object

router = APIRouter(
    prefix="/v1", tags=["archive"], route_class=JsonRoute, responses=documented(401, 422, 503)
)

_ETAG = {"ETag": {"description": "For `If-Match`.", "schema": {"type": "string"}}}
_, *_OTHER_JSON = FORMATTED[200]["content"]["application/json"]["schema"]["anyOf"]
_STORED = {"anyOf": [schema_named("StoredAnalysis"), *_OTHER_JSON]}
_FORMATTED: dict[int | str, dict[str, Any]] = {
    200: FORMATTED[200]
    | {
        "headers": _ETAG,
        "content": FORMATTED[200]["content"] | {"application/json": {"schema": _STORED}},
    }
}
# The options that need no audio, with their own types and descriptions.
_FROM_SCORES: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in Options.model_fields.items()
    if name not in ("start", "end", "track", "channel")
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class _Paged(_Strict):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None
    """The `next_cursor` of the page before."""


class SearchQuery(_Paged, Search):
    pass


class MomentQuery(_Paged, MomentSearch):
    pass


class ReportQuery(Filters):
    by: Grouping = Grouping.RECORDING
    format: Literal["json", "csv"] = "json"


_RuleQuery = create_model("_RuleQuery", __base__=TimecodeOptions, **_FROM_SCORES)


class RecordingQuery(_RuleQuery):
    format: Format = Format.JSON
    corrections: bool = True
    """False gives the model's own segments."""

    def analysis_options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in _FROM_SCORES})


class AudioQuery(_Strict):
    start: float | None = Field(None, ge=0, le=MAX_SECONDS)
    """Seconds, on the clock of the segments. Default: the recording's start."""
    end: float | None = Field(None, gt=0, le=MAX_SECONDS)
    """At most 3 hours after `start`. Default: the recording's end."""


class CorrectedSegment(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    label: str
    start: float
    end: float
    confidence: float = Field(1, ge=0, le=1)


class CorrectedSegments(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    segments: list[CorrectedSegment] = Field(fail_fast=True)
    """All of them, of every label. Those of one label that overlap are made one."""

    def as_segments(self) -> list[Segment]:
        return [Segment(**dict(segment)) for segment in self.segments]


def _archive(request: Request, node: NodeDep) -> Archive:
    from earmark.archive.tenant import Archive

    return Archive(node.store.engine, request.state.owner)


Owned = Annotated[Archive, Depends(_archive)]
IfMatch = Annotated[str | None, Header(description="The `ETag` that came with the recording.")]


@router.get("/recordings")
def list_recordings(query: Annotated[SearchQuery, Query()], archive: Owned) -> RecordingPage:
    """Find this key's recordings by what they hold, and by name."""
    from earmark.archive.query.search import find_recordings

    return find_recordings(archive, query, limit=query.limit, cursor=query.cursor)


@router.get("/moments")
def list_moments(query: Annotated[MomentQuery, Query()], archive: Owned) -> MomentPage:
    """The segments of the recordings that match, longest first."""
    from earmark.archive.query.segments import find_moments

    found = find_moments(archive, query, limit=query.limit, cursor=query.cursor)
    return MomentPage(moments=list(found.moments), next_cursor=found.next_cursor)


@router.get(
    "/report",
    response_model=Report,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def get_report(query: Annotated[ReportQuery, Query()], archive: Owned) -> Response:
    """The time of each label by recording, folder or month, with music under speech apart."""
    from earmark.archive.query.reports import make_report, report_json, report_table

    report = make_report(archive, query, query.by)
    if query.format == "json":
        return Response(report_json(report), media_type="application/json")
    headers = attachment(f"earmark-by-{query.by}.csv")
    return Response(csv_text(report_table(report)), headers=headers, media_type="text/csv")


@router.get("/recordings/{id}", responses=_FORMATTED | documented(404))
def get_recording(id: str, query: Annotated[RecordingQuery, Query()], archive: Owned) -> Response:
    """The analysis with its corrections, in any format and under any rules."""
    from earmark.archive.records import read_recording

    return _analysis_reply(read_recording(archive, id), query)


@router.delete("/recordings/{id}", status_code=204, responses=documented(404, 412))
def delete_recording(id: str, archive: Owned, if_match: IfMatch = None) -> None:
    """Forget the recording and its corrections. Its file is never touched."""
    from earmark.archive.records import forget

    forget(archive, id, None if if_match is None else _revisions(if_match))


@router.put(
    "/recordings/{id}/segments",
    response_model=StoredAnalysis,
    responses={200: {"headers": _ETAG}, **documented(400, 404, 408, 412, 413, 428)},
)
def correct_recording(
    id: str, body: CorrectedSegments, archive: Owned, if_match: IfMatch = None
) -> Response:
    """Store the recording's whole list of segments. The model's own list undoes all corrections."""
    from earmark.archive.records import correct, read_recording

    if not if_match:
        read_recording(archive, id)
        raise RequestError(
            "precondition_required",
            "Send the ETag that came with the recording as If-Match, so that you cannot overwrite "
            "what someone else has corrected.",
        )
    stored = correct(archive, id, body.as_segments(), _revisions(if_match))
    return _analysis_reply(stored, RecordingQuery())


@router.get(
    "/recordings/{id}/audio",
    response_class=Response,
    responses=SOUND | documented(404, 409, 413, 415, 507),
)
async def get_recording_audio(
    id: str,
    query: Annotated[AudioQuery, Query()],
    request: Request,
    runtime: RuntimeDep,
    archive: Owned,
) -> Response:
    """The sound from `start` to `end`, exact in time, read from where the file lies."""
    from earmark.archive.records import open_audio, read_recording

    stored = await anyio.to_thread.run_sync(read_recording, archive, id)
    audio, part = stored.document.analysis.audio, stored.part
    start = audio.start if query.start is None else query.start
    end = query.end or audio.start + audio.duration
    with ExitStack() as opened:

        def open_file() -> BinaryIO:
            return opened.enter_context(open_audio(stored))

        with runtime.admit(request):  # an object in a bucket is fetched onto the disk
            file = await in_own_thread(open_file)
        return await sound_reply(
            request, runtime, file, start, end, track=part.track, channel=part.channel
        )


def _analysis_reply(stored: "Stored", query: RecordingQuery) -> Response:
    from earmark.archive.analysis import analysis_of

    analysis = analysis_of(stored, query.analysis_options(), corrections=query.corrections)
    response = reply(query.applied_to(analysis), query.format)
    response.headers.update({"ETag": f'"{stored.revision}"', "Cache-Control": "no-store"})
    return response


def _revisions(if_match: str) -> set[str] | None:
    """A proxy that compresses marks the tag as weak. It still names the same revision."""
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    return None if if_match.strip() == "*" else tags
