"""Search by example, and saving what it found as a label."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.archive.examples import MOST_EXAMPLES, Example, Excerpt
from earmark.archive.hits import HitPage, SimilarSearch
from earmark.archive.schemas import StoredAnalysis
from earmark.exports import Format
from earmark.options import TrackChoice
from earmark.processes.findings_job import FindingsJob
from earmark.processes.messages import Job
from earmark.server.http.limits.bodies import JsonRoute, Limits, Upload
from earmark.server.http.offload import offloaded
from earmark.server.http.openapi import BINARY
from earmark.server.http.problems import documented
from earmark.server.http.replies import reply
from earmark.server.http.routes.recordings import ETAG, Owned, Paged, RecordingId, tagged, whole_id
from earmark.server.http.runtime import Runtime, RuntimeDep, in_own_thread
from earmark.server.http.scratch import scratch_file

router = APIRouter(
    prefix="/v1", tags=["archive"], route_class=JsonRoute, responses=documented(401, 404, 422, 503)
)

_MOST_FILES = 20
_FORM = {
    "title": "ExampleUpload",
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "array", "items": BINARY, "minItems": 1}},
}
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": _FORM},
        "application/octet-stream": {"schema": BINARY},
    },
}


class SimilarQuery(Paged, SimilarSearch):
    like: list[str] = Field([], max_length=MOST_EXAMPLES)
    """A recording's id or an uploaded file's name, with an optional `#t=START,END`. Repeatable."""
    unlike: list[str] = Field([], max_length=MOST_EXAMPLES)
    """The same, for a sound that is not wanted."""


class UploadQuery(SimilarQuery):
    track: TrackChoice | None = None
    """The audio track of the files, counted from 0, or `all` for their mix."""


class Marks(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    label: str
    """It may be new."""
    present: list[tuple[float, float]] = Field([], fail_fast=True)
    """The start and end of each stretch that holds the sound."""
    absent: list[tuple[float, float]] = Field([], fail_fast=True)
    """Those of each that does not."""


@router.get("/similar")
async def list_similar(
    request: Request, query: Annotated[SimilarQuery, Query()], runtime: RuntimeDep, archive: Owned
) -> HitPage:
    """The stretches of this key's recordings that sound like stretches of them."""
    with runtime.admit(request):
        return await in_own_thread(lambda: _search(archive, query, query.like, {}))


@router.post(
    "/similar",
    responses=documented(400, 408, 413, 415, 507),
    openapi_extra={"requestBody": _BODY},
)
async def list_similar_to_files(
    request: Request, query: Annotated[UploadQuery, Query()], runtime: RuntimeDep, archive: Owned
) -> HitPage:
    """The same with files as examples. One that `like` and `unlike` do not name is liked whole."""
    most, stall_s = runtime.settings.max_upload_bytes, runtime.settings.upload_timeout_s
    with runtime.admit(request), ExitStack() as opened:
        files: list[BinaryIO] = []

        def sink(_: int) -> nullcontext[BinaryIO]:
            files.append(opened.enter_context(scratch_file()))
            return nullcontext(files[-1])

        upload = Upload("file", Limits(most, most, _MOST_FILES, stall_s), sink)
        await upload.receive(request, raw_allowed=True)
        named = [
            Excerpt(text, text) if text in upload.names else Excerpt.parse(text)
            for text in (*query.like, *query.unlike)
        ]
        like: list[str | Example] = [*query.like]
        analysed = {}
        for name, file in zip(upload.names, files, strict=True):
            own = [excerpt for excerpt in named if excerpt.name == name]
            if own and upload.names.count(name) > 1:
                raise own[0].refusal("names several files. Give each a name of its own.")
            for excerpt in own:
                analysed[excerpt.text] = await _analysed(request, runtime, excerpt, file, query)
            if not own:
                like.append(await _analysed(request, runtime, Excerpt(name, name), file, query))
        return await in_own_thread(lambda: _search(archive, query, like, analysed))


@router.post(
    "/recordings/{id}/marks",
    response_model=StoredAnalysis,
    responses={200: {"headers": ETAG}, **documented(400, 408, 413)},
)
@offloaded(lambda sizes, id, **_: sizes().large_recording(id), saves=True)
def mark_recording(id: RecordingId, body: Marks, archive: Owned) -> Response:
    """Say where one label is and is not. All else stays as it is, so this needs no `If-Match`."""
    analysis = archive.mark(id, body.label, present=body.present, absent=body.absent)
    return tagged(reply(analysis, Format.JSON), analysis)


async def _analysed(
    request: Request, runtime: Runtime, excerpt: Excerpt, file: BinaryIO, query: UploadQuery
) -> Example:
    file.seek(0)
    options = excerpt.options_for(runtime.bundle.manifest, query.track)
    task = FindingsJob(Job(excerpt.name, options, runtime.settings.max_duration_s), keep=True)
    with excerpt.blamed():
        findings = await runtime.run(request, task, file)
    return Example.found_in(excerpt, findings)


def _search(
    archive: Owned,
    query: SimilarQuery,
    like: Sequence[str | Example],
    analysed: Mapping[str, Example],
) -> HitPage:
    def example_of(given: str | Example) -> Example | Excerpt:
        """Never as a text, which could name a file of the server."""
        if isinstance(given, Example):
            return given
        if given in analysed:
            return analysed[given]
        excerpt = Excerpt.parse(given)
        whole_id(excerpt.name)
        return excerpt

    found = archive.similar(
        [*map(example_of, like)],
        unlike=[*map(example_of, query.unlike)],
        **{name: value for name, value in query if name not in ("like", "unlike")},
    )
    return HitPage(hits=list(found), unsearched=found.unsearched, next_cursor=found.next_cursor)
