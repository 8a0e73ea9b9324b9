"""The history of corrections. Every save adds a revision, and only forgetting removes one."""

import json
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from earmark.archive import changes
from earmark.archive.corrections import pieces
from earmark.archive.corrections.alignment import ARRAYS
from earmark.archive.corrections.document import Corrections, clipped, corrected, extent_of, joined
from earmark.archive.query.cursors import Number, read_cursor, write_cursor
from earmark.archive.schemas import Page, Revision, RevisionKind
from earmark.archive.tenant import Tenant
from earmark.detection.segments import totals_of
from earmark.errors import InvalidOptionError, NotFoundError
from earmark.intervals import union
from earmark.results import Analysis, AudioInfo, ModelResult, ModelTiming, Timing
from earmark.sources.files import display_name
from earmark.store import tables
from earmark.store.analyses import read_arrays, read_document, release
from earmark.store.encoding import Document, pack_json
from earmark.store.tables import ancestors, contents, revisions

_ID = re.compile("[0-9a-f]{12}")
_CURSOR = TypeAdapter(tuple[Number])
# Loose corrections look among the analyses since their save, and this many before it.
_LOOK_BACK = 1000
_Row = sa.Row[*tuple[Any, ...]]


def save(
    connection: sa.Connection,
    row: changes.Row,
    document: Document,
    corrections: Corrections | None,
    kind: RevisionKind,
) -> None:
    """The new revision replaces what lies on the recording. What is set aside goes on waiting."""
    values = {
        "id": secrets.token_hex(6),
        "owner": row.owner,
        "recording_id": row.id,
        "name": row.name,
        "part": row.part,
        "subject": row.subject,
        "analysis": row.analysis,
        "saved_at": time.time(),
        "kind": kind,
        "totals": json.dumps(corrected(document, corrections).totals),
        "document": pack_json(corrections or Corrections()),
    }
    number = connection.execute(
        revisions.insert().returning(revisions.c.number), values
    ).scalar_one()
    own = [piece for piece in pieces.at_home(connection, row.id) if piece.offset is None]
    if corrections:
        latest = connection.scalar(sa.select(sa.func.max(contents.c.analysis))) or 0
        extent = extent_of(document.analysis.audio)
        own.append(pieces.Piece(number, row.id, *extent, compared=latest - _LOOK_BACK))
    pieces.write(connection, row.id, own)
    changes.refresh(connection, row.id)


def find(tenant: Tenant, connection: sa.Connection, revision_id: str) -> _Row:
    query = revisions.select().where(
        revisions.c.id == revision_id, revisions.c.owner == tenant.owner
    )
    if _ID.fullmatch(revision_id) and (row := connection.execute(query).first()):
        return row
    raise NotFoundError(
        f"There is no revision {revision_id!r:.80}. The list of corrections gives the ids."
    )


def holder_of(connection: sa.Connection, revision: _Row) -> str:
    """The id of the recording to which a revision belongs today."""
    heirs = sa.select(ancestors.c.heir).where(ancestors.c.ancestor == revision.recording_id)
    found = pieces.existing(connection, {revision.recording_id, *connection.scalars(heirs)})
    if revision.recording_id in found:
        return str(revision.recording_id)
    if len(found) == 1:
        return found.pop()
    raise InvalidOptionError(
        f"The recording of revision {revision.id} is gone. Name the recording that has its sound."
    )


def restore(connection: sa.Connection, revision: _Row, row: changes.Row) -> None:
    """As a new revision, wherever the recording has the old one's sound."""
    document = read_document(connection, row.analysis)
    saved = Corrections.unpacked(revision.document)
    sound = read_arrays(connection, row.analysis, ARRAYS)
    matches = pieces.matches_of(connection, revision.number, sound, row.subject)
    if not matches:
        raise InvalidOptionError(
            f"{row.name} does not hold the sound on which revision {revision.id} was made. Nothing "
            "was changed. Index that sound again, or export the revision."
        )
    parts = [saved.moved(match[:2], match.offset) for match in matches if saved.seen]
    pieces.inherit(connection, row.id, revision.recording_id)
    save(connection, row, document, joined(parts), RevisionKind.RESTORED)
    own = tables.pieces.c.revision == revision.number, pieces.DETACHED
    for home in {piece.home for piece in pieces.read(connection, *own)}:
        left = []
        for piece in pieces.at_home(connection, home):
            waits = piece.revision == revision.number and piece.offset is None
            left += pieces.split(piece, matches if waits else (), [])[1]
        pieces.write(connection, home, left)


def listed(
    tenant: Tenant,
    recording_id: str | None,
    *,
    detached: bool,
    limit: int | None,
    cursor: str | None,
) -> Page[Revision]:
    """The newest first."""
    columns = [column for column in revisions.c if detached or column.name != "document"]
    query = sa.select(*columns).where(revisions.c.owner == tenant.owner)
    if cursor:
        query = query.where(revisions.c.number < read_cursor(cursor, _CURSOR)[0])
    if detached:
        own = tables.pieces.c.revision == revisions.c.number
        query = query.where(sa.exists().where(own, pieces.DETACHED))
    query = query.order_by(revisions.c.number.desc()).limit(limit and limit + 1)
    with tenant.reading() as connection:
        if recording_id is not None:
            query = query.where(
                revisions.c.recording_id.in_(pieces.family_of(connection, recording_id))
            )
        rows = connection.execute(query).all()
        page, placed = rows[:limit], defaultdict(list)
        among = revisions.c.number.between(page[-1].number, page[0].number) if page else sa.false()
        for piece in pieces.read(connection, among, revisions.c.owner == tenant.owner):
            if piece.offset is None or recording_id in (None, piece.home):
                placed[piece.revision].append(piece)
    following = write_cursor(page[-1].number) if len(rows) > len(page) else None
    return Page([_shown(row, placed[row.number], detached) for row in page], following)


