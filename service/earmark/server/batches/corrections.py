"""An item's corrections, which have one home.

That is its recording, for as long as the archive has one with the item's sound. Otherwise it is the
item's own list of saves. A save goes into that list either way, so that the item still shows it
once its recording is gone or holds other sound.
"""

import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from earmark.archive.archive import Archive
from earmark.archive.schemas import RevisionKind, StoredAnalysis
from earmark.detection.plan import narrowed
from earmark.errors import EarmarkError, InvalidOptionError, NotFoundError
from earmark.results import Analysis, ModelResult, Segment
from earmark.server.batches.item_states import is_item, sound_of
from earmark.server.batches.schemas import ItemRevision, ItemRevisionPage
from earmark.server.batches.store import Store
from earmark.server.edited_results import with_segments, within
from earmark.store.database import now
from earmark.store.tables import ACCEPTED, batches, item_revisions, items

_UNSAVED_ETAG = "0" * 16
_Etags = Collection[str] | None


class StaleItemError(EarmarkError):
    code = "stale"

    def __init__(self) -> None:
        super().__init__(
            "The item has been corrected since you read it. Nothing was changed. Read it again, "
            "make your change to that, and send it with the new ETag."
        )


@dataclass(frozen=True)
class Version:
    analysis: Analysis  # the chosen model comes first
    etag: str
    corrected: bool


