"""A batch's results: one item, its corrections, or all of them as a ZIP."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import anyio.to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from earmark.detection.plan import narrowed
from earmark.errors import InvalidOptionError
from earmark.exports import Format
from earmark.exports.text import safe_stem
from earmark.exports.timecode import TimecodeOptions
from earmark.results import Analysis, Segment
from earmark.server.batches.downloads import Delivery
from earmark.server.batches.schemas import LARGEST_INDEX, Corrections, ItemRevisionPage, ItemState
from earmark.server.edited_results import with_segments
from earmark.server.http.batch_zip import Contents, zipped_results
from earmark.server.http.limits.bodies import JsonRoute
from earmark.server.http.offload import offload, offloaded, stored_sizes
from earmark.server.http.openapi import BINARY
from earmark.server.http.problems import RequestError, documented
from earmark.server.http.replies import FORMATTED, attachment, reply
from earmark.server.http.routes.batches import RepositoryDep
from earmark.server.http.routes.corrections import CorrectedSegment, Restoration
from earmark.server.http.routes.recordings import ETAG, IfMatch, Paged, etags_of

if TYPE_CHECKING:
    from earmark.server.batches.corrections import ItemCorrections, Version

router = APIRouter(
    prefix="/v1/batches",
    tags=["batches"],
    route_class=JsonRoute,
    responses=documented(401, 404, 422, 503),
)

# Client generators drop a reply whose only type is one that they do not know.
_ZIP_TYPES = ("application/zip", "application/octet-stream")
_ZIP = {"description": "A ZIP archive.", "content": {t: {"schema": BINARY} for t in _ZIP_TYPES}}
_UNFINISHED = documented(409, 413, 415)
_SAVED: dict[int | str, dict[str, Any]] = {
    200: {"headers": ETAG},
    **_UNFINISHED,
    **documented(400, 408, 412, 428),
}


class ResultOptions(TimecodeOptions):
    # As in the first release, which a program may rely on.
    model_config = ConfigDict(extra="ignore")

    format: Format | None = None
    """Default: the batch's own."""
    model: list[str] | None = None
    """Only these of the batch's models."""
    corrections: bool = True
    """False gives the models' own segments, with the best model first."""


