"""A batch's results: one item, or all of them as a ZIP."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict

from earmark.detection.plan import narrowed
from earmark.errors import InvalidOptionError
from earmark.exports import Format
from earmark.exports.text import safe_stem
from earmark.exports.timecode import TimecodeOptions
from earmark.results import Analysis, ModelResult
from earmark.server.batches.downloads import Delivery, zipped_results
from earmark.server.batches.schemas import LARGEST_INDEX, Corrections, ItemState
from earmark.server.edited_results import with_segments
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.openapi import BINARY
from earmark.server.http.problems import RequestError, documented
from earmark.server.http.replies import FORMATTED, attachment, reply
from earmark.server.http.routes.batches import RepositoryDep

router = APIRouter(
    prefix="/v1/batches",
    tags=["batches"],
    route_class=JsonRoute,
    responses=documented(401, 404, 422, 503),
)

# Client generators drop a reply whose only type is one that they do not know.
_ZIP_TYPES = ("application/zip", "application/octet-stream")
_ZIP = {"description": "A ZIP archive.", "content": {t: {"schema": BINARY} for t in _ZIP_TYPES}}


class ResultOptions(TimecodeOptions):
    # As in the first release, which a program may rely on.
    model_config = ConfigDict(extra="ignore")

    format: Format | None = None
    """Default: the batch's own."""
    model: list[str] | None = None
    """Only these of the batch's models."""


Chosen = Annotated[ResultOptions, Query()]


@router.get("/{id}/items/{index}", responses=FORMATTED | documented(409, 413, 415))
def get_item(
    id: str,
    index: Annotated[int, Path(ge=0, le=LARGEST_INDEX)],
    repository: RepositoryDep,
    query: Chosen,
) -> Response:
    """What `POST /v1/detect` gives for this item's file: its analysis, or its error."""
    analysis, delivery = _analysis(repository, id, index), _delivery(repository, id, query)
    return reply(delivery.applied_to(analysis), delivery.format)


@router.get("/{id}/results", response_class=StreamingResponse, responses={200: _ZIP})
def download_results(id: str, repository: RepositoryDep, query: Chosen) -> StreamingResponse:
    """A ZIP with one file per finished item, and `index.csv` with every item's state and totals."""
    return _zip_reply(repository, id, query, {})


@router.post(
    "/{id}/results",
    response_class=StreamingResponse,
    responses={200: _ZIP, **documented(400, 408, 409, 413, 415)},
)
def download_corrected_results(
    id: str, body: Corrections, repository: RepositoryDep, query: Chosen
) -> StreamingResponse:
    """The same ZIP, with other segments for the items that are listed. Nothing is stored."""
    corrected = {}
    for correction in body.corrections:
        if correction.index in corrected:
            raise InvalidOptionError(f"Item {correction.index} is corrected twice. List it once.")
        analysis = _analysis(repository, id, correction.index)
        (result,) = narrowed(analysis, None, [correction.model]).results
        corrected[correction.index] = with_segments(result, correction.segments)
    return _zip_reply(repository, id, query, corrected)


def _analysis(repository: RepositoryDep, batch_id: str, index: int) -> Analysis:
    item, analysis = repository.item(batch_id, index)
    if item.error:
        raise RequestError(item.error.code, item.error.detail)
    if item.state is ItemState.CANCELLED:
        raise RequestError("cancelled", f"Item {index} was cancelled. Submit its file again.")
    if analysis is None:
        cause = f" It waits for a fault to end: {item.waiting.detail}" if item.waiting else ""
        detail = f"Item {index} is {item.state}. Ask again when it is done.{cause}"
        raise RequestError("not_ready", detail)
    return analysis


def _delivery(repository: RepositoryDep, batch_id: str, query: ResultOptions) -> Delivery:
    return repository.delivery(batch_id).changed(query.format, query.model, query)


def _zip_reply(
    repository: RepositoryDep,
    batch_id: str,
    query: ResultOptions,
    corrected: Mapping[int, ModelResult],
) -> StreamingResponse:
    batch, delivery = repository.batch(batch_id), _delivery(repository, batch_id, query)
    chunks = zipped_results(
        batch, lambda index: repository.item(batch_id, index)[1], delivery, corrected
    )
    whole_name = (batch.name or f"earmark-{batch_id}").replace("/", "-").replace("\\", "-")
    headers = attachment(safe_stem(f"{whole_name}.zip") + ".zip")
    return StreamingResponse(chunks, headers=headers, media_type="application/zip")
