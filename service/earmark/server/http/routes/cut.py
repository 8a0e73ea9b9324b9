"""An upload or an archived recording in; new audio, video or a timeline out."""

import os
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from earmark.cutting.options import CutOptions
from earmark.exports.text import stem
from earmark.server.http.limits.bodies import Limits, Upload
from earmark.server.http.openapi import BINARY
from earmark.server.http.problems import documented
from earmark.server.http.replies import FileReply, attachment
from earmark.server.http.routes.recordings import Owned, RecordingId
from earmark.server.http.runtime import RuntimeDep, in_own_thread
from earmark.server.http.scratch import scratch_file
from earmark.settings import MEGABYTE
from earmark.sources.files import display_name

if TYPE_CHECKING:
    from earmark.cutting.tasks import Download

router = APIRouter(prefix="/v1", tags=["editing"])

_SEGMENTS_BYTES = 16 * MEGABYTE
_MOST_FILES = 10_000
# The new audio may be less compressed than the upload, and clips may overlap.
_GROWTH = 2

_FORM = {
    "title": "CutUpload",
    "type": "object",
    "required": ["file"],
    "properties": {"file": BINARY, "segments": BINARY},
}
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": _FORM},
        "application/octet-stream": {"schema": BINARY},
    },
}
# Client generators drop a reply whose only types are ones that they do not know.
_TYPES = ("audio/*", "video/*", "application/zip", "application/octet-stream")
_REPLY: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The new file, or a ZIP of several with their time map.",
        "content": {media_type: {"schema": BINARY} for media_type in _TYPES},
        "headers": {
            "Earmark-Warnings": {
                "description": "The codes of the warnings, if any, parted by commas.",
                "schema": {"type": "string"},
            }
        },
    }
}


class RecordingCutQuery(CutOptions):
    time_map: bool = False
    """Answer a joined file as a ZIP too, with its time map."""

    def options(self) -> CutOptions:
        return CutOptions.checked(**self.model_dump(include=set(CutOptions.model_fields)))

    @property
    def as_zip(self) -> bool:
        return self.writes_several or self.time_map


class CutQuery(RecordingCutQuery):
    name: str | None = Field(None, max_length=1000)
    """The file's name, for a raw body."""


@router.post(
    "/cut",
    response_class=Response,
    responses=_REPLY | documented(400, 401, 408, 413, 415, 422, 503, 507),
    openapi_extra={"requestBody": _BODY},
)
async def cut(
    request: Request, query: Annotated[CutQuery, Query()], runtime: RuntimeDep
) -> Response:
    """Keep or remove a label, write clips, or split into songs: as audio, video or a timeline.

    A label file in the field `segments` replaces detection. Its name's suffix gives its format.
    """
    # Imported here, so that a server that never cuts does not hold FFmpeg in memory.
    from earmark.cutting.cutter import Cutter
    from earmark.cutting.tasks import CutIntoFile

    options = query.options()
    settings = runtime.settings
    most = settings.max_upload_bytes
    with ExitStack() as until_sent, ExitStack() as until_cut:
        until_sent.enter_context(runtime.admit(request))
        output = until_sent.enter_context(scratch_file())
        source, labels = (until_cut.enter_context(scratch_file()) for _ in range(2))
        upload = Upload(
            "file",
            Limits(most, most, 1, settings.upload_timeout_s),
            lambda _: nullcontext(source),
            beside={"segments": (labels, _SEGMENTS_BYTES)},
        )
        await upload.receive(request, raw_allowed=True)
        name = display_name(query.name or upload.names[0])
        cutter = Cutter(
            name,
            stem(name),
            options,
            max_duration_s=settings.max_duration_s,
            max_bytes=_GROWTH * most,
            max_files=_MOST_FILES,
        )
        task = CutIntoFile(cutter, upload.names_beside.get("segments"), query.as_zip)
        download = await runtime.run(request, task, source, output, labels)
        return _reply(download, output, until_sent)


@router.post(
    "/recordings/{id}/cut",
    response_class=Response,
    responses=_REPLY | documented(401, 404, 409, 413, 415, 422, 503, 507),
)
async def cut_recording(
    id: RecordingId,
    query: Annotated[RecordingCutQuery, Query()],
    request: Request,
    runtime: RuntimeDep,
    archive: Owned,
) -> Response:
    """Cut an archived recording by its corrected segments, from where its file lies."""
    from earmark.archive.cuts import stored_cut
    from earmark.cutting.cutter import Cutter
    from earmark.cutting.tasks import CutIntoFile

    opening = stored_cut(archive, id, query.options())
    with ExitStack() as until_sent, ExitStack() as until_cut:
        until_sent.enter_context(runtime.admit(request))
        source = await in_own_thread(lambda: until_cut.enter_context(opening))
        output = until_sent.enter_context(scratch_file())
        name, size = source.recording.name, source.file.seek(0, os.SEEK_END)
        cutter = Cutter(
            name,
            stem(name),
            source.options,
            source.found,
            max_bytes=_GROWTH * max(size, runtime.settings.max_upload_bytes),
            max_files=_MOST_FILES,
            location=source.recording.source,
        )
        task = CutIntoFile(cutter, None, query.as_zip)
        download = await runtime.run(request, task, source.file, output)
        return _reply(download, output, until_sent)


def _reply(download: "Download", output: BinaryIO, until_sent: ExitStack) -> Response:
    headers = attachment(download.name)
    if download.warnings:
        headers["Earmark-Warnings"] = ", ".join(download.warnings)
    return FileReply(output, until_sent.pop_all(), media_type=download.media_type, headers=headers)
