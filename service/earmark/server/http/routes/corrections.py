"""Correcting a recording, and the history of its corrections."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.archive.schemas import RevisionPage, StoredAnalysis
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.offload import offloaded
from earmark.server.http.problems import RequestError, documented
from earmark.server.http.replies import FORMATTED, reply
from earmark.server.http.routes.recordings import (
    ETAG,
    IfMatch,
    Owned,
    Paged,
    RecordingId,
    etags_of,
    tagged,
)

router = APIRouter(
    prefix="/v1", tags=["archive"], route_class=JsonRoute, responses=documented(401, 404, 422, 503)
)
_SAVED: dict[int | str, dict[str, Any]] = {
    200: {"headers": ETAG},
    **documented(400, 408, 412, 413, 428),
}


class CorrectedSegment(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    label: str
    start: float
    end: float
    confidence: float = Field(1, ge=0, le=1)


class CorrectedSegments(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    segments: list[CorrectedSegment] = Field(fail_fast=True)
    """All of them. A label may be new. Those of one label that overlap are made one."""
    sounds: list[str] = Field([], max_length=1000, fail_fast=True)
    """The named sounds that the list also covers where it has no segment of them. Others that it
    lacks stay as the model found them, unless they have been corrected before."""
    confirmed: bool = False
    """The list is right as it is, so it counts as corrected even where it is the model's own."""


class Restoration(BaseModel):
    revision: str


class RevisionQuery(Paged):
    detached: bool = False
    """Only the corrections whose sound is gone, with their segments."""


class RevisionFormat(TimecodeOptions):
    format: Format = Format.JSON


@router.put("/recordings/{id}/segments", response_model=StoredAnalysis, responses=_SAVED)
@offloaded(lambda sizes, id, **_: sizes().large_recording(id), saves=True)
def correct_recording(
    id: RecordingId, body: CorrectedSegments, archive: Owned, if_match: IfMatch = None
) -> Response:
    """Save all segments as a revision. The model's own list undoes all corrections."""
    etags, segments = _required(archive, id, if_match), map(dict, body.segments)
    return _saved(
        archive.correct(id, segments, sounds=body.sounds, confirmed=body.confirmed, etags=etags)
    )


@router.post("/recordings/{id}/restore", response_model=StoredAnalysis, responses=_SAVED)
@offloaded(
    lambda sizes, id, body, **_: (
        sizes().large_recording(id) or sizes().large_revision(body.revision)
    ),
    saves=True,
)
def restore_revision(
    id: RecordingId, body: Restoration, archive: Owned, if_match: IfMatch = None
) -> Response:
    """Save an earlier revision anew, wherever this recording has the sound that it was made on."""
    return _saved(archive.restore(body.revision, id, etags=_required(archive, id, if_match)))


@router.get("/recordings/{id}/corrections")
@offloaded(lambda sizes, query, **_: query.detached and sizes().much_set_aside())
def list_recording_corrections(
    id: RecordingId, query: Annotated[RevisionQuery, Query()], archive: Owned
) -> RevisionPage:
    """The recording's revisions, with those of the recordings whose corrections it took over."""
    page = archive.corrections(id, **dict(query))
    return RevisionPage(revisions=list(page), next_cursor=page.next_cursor)


@router.get("/corrections")
@offloaded(lambda sizes, query, **_: query.detached and sizes().much_set_aside())
def list_corrections(query: Annotated[RevisionQuery, Query()], archive: Owned) -> RevisionPage:
    """The revisions of all recordings, also of those that are gone."""
    page = archive.corrections(**dict(query))
    return RevisionPage(revisions=list(page), next_cursor=page.next_cursor)


@router.get("/corrections/{revision}", responses=FORMATTED)
@offloaded(lambda sizes, revision, **_: sizes().large_revision(revision))
def get_revision(
    revision: str, query: Annotated[RevisionFormat, Query()], archive: Owned
) -> Response:
    """The analysis as this revision left it, in any format."""
    return reply(query.applied_to(archive.revision(revision)), query.format)


def _required(archive: Owned, recording_id: str, if_match: str | None) -> list[str] | None:
    if not if_match:
        archive.get(recording_id)
        raise RequestError(
            "precondition_required",
            "Send the ETag that came with the recording as If-Match, so that you cannot overwrite "
            "what someone else has corrected.",
        )
    return etags_of(if_match)


def _saved(analysis: StoredAnalysis) -> Response:
    return tagged(reply(analysis, Format.JSON), analysis)
