"""Working on a result without its audio: other thresholds, corrected segments, label files."""

import math
from contextlib import nullcontext
from functools import partial
from pathlib import PurePath
from typing import Annotated, BinaryIO

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import Manifest
from earmark.detection.plan import plan_models
from earmark.detection.segments import find_segments, in_order, tidied
from earmark.errors import InvalidOptionError, TooLargeError
from earmark.exports import Format
from earmark.exports.text import encodable
from earmark.exports.timecode import TimecodeOptions
from earmark.options import MAX_SECONDS, Options, PerLabel
from earmark.results import Analysis, Segment
from earmark.server.edited_results import checked
from earmark.server.http.limits.bodies import MANY_SEGMENTS, JsonRoute, Limits, Upload
from earmark.server.http.offload import offloaded
from earmark.server.http.openapi import BINARY
from earmark.server.http.problems import documented
from earmark.server.http.replies import FORMATTED, reply
from earmark.server.http.runtime import RuntimeDep, in_own_thread
from earmark.server.http.scratch import scratch_file
from earmark.sources.files import display_name

router = APIRouter(
    prefix="/v1",
    tags=["editing"],
    route_class=JsonRoute,
    responses=documented(400, 401, 408, 413, 422, 503),
)


class LabelScores(BaseModel):
    """One label's scores, as `scores=true` gave them."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str
    label: str
    threshold: float = Field(ge=0, le=1)
    sustain: float | None = Field(None, ge=0, le=1)
    scores: list[Annotated[float, Field(ge=0, le=1)]] = Field(fail_fast=True)
    start: float = Field(0, ge=0, le=MAX_SECONDS)
    duration: float | None = Field(None, ge=0, le=MAX_SECONDS)
    min_duration: float | None = None
    min_gap: float | None = None
    pad: float | None = None
    max_segment: float | None = None

    def pieces(self) -> float:
        """About how many segments `max_segment` can make. Padding is split too."""
        if not self.max_segment or self.max_segment < 0:
            return 0
        scored = len(self.scores) * STEP_SECONDS
        seconds = scored if self.duration is None else min(self.duration, scored + (self.pad or 0))
        return seconds / self.max_segment


class SegmentList(BaseModel):
    segments: list[Segment]


class ExportOptions(TimecodeOptions):
    # As in the first release, which a program may rely on.
    model_config = ConfigDict(extra="ignore")

    format: Format = Format.JSON


class LabelFileQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    name: str | None = Field(None, max_length=1000)
    """The file's name, for a raw body. Its suffix gives the format."""
    recording: str = Field("upload", max_length=5000)
    """The recording's name. A file that names only others is refused."""
    end: float = Field(MAX_SECONDS, gt=0, le=MAX_SECONDS)
    """Where the recording ends, for a label without times."""


_LABEL_FORM = {
    "title": "LabelUpload",
    "type": "object",
    "required": ["file"],
    "properties": {"file": BINARY},
}
_LABEL_FILE = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": _LABEL_FORM},
        "application/octet-stream": {"schema": BINARY},
    },
}
# Some thousands of lines. Python reads them far more slowly than Pydantic reads JSON.
_LARGE_LABEL_FILE_BYTES = 100_000
# More than the most scores of a body can give without padding.
_MOST_PIECES = 1_000_000


async def _manifest(runtime: RuntimeDep) -> Manifest:
    return runtime.bundle.manifest


@router.post("/segments", response_model=SegmentList)
@offloaded(lambda sizes, body, **_: body.pieces() > MANY_SEGMENTS)
def cut_segments(body: LabelScores, manifest: Annotated[Manifest, Depends(_manifest)]) -> Response:
    """The segments that `POST /v1/detect` would give with this threshold and these rules."""
    numbers = body.model_dump(
        include={"threshold", "sustain", "min_duration", "min_gap", "pad", "max_segment"},
        exclude_none=True,
    )
    rules = {name: [PerLabel(None, number)] for name, number in numbers.items()}
    options = Options.checked(model=[body.model], label=[body.label], **rules)
    (plan,) = plan_models(manifest, options)
    if len(plan.rules) > 1:
        raise InvalidOptionError("Scores belong to one label. Name that one.")
    if body.pieces() > _MOST_PIECES:
        raise TooLargeError(
            f"pad and max_segment would make over {_MOST_PIECES:,} segments. "
            "Give the recording's true duration, less padding or a longer max_segment."
        )
    ((label, rule),) = plan.rules.items()
    segments = find_segments(
        np.array(body.scores, np.float32),
        label,
        rule,
        shape=plan.shapes[label],
        duration_s=len(body.scores) * STEP_SECONDS if body.duration is None else body.duration,
        start_s=body.start,
    )
    return _listed(segments)


@router.post("/export", responses=FORMATTED)
@offloaded()
def export(analysis: Analysis, query: Annotated[ExportOptions, Query()]) -> Response:
    """Write an analysis, perhaps corrected, in any format. Overlaps within a label are merged."""
    return reply(query.applied_to(checked(analysis)), query.format)


@router.post(
    "/labels",
    response_model=SegmentList,
    responses=documented(507),
    openapi_extra={"requestBody": _LABEL_FILE},
)
async def read_labels(
    request: Request, query: Annotated[LabelFileQuery, Query()], runtime: RuntimeDep
) -> Response:
    """The segments in a label file: one that Earmark exported, or one from another tool."""
    # Imported here, so that a server that reads no labels does not hold their libraries.
    from earmark.labels.files import MAX_UPLOAD_BYTES

    limits = Limits(MAX_UPLOAD_BYTES, MAX_UPLOAD_BYTES, 1, runtime.settings.upload_timeout_s)
    with runtime.admit(request), scratch_file() as file:
        upload = Upload("file", limits, lambda _: nullcontext(file))
        await upload.receive(request, raw_allowed=True)
        read = partial(_labels_in, name=display_name(query.name or upload.names[0]), query=query)
        if file.tell() > _LARGE_LABEL_FILE_BYTES:
            return await runtime.call(request, read, file)
        return await in_own_thread(lambda: read(file))


def _labels_in(file: BinaryIO, *, name: str, query: LabelFileQuery) -> Response:
    from earmark.labels.files import spans_in

    segments = [
        Segment(
            label=encodable(s.label),
            start=s.start,
            end=query.end if s.end == math.inf else s.end,
            confidence=1,
        )
        for s in spans_in(file, name, PurePath(query.recording))
    ]
    return _listed(in_order(tidied(segments)))


def _listed(segments: list[Segment]) -> Response:
    return Response(SegmentList(segments=segments).model_dump_json(), media_type="application/json")