def _shown(row: _Row, own: Sequence[pieces.Piece], with_segments: bool) -> Revision:
    waiting = union(piece.span for piece in own if piece.offset is None and not piece.spare)
    homes = sorted((p for p in own if not p.spare), key=lambda p: p.offset is not None)
    saved = Corrections.unpacked(row.document).segments if with_segments else []
    return Revision(
        id=row.id,
        recording=next((p.home for p in homes), row.recording_id),
        name=row.name,
        saved_at=row.saved_at and datetime.fromtimestamp(round(row.saved_at), UTC),
        kind=row.kind,
        totals=json.loads(row.totals),
        applied=any(piece.offset is not None for piece in own),
        set_aside=waiting,
        segments=[s for span in waiting for s in clipped(saved, span)] if with_segments else None,
    )


def as_analysis(connection: sa.Connection, revision: _Row) -> Analysis:
    """The recording as it was once the revision had been saved."""
    saved = Corrections.unpacked(revision.document)
    if revision.analysis is None:
        return _without_sound(revision.id, saved)
    document = read_document(connection, revision.analysis)
    analysis = document.analysis
    audio = analysis.audio.model_copy(update={"name": revision.name})
    return analysis.model_copy(update={"audio": audio, "results": [corrected(document, saved)]})


def _without_sound(name: str, saved: Corrections) -> Analysis:
    """Earmark 0.2 kept nothing else of corrections that it set aside."""
    duration = max(end for spans in saved.seen.values() for _, end in spans)
    result = ModelResult(
        model="corrections",
        segments=saved.segments,
        totals=totals_of(saved.segments, saved.seen),
        timing=ModelTiming(inference_ms=0, segmentation_ms=0, times_real_time=0),
    )
    return Analysis(
        audio=AudioInfo(name=name, duration=duration, sample_rate=0, channels=0, codec=""),
        timing=Timing(decode_ms=0, features_ms=0, total_ms=0),
        results=[result],
        warnings=[],
    )


def missed_by(tenant: Tenant, recording_ids: Iterable[str]) -> list[tuple[str, float]]:
    """The names of those that have corrections set aside, with the seconds that these cover."""
    seconds = sa.func.sum(tables.pieces.c.end - tables.pieces.c.start)
    query = sa.select(sa.func.max(revisions.c.name), seconds).join_from(revisions, tables.pieces)
    query = query.where(pieces.DETACHED, tables.pieces.c.home == sa.bindparam("home"))
    with tenant.reading() as connection:
        rows = [connection.execute(query, {"home": home}).one() for home in recording_ids]
    return sorted((name, total) for name, total in rows if total)


def gone_recording(tenant: Tenant, text: str) -> str | None:
    """The id of a recording that has left only revisions, by that id's start or its name."""
    home = sa.func.coalesce(tables.pieces.c.home, revisions.c.recording_id)
    named = revisions.c.name == display_name(text)
    if re.fullmatch("[0-9a-f]{8,32}", text):
        named |= home.startswith(text)
    needed = (tables.pieces.c.revision == revisions.c.number) & ~tables.pieces.c.spare
    query = sa.select(home).select_from(revisions.outerjoin(tables.pieces, needed))
    with tenant.reading() as connection:
        found = set(connection.scalars(query.where(revisions.c.owner == tenant.owner, named)))
        found -= pieces.existing(connection, found)
    return found.pop() if len(found) == 1 else None


def erase(connection: sa.Connection, recording_id: str) -> None:
    """The history of a recording that is gone, as far as it is not another one's too."""
    family = pieces.family_of(connection, recording_id)
    connection.execute(tables.pieces.delete().where(tables.pieces.c.home == recording_id))
    connection.execute(ancestors.delete().where(ancestors.c.heir == recording_id))
    links = connection.execute(ancestors.select().where(ancestors.c.ancestor.in_(family))).all()
    ids = family | {link.heir for link in links}
    missed = pieces.read(connection, tables.pieces.c.home.in_(ids), pieces.DETACHED)
    alive = pieces.existing(connection, ids) | {piece.home for piece in missed}
    unwanted = family - alive - {link.ancestor for link in links if link.heir in alive}
    connection.execute(tables.pieces.delete().where(tables.pieces.c.home.in_(unwanted)))
    connection.execute(ancestors.delete().where(ancestors.c.heir.in_(unwanted)))
    delete = revisions.delete().where(revisions.c.recording_id.in_(unwanted))
    numbers = connection.scalars(delete.returning(revisions.c.analysis)).all()
    release(connection, sorted(set(numbers) - {None}))
