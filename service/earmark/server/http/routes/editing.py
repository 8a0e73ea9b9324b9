"""Working on a result without its audio: other thresholds, and corrected segments."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.clock import STEP_SECONDS
from earmark.detection.plan import plan_models
from earmark.detection.segments import find_segments
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.options import MAX_SECONDS, Options, PerLabel
from earmark.results import Analysis, Segment
from earmark.server.edited_results import checked
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.problems import documented
from earmark.server.http.replies import FORMATTED, reply
from earmark.server.http.runtime import RuntimeDep, in_own_thread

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
    scores: list[Annotated[float, Field(ge=0, le=1)]] = Field(fail_fast=True)
    start: float = Field(0, ge=0, le=MAX_SECONDS)
    duration: float | None = Field(None, ge=0, le=MAX_SECONDS)
    min_duration: float | None = None
    min_gap: float | None = None
    pad: float | None = None
    max_segment: float | None = None


class SegmentList(BaseModel):
    segments: list[Segment]


class ExportOptions(TimecodeOptions):
    # As in the first release, which a program may rely on.
    model_config = ConfigDict(extra="ignore")

    format: Format = Format.JSON


@router.post("/segments", response_model=SegmentList)
async def cut_segments(body: LabelScores, runtime: RuntimeDep) -> Response:
    """The segments that `POST /v1/detect` would give with this threshold and these rules."""
    numbers = body.model_dump(
        include={"threshold", "min_duration", "min_gap", "pad", "max_segment"}, exclude_none=True
    )
    rules = {name: [PerLabel(None, number)] for name, number in numbers.items()}
    options = Options.checked(model=[body.model], label=[body.label], **rules)
    (plan,) = plan_models(runtime.bundle.manifest, options)
    ((label, rule),) = plan.rules.items()

    def found() -> str:
        segments = find_segments(
            np.array(body.scores, np.float32),
            label,
            rule,
            shape=plan.shapes[label],
            duration_s=len(body.scores) * STEP_SECONDS if body.duration is None else body.duration,
            start_s=body.start,
        )
        return SegmentList(segments=segments).model_dump_json()

    return Response(await in_own_thread(found), media_type="application/json")


@router.post("/export", responses=FORMATTED)
async def export(analysis: Analysis, query: Annotated[ExportOptions, Query()]) -> Response:
    """Write an analysis, perhaps corrected, in any format. Overlaps within a label are merged."""
    return await in_own_thread(lambda: reply(query.applied_to(checked(analysis)), query.format))