class ItemCorrections:
    """Of one finished item, whose analysis is `own`."""

    def __init__(self, store: Store, owner: str, batch_id: str, index: int, own: Analysis) -> None:
        self._store, self._batch_id, self._index, self.own = store, batch_id, index, own
        self._archive = Archive.of(store.engine, owner)
        self._saves = item_revisions.select().where(*is_item(batch_id, index, item_revisions))
        self._saves = self._saves.order_by(item_revisions.c.number.desc())

    def current(self) -> Version:
        home = self._home()
        with self._store.transaction() as connection:
            last = connection.execute(self._saves.limit(1)).first()
        etag = home.etag if home else last.id if last else _UNSAVED_ETAG
        result = self._result(last.model if last else None)
        if home and home.recording.corrected:
            hidden = _unknown_to(result, home) - set(last.totals if last else ())
            result = with_segments(result, [s for s in home.segments if s.label not in hidden])
        elif not home and last and last.kind != RevisionKind.REVERTED:
            result = with_segments(result, _segments_of(last))
        else:
            return Version(self.own, etag, corrected=False)
        others = [other for other in self.own.results if other.model != result.model]
        analysis = self.own.model_copy(update={"results": [result, *others]})
        return Version(analysis, etag, corrected=True)

    def save(
        self,
        model: str | None,
        segments: Sequence[Segment] | None,
        *,
        confirmed: bool,
        etags: _Etags,
        kind: RevisionKind = RevisionKind.CORRECTED,
    ) -> Version:
        """Without `model` it is the best one, and without `segments` they are that model's own."""
        own = self._result(model)
        result = own if segments is None else with_segments(own, within(self.own.audio, segments))
        is_own = own is self.own.results[0] and _times(result.segments) == _times(own.segments)
        kind = RevisionKind.CONFIRMED if confirmed else RevisionKind.REVERTED if is_own else kind
        if home := self._home():
            if etags is not None and home.etag not in etags:
                raise StaleItemError
            self._save_at(home, result, is_own=is_own, confirmed=confirmed)
        self._add(result, kind, None if home else etags)
        return self.current()

    def restore(self, revision: str, *, etags: _Etags) -> Version:
        if home := self._home():
            self._archive.restore(revision, home.id, etags=etags)
            return self.current()
        row = self._find(revision)
        confirmed, kind = row.kind == RevisionKind.CONFIRMED, RevisionKind.RESTORED
        return self.save(row.model, _segments_of(row), confirmed=confirmed, etags=etags, kind=kind)

    def revisions(self, *, limit: int, cursor: str | None) -> ItemRevisionPage:
        if home := self._home():
            page = self._archive.corrections(home.id, limit=limit, cursor=cursor)
            found = [ItemRevision(**dict(revision)) for revision in page]
            return ItemRevisionPage(revisions=found, next_cursor=page.next_cursor)
        query = self._saves.limit(limit + 1)
        if cursor:
            query = query.where(item_revisions.c.number < self._find(cursor).number)
        with self._store.transaction() as connection:
            rows = connection.execute(query).all()
        found = [
            ItemRevision(
                id=row.id,
                saved_at=datetime.fromtimestamp(round(row.saved_at), UTC),
                kind=row.kind,
                totals=row.totals,
                applied=not (cursor or place) and row.kind != RevisionKind.REVERTED,
                model=row.model,
            )
            for place, row in enumerate(rows[:limit])
        ]
        return ItemRevisionPage(revisions=found, next_cursor=found[-1].id if rows[limit:] else None)

    def _result(self, model: str | None) -> ModelResult:
        return narrowed(self.own, None, [model] if model else []).results[0]

    def _home(self) -> StoredAnalysis | None:
        query = sa.select(items.c.recording_id, items.c.sound)
        with self._store.transaction() as connection:
            row = connection.execute(query.where(*is_item(self._batch_id, self._index))).first()
        if row is None or row.recording_id is None:
            return None
        with suppress(NotFoundError):
            # Read first, so that a new analysis in between makes its ETag stale.
            stored = self._archive.get(row.recording_id)
            if sounds := [x for x in self.own.results[0].totals if x in stored.sounds]:
                stored = self._archive.get(stored.id, label=[*stored.results[0].totals, *sounds])
            if self._has_sound(stored, row.sound):
                return stored
        return None

    def _has_sound(self, stored: StoredAnalysis, sound: str | None) -> bool:
        if sound is not None:
            with self._store.transaction() as connection:
                return sound == sound_of(connection, stored.id)
        # Format 2 noted no sound. An upload never changes, and a file is known by its result.
        own = self._archive.get(stored.id, corrections=False)
        found = own.audio.duration, own.segments
        return not stored.recording.source or found == (self.own.audio.duration, self.own.segments)

    def _save_at(
        self, home: StoredAnalysis, result: ModelResult, *, is_own: bool, confirmed: bool
    ) -> None:
        untouched, given = _unknown_to(result, home), result.segments
        sounds = [label for label in result.totals if label in home.sounds]
        if is_own and not confirmed:  # the batch's rules need not be the recording's
            given, sounds = self._archive.get(home.id, corrections=False).segments, []
        segments = [s for s in given if s.label not in untouched]
        segments += [s for s in home.segments if s.label in untouched]
        self._archive.correct(
            home.id, segments, sounds=sounds, confirmed=confirmed, etags=[home.etag]
        )

    def _add(self, result: ModelResult, kind: RevisionKind, etags: _Etags) -> None:
        batch = batches.update().where(batches.c.id == self._batch_id, batches.c.stage == ACCEPTED)
        with self._store.transaction() as connection:
            # With the batch's row locked, neither another save nor the sweep can come between.
            if not connection.execute(batch.values(stage=ACCEPTED)).rowcount:
                raise NotFoundError("The batch has just been deleted. Nothing was saved in it.")
            last = connection.execute(self._saves.limit(1)).first()
            if etags is not None and (last.id if last else _UNSAVED_ETAG) not in etags:
                raise StaleItemError
            if kind is RevisionKind.REVERTED and last is None:
                return
            if last and (last.kind, last.model, _segments_of(last)) == (
                kind,
                result.model,
                result.segments,
            ):
                return
            connection.execute(batch.values(corrected=True))
            connection.execute(
                item_revisions.insert().values(
                    id=secrets.token_hex(8),
                    batch_id=self._batch_id,
                    position=self._index,
                    saved_at=now(connection),
                    kind=kind,
                    model=result.model,
                    totals=result.totals,
                    segments=[segment.model_dump() for segment in result.segments],
                )
            )

    def _find(self, revision: str) -> sa.Row[Any]:
        if revision.isalnum():
            with self._store.transaction() as connection:
                query = self._saves.where(item_revisions.c.id == revision)
                if row := connection.execute(query).first():
                    return row
        raise InvalidOptionError(
            f"This item has no revision {revision!r:.80}. Its list of corrections gives the ids."
        )


def _unknown_to(result: ModelResult, home: StoredAnalysis) -> set[str]:
    """The labels of the recording's model on which the item has nothing to say."""
    return set(home.thresholds) - set(result.totals)


def _segments_of(row: sa.Row[Any]) -> list[Segment]:
    return [Segment(**segment) for segment in row.segments]


def _times(segments: Sequence[Segment]) -> set[tuple[str, float, float]]:
    return {(s.label, s.start, s.end) for s in segments}