class ItemSegments(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    model: str | None = None
    """The model that the item is to show. Default: the best of the batch's."""
    segments: list[CorrectedSegment] | None = Field(None, fail_fast=True)
    """All of them, in place of that model's own. A label may be new."""
    confirmed: bool = False
    """The list is right as it is, so it counts as corrected even where it is the model's own."""


Chosen = Annotated[ResultOptions, Query()]
Index = Annotated[int, Path(ge=0, le=LARGEST_INDEX)]


@router.get(
    "/{id}/items/{index}", responses={200: FORMATTED[200] | {"headers": ETAG}} | _UNFINISHED
)
@offloaded(lambda sizes, id, index, **_: sizes().large_item(id, index))
def get_item(id: str, index: Index, repository: RepositoryDep, query: Chosen) -> Response:
    """What `POST /v1/detect` gives for this item's file, with its corrections, or its error."""
    corrections, delivery = _corrections(repository, id, index), _delivery(repository, id, query)
    version = corrections.current()
    analysis = version.analysis if query.corrections else corrections.own
    return _tagged(reply(delivery.applied_to(analysis), delivery.format), version)


@router.put("/{id}/items/{index}/segments", response_model=Analysis, responses=_SAVED)
@offloaded(lambda sizes, id, index, **_: sizes().large_item(id, index), saves=True)
def correct_item(
    id: str, index: Index, body: ItemSegments, repository: RepositoryDep, if_match: IfMatch = None
) -> Response:
    """Save the item's model and segments as a revision. An empty object undoes all corrections."""
    corrections = _corrections(repository, id, index)
    given = None if body.segments is None else [Segment(**dict(s)) for s in body.segments]
    etags = _required(if_match)
    return _saved(corrections.save(body.model, given, confirmed=body.confirmed, etags=etags))


@router.get("/{id}/items/{index}/corrections", responses=_UNFINISHED)
@offloaded(lambda sizes, id, index, **_: sizes().large_history(id, index))
def list_item_corrections(
    id: str, index: Index, query: Annotated[Paged, Query()], repository: RepositoryDep
) -> ItemRevisionPage:
    """The item's revisions, or those of its recording while that has the item's sound."""
    return _corrections(repository, id, index).revisions(limit=query.limit, cursor=query.cursor)


@router.post("/{id}/items/{index}/restore", response_model=Analysis, responses=_SAVED)
@offloaded(
    lambda sizes, id, index, body, **_: (
        sizes().large_history(id, index) or sizes().large_revision(body.revision)
    ),
    saves=True,
)
def restore_item_revision(
    id: str, index: Index, body: Restoration, repository: RepositoryDep, if_match: IfMatch = None
) -> Response:
    """Save one of those revisions anew."""
    corrections = _corrections(repository, id, index)
    return _saved(corrections.restore(body.revision, etags=_required(if_match)))


@router.get("/{id}/results", response_class=StreamingResponse, responses={200: _ZIP})
async def download_results(
    id: str, request: Request, repository: RepositoryDep, query: Chosen
) -> StreamingResponse:
    """A ZIP with one file per finished item, and `index.csv` with every item's state and totals."""
    return await _zip_reply(request, repository, id, query, Corrections(corrections=[]))


@router.post(
    "/{id}/results",
    response_class=StreamingResponse,
    responses={200: _ZIP, **documented(400, 408, 409, 413, 415)},
)
async def download_corrected_results(
    id: str, body: Corrections, request: Request, repository: RepositoryDep, query: Chosen
) -> StreamingResponse:
    """The same ZIP, with other segments for the items that are listed. These are not stored."""
    return await _zip_reply(request, repository, id, query, body)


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


def _corrections(repository: RepositoryDep, batch_id: str, index: int) -> "ItemCorrections":
    return repository.corrections(batch_id, index, _analysis(repository, batch_id, index))


def _required(if_match: str | None) -> list[str] | None:
    if not if_match:
        raise RequestError(
            "precondition_required",
            "Send the ETag that came with the item as If-Match, so that you cannot overwrite what "
            "someone else has corrected.",
        )
    return etags_of(if_match)


def _tagged(response: Response, version: "Version") -> Response:
    response.headers.update({"ETag": f'"{version.etag}"', "Cache-Control": "no-store"})
    return response


def _saved(version: "Version") -> Response:
    """Only the chosen model, and without the long lists that no save changes."""
    result = version.analysis.results[0].model_copy(update={"scores": None})
    analysis = version.analysis.model_copy(update={"results": [result], "peaks": None})
    return _tagged(reply(analysis, Format.JSON), version)


def _delivery(repository: RepositoryDep, batch_id: str, query: ResultOptions) -> Delivery:
    return repository.delivery(batch_id).changed(query.format, query.model, query)


async def _zip_reply(
    request: Request,
    repository: RepositoryDep,
    batch_id: str,
    query: ResultOptions,
    body: Corrections,
) -> StreamingResponse:
    large = await anyio.to_thread.run_sync(lambda: stored_sizes(request).large_items(batch_id))
    work = partial(_zip_contents, repository=repository, batch_id=batch_id, query=query, body=body)
    contents = await offload(request, work, lambda *_, **__: bool(large))
    name = (contents.batch.name or f"earmark-{batch_id}").replace("/", "-").replace("\\", "-")
    headers = attachment(safe_stem(f"{name}.zip") + ".zip")
    chunks = zipped_results(request, repository, contents, large)
    return StreamingResponse(chunks, headers=headers, media_type="application/zip")


def _zip_contents(
    repository: RepositoryDep, batch_id: str, query: ResultOptions, body: Corrections
) -> Contents:
    """All that can be refused is refused here, before the reply begins."""
    replacements = {}
    for correction in body.corrections:
        if correction.index in replacements:
            raise InvalidOptionError(f"Item {correction.index} is corrected twice. List it once.")
        analysis = _analysis(repository, batch_id, correction.index)
        (result,) = narrowed(analysis, None, [correction.model]).results
        result = with_segments(result, correction.segments)
        replacements[correction.index] = result.model_dump_json()
    batch, delivery = repository.batch(batch_id), _delivery(repository, batch_id, query)
    done = [item.index for item in batch.items if item.state is ItemState.DONE]
    if done and (first := repository.item(batch_id, done[0])[1]):
        narrowed(first, delivery.format, delivery.models)
    return Contents(batch, delivery, query.corrections, replacements)
