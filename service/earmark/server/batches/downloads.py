"""Stored results as the files that clients ask for."""

import io
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from earmark.detection.plan import narrowed
from earmark.errors import EarmarkError
from earmark.exports import EXPORTS, Format
from earmark.exports.tables import csv_text
from earmark.exports.text import safe_stem
from earmark.exports.timecode import TimecodeOptions
from earmark.results import Analysis, ModelResult
from earmark.server.batches.schemas import Batch, Item, ItemState

_COLUMNS = ("index", "name", "state", "result", "error", "duration", "model")
_Row = dict[str, str | float]


@dataclass(frozen=True)
class Delivery:
    format: Format
    models: Sequence[str]
    timeline: TimecodeOptions

    def changed(
        self, format: Format | None, models: Sequence[str] | None, timeline: TimecodeOptions
    ) -> Self:
        """What is asked for now wins."""
        given = timeline.model_dump(include=set(TimecodeOptions.model_fields), exclude_none=True)
        return replace(
            self,
            format=format or self.format,
            models=models or self.models,
            timeline=self.timeline.model_copy(update=given),
        )

    def applied_to(self, analysis: Analysis, corrected: ModelResult | None = None) -> Analysis:
        if corrected:
            return self.timeline.applied_to(analysis.model_copy(update={"results": [corrected]}))
        return self.timeline.applied_to(narrowed(analysis, self.format, self.models))


class _Outlet(io.BytesIO):
    """Emptied as the ZIP is sent. Since it cannot tell its position, ZipFile never seeks."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


def zipped_results(
    batch: Batch,
    load: Callable[[int], Analysis | None],
    delivery: Delivery,
    corrected: Mapping[int, ModelResult],
) -> Iterator[bytes]:
    """One result in memory at a time. The index in each name keeps equal names apart."""
    done = [item.index for item in batch.items if item.state is ItemState.DONE]
    if done and (first := load(done[0])):
        # A wrong model name must fail before the reply begins.
        narrowed(first, delivery.format, delivery.models)

    def chunks() -> Iterator[bytes]:
        outlet, export, rows = _Outlet(), EXPORTS[delivery.format], []
        with zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED) as zipped:
            for item in batch.items:
                rows.append(row := _row_of(item))
                if item.state is not ItemState.DONE or not (analysis := load(item.index)):
                    continue
                name = f"{item.index:05}-{safe_stem(item.name)}{export.suffix}"
                try:
                    analysis = delivery.applied_to(analysis, corrected.get(item.index))
                    row |= _totals_of(analysis)
                    zipped.writestr(name, export.write(analysis))
                    row["result"] = name
                except EarmarkError as refusal:  # this format cannot hold this result
                    row["error"] = str(refusal)
                yield outlet.take()
            zipped.writestr("index.csv", _index(rows))
        yield outlet.take()

    return chunks()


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
