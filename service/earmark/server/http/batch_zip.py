"""A batch's results as a ZIP that is sent while it is made."""

import io
import zipfile
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import anyio.to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect

from earmark.errors import EarmarkError
from earmark.exports import EXPORTS
from earmark.exports.tables import csv_text
from earmark.exports.text import safe_stem
from earmark.results import Analysis, ModelResult
from earmark.server.batches.downloads import Delivery
from earmark.server.batches.schemas import Batch, Item, ItemState
from earmark.server.http.limits.bodies import LARGE_BYTES
from earmark.server.http.offload import in_child

if TYPE_CHECKING:
    from earmark.server.batches.repository import BatchRepository

_COLUMNS = ("index", "name", "state", "result", "error", "duration", "model")
_Row = dict[str, str | float]


@dataclass(frozen=True)
class Contents:
    batch: Batch
    delivery: Delivery
    as_corrected: bool  # with the corrections that are stored
    replacements: Mapping[int, str]  # a `ModelResult` as JSON, by the item's index


class _Outlet(io.BytesIO):
    """Emptied as the ZIP is sent. Since it cannot tell its position, ZipFile never seeks."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


async def zipped_results(
    request: Request, repository: "BatchRepository", contents: Contents, large: Collection[int]
) -> AsyncIterator[bytes]:
    """One result in memory at a time. The index in each name keeps equal names apart."""
    outlet, suffix, rows = _Outlet(), EXPORTS[contents.delivery.format].suffix, list[_Row]()

    def add(item: Item, row: _Row, content: bytes | None) -> None:
        rows.append(_row_of(item) | row)
        if content is not None:
            name = rows[-1]["result"] = f"{item.index:05}-{safe_stem(item.name)}{suffix}"
            zipped.writestr(name, content)

    def write_and_add(item: Item, write: partial[tuple[_Row, bytes | None]]) -> None:
        add(item, *write())

    def finish() -> None:
        zipped.writestr("index.csv", _index(rows))
        zipped.close()

    with suppress(ClientDisconnect), zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED) as zipped:
        for item in contents.batch.items:
            if item.state is not ItemState.DONE:
                add(item, {}, None)
                continue
            replacement = contents.replacements.get(item.index, "")
            write = partial(
                _written,
                repository=repository,
                batch_id=contents.batch.id,
                index=item.index,
                as_corrected=item.corrected and contents.as_corrected,
                delivery=contents.delivery,
                replacement=replacement,
            )
            if item.index in large or len(replacement) > LARGE_BYTES:
                await anyio.to_thread.run_sync(add, item, *await in_child(request, write))
            else:
                await anyio.to_thread.run_sync(write_and_add, item, write)
            yield outlet.take()
        await anyio.to_thread.run_sync(finish)
        yield outlet.take()


def _written(
    repository: "BatchRepository",
    batch_id: str,
    index: int,
    as_corrected: bool,
    delivery: Delivery,
    replacement: str,
) -> tuple[_Row, bytes | None]:
    """The item's cells of the index, and its file."""
    if not (analysis := repository.item(batch_id, index)[1]):
        return {}, None
    if as_corrected:
        analysis = repository.corrections(batch_id, index, analysis).current().analysis
    row: _Row = {}
    try:
        result = ModelResult.model_validate_json(replacement) if replacement else None
        analysis = delivery.applied_to(analysis, result)
        row = _totals_of(analysis)
        return row, EXPORTS[delivery.format].write(analysis).encode()
    except EarmarkError as refusal:  # this format cannot hold this result
        return row | {"error": str(refusal)}, None


def _row_of(item: Item) -> _Row:
    error = item.error or item.waiting
    detail = error.detail if error else ""
    return {"index": item.index, "name": item.name, "state": item.state, "error": detail}


def _totals_of(analysis: Analysis) -> _Row:
    best = analysis.results[0]
    seconds = {f"{label}_seconds": total for label, total in best.totals.items()}
    return {"duration": analysis.audio.duration, "model": best.model, **seconds}


def _index(rows: Sequence[_Row]) -> str:
    columns = list(dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)]))
    return csv_text([columns, *([row.get(column, "") for column in columns] for row in rows)])
