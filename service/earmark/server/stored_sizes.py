"""Whether what a request will read from the store is large, told without reading it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from earmark.clock import STEP_SECONDS
from earmark.detection.findings import scores_name
from earmark.options import MAX_SECONDS, Options
from earmark.settings import MEGABYTE
from earmark.store.database import transaction
from earmark.store.tables import (
    analyses,
    arrays,
    contents,
    item_revisions,
    items,
    pieces,
    recordings,
    results,
    revisions,
)

# Both are about a megabyte of JSON, which is 15,000 segments.
_PACKED_BYTES, _TEXT_BYTES = 150_000, MEGABYTE
# Six hours of the four usual labels.
_SCORES, _USUAL_LABELS = 900_000, 4
_PIECES = 15_000
_RULES = ("threshold", "sustain", "min_duration", "min_gap", "pad", "max_segment")


def _bytes(column: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    return sa.func.coalesce(sa.func.length(column), 0)


# Built once, since that takes longer than running them.
_ID, _OWNER = sa.bindparam("id", type_=sa.Text), sa.bindparam("owner", type_=sa.Text)
_DOCUMENT = _bytes(analyses.c.document)
_CORRECTED_DOCUMENT = _DOCUMENT + _bytes(contents.c.corrections)
_WITH_DOCUMENTS = recordings.join(contents).join(analyses)
_RECORDING = (
    sa.select(_CORRECTED_DOCUMENT.label("size"), recordings.c.duration_ms)
    .select_from(_WITH_DOCUMENTS)
    .where(recordings.c.id == _ID)
)
_REVISION = (
    sa.select(_DOCUMENT + _bytes(revisions.c.document))
    .select_from(revisions.outerjoin(analyses))
    .where(revisions.c.id == _ID)
)
_SET_ASIDE = sa.select(sa.func.sum(_bytes(revisions.c.document))).where(
    revisions.c.owner == _OWNER,
    sa.exists().where(pieces.c.revision == revisions.c.number, pieces.c.offset.is_(None)),
)

_SAVE = sa.select(_bytes(sa.cast(item_revisions.c.segments, sa.Text))).where(
    item_revisions.c.batch_id == items.c.batch_id, item_revisions.c.position == items.c.position
)
_LAST_SAVE = _SAVE.order_by(item_revisions.c.number.desc()).limit(1).scalar_subquery()
_ITEM_SCORES = (
    sa.select(sa.func.sum((arrays.c.end - arrays.c.start) / arrays.c.hop * arrays.c.width))
    .where(arrays.c.analysis == results.c.analysis, arrays.c.name.startswith(scores_name("")))
    .scalar_subquery()
)
_ITEM_DOCUMENT = sa.select(_DOCUMENT).where(analyses.c.number == results.c.analysis)
_AT_RECORDING = sa.select(_CORRECTED_DOCUMENT).select_from(_WITH_DOCUMENTS)
_AT_RECORDING = _AT_RECORDING.where(recordings.c.id == items.c.recording_id)
_LARGE_ITEMS = sa.select(items.c.position).where(
    items.c.batch_id == _ID,
    results.c.batch_id == items.c.batch_id,
    results.c.position == items.c.position,
    sa.or_(
        _ITEM_DOCUMENT.scalar_subquery() > _PACKED_BYTES,
        _AT_RECORDING.scalar_subquery() > _PACKED_BYTES,
        _LAST_SAVE > _TEXT_BYTES,
        _ITEM_SCORES > _SCORES,
    ),
)
_LARGE_ITEM = _LARGE_ITEMS.where(items.c.position == sa.bindparam("index"))
_LARGEST_SAVE = sa.select(sa.func.max(_SAVE.selected_columns[0])).where(
    item_revisions.c.batch_id == _ID, item_revisions.c.position == sa.bindparam("index")
)


@dataclass(frozen=True)
class StoredSizes:
    """What does not exist is not large."""

    engine: sa.Engine
    owner: str

    def large_recording(self, id: str, options: Options | None = None) -> bool:
        if not (rows := self._rows(_RECORDING, id)):
            return False
        ((size, duration_ms),), seconds = rows, 0.0
        if options and any(getattr(options, name) for name in _RULES):
            seconds = duration_ms / 1000  # other rules go over all the scores
            if any(seconds / own.value > _PIECES for own in options.max_segment):
                return True
        elif options and options.scores:
            seconds = min(duration_ms / 1000, (options.end or MAX_SECONDS) - options.start)
        return bool(size > _PACKED_BYTES or seconds / STEP_SECONDS * _USUAL_LABELS > _SCORES)

    def large_revision(self, id: str) -> bool:
        return self._exceeds(_PACKED_BYTES, _REVISION, id)

    def much_set_aside(self) -> bool:
        with transaction(self.engine) as connection:
            return (connection.scalar(_SET_ASIDE, {"owner": self.owner}) or 0) > _PACKED_BYTES

    def large_items(self, batch_id: str) -> Collection[int]:
        return {index for (index,) in self._rows(_LARGE_ITEMS, batch_id)}

    def large_item(self, batch_id: str, index: int) -> bool:
        return bool(self._rows(_LARGE_ITEM, batch_id, index=index))

    def large_history(self, batch_id: str, index: int) -> bool:
        """The item, or any of its earlier saves."""
        return self.large_item(batch_id, index) or self._exceeds(
            _TEXT_BYTES, _LARGEST_SAVE, batch_id, index=index
        )

    def _exceeds(self, most: int, query: sa.Executable, id: str, **values: object) -> bool:
        return any((size or 0) > most for (size,) in self._rows(query, id, **values))

    def _rows(self, query: sa.Executable, id: str, **values: object) -> Sequence[Any]:
        if not id.isalnum():  # PostgreSQL cannot even compare text that holds a NUL
            return []
        with transaction(self.engine) as connection:
            return connection.execute(query, {"id": id, **values}).all()
