"""One file in, its segments out."""

import io
from contextlib import nullcontext
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.captions.merge import MAX_BYTES
from earmark.captions.options import CaptionOptions, refuse_without_captions
from earmark.detection import catalogue
from earmark.detection.plan import options_for
from earmark.detection.segments import Rule
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options
from earmark.processes.messages import Job
from earmark.server.http.limits.bodies import Limits, Upload
from earmark.server.http.openapi import UPLOAD_BODY
from earmark.server.http.positions import Position
from earmark.server.http.problems import RequestError, documented
from earmark.server.http.replies import FORMATTED, written_reply
from earmark.server.http.runtime import RuntimeDep
from earmark.server.http.scratch import scratch_file
from earmark.server.tasks import CaptionFile, Output
from earmark.sources.files import display_name

router = APIRouter(prefix="/v1", tags=["detection"])


class FormatOptions(Options, TimecodeOptions):
    format: Format = Format.JSON
    """Without `model`, JSON holds every model and the other formats hold the best."""

    def analysis_options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in Options.model_fields})

    def timeline(self) -> TimecodeOptions:
        return TimecodeOptions(frame_rate=self.frame_rate, timecode=self.timecode)


class DetectOptions(FormatOptions, CaptionOptions):
    name: str | None = Field(None, max_length=1000)
    """The name to report, for a raw body."""


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    family: str
    labels: list[str]
    rules: dict[str, Rule]
    """Each label's default threshold, sustain, smoothing, shortest segment and shortest gap."""
    sound_rules: dict[str, Rule] = {}
    """The same for its named sounds, which come only if `label` names them."""


class ModelList(BaseModel):
    models: list[Model]


class LabelList(BaseModel):
    labels: list[catalogue.Label]


@router.post(
    "/detect",
    responses=FORMATTED | documented(400, 401, 408, 413, 415, 422, 503, 507),
    openapi_extra={"requestBody": UPLOAD_BODY},
)
async def detect(
    request: Request, query: Annotated[DetectOptions, Query()], runtime: RuntimeDep
) -> Response:
    """Find the segments of one audio or video file, sent as the field `file` or as the raw body.

    With SRT or WebVTT subtitles in the field `captions`, and the format `srt` or `vtt`, the reply
    is those subtitles with cues such as `[music]` added.
    """
    settings = runtime.settings
    options = options_for(runtime.bundle.manifest, query.analysis_options(), query.format)
    limits = Limits(
        settings.max_upload_bytes, settings.max_upload_bytes, 1, settings.upload_timeout_s
    )
    with runtime.admit(request), scratch_file() as file, io.BytesIO() as subtitles:
        beside = {"captions": (subtitles, MAX_BYTES)}
        upload = Upload("file", limits, lambda _: nullcontext(file), beside=beside)
        await upload.receive(request, raw_allowed=True)
        captions = None
        if name := upload.names_beside.get("captions"):
            captions = CaptionFile(name, subtitles.getvalue(), query.caption_text)
        else:
            refuse_without_captions(query.caption_text)
        file.flush()
        job = Job(display_name(query.name or upload.names[0]), options, settings.max_duration_s)
        output = Output(query.format, query.timeline(), captions)
        content = await runtime.analyse(request, file, job, output)
        return written_reply(content, job.name, query.format)


@router.get("/progress/{request_id}", responses=documented(401, 404, 422))
async def get_progress(request_id: str, request: Request, runtime: RuntimeDep) -> Position:
    """How far the analysis or cut has come that you sent with this `X-Request-ID`."""
    if position := runtime.positions.get(request.state.owner, request_id):
        return position
    raise RequestError(
        "not_found",
        "This server process is not at work on a request of yours with that X-Request-ID. "
        "Ask after its upload has ended, and before its reply has come.",
    )


@router.get("/labels", responses=documented(401))
async def list_labels(runtime: RuntimeDep) -> LabelList:
    """What `label` takes with the bundle in use: the usual labels, named sounds and silence."""
    return LabelList(labels=catalogue.list_labels(runtime.bundle.manifest))


@router.get("/models", responses=documented(401))
async def list_models(runtime: RuntimeDep) -> ModelList:
    """The models of the bundle in use, best first."""
    entries = runtime.bundle.manifest.models
    return ModelList(
        models=[Model.model_validate(entry, from_attributes=True) for entry in entries]
    )
