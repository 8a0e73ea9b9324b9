"""Corrections whose sound has left its recording pass to the recording that has it now.

An upload never takes any, since it would hold them for ever and has no audio to check them by.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.corrections import pieces
from earmark.archive.corrections.alignment import ARRAYS, Arrays, Match, kinship
from earmark.archive.tenant import Tenant
from earmark.intervals import seconds_in, within
from earmark.store import tables
from earmark.store.analyses import read_arrays
from earmark.store.tables import contents, recordings, revisions

_PIECE = tables.pieces.c
_HOME_IS_GONE = ~sa.exists().where(recordings.c.id == _PIECE.home)


def reclaim(connection: sa.Connection, owner: str, subjects: Mapping[str, str]) -> list[str]:
    """Files that are back get what waits for their very content. Both are by the recording's id."""
    query = sa.select(revisions.c.subject, _PIECE.home).join_from(revisions, tables.pieces)
    query = query.where(revisions.c.subject.in_(subjects.values()), pieces.SET_ASIDE)
    query = query.where(~_PIECE.spare | _HOME_IS_GONE).order_by(_PIECE.revision.desc())
    homes: dict[str, dict[str, None]] = defaultdict(dict)
    for subject, home in connection.execute(query):
        homes[subject][home] = None
    takers = []
    for heir, subject in subjects.items():
        if not (own := homes.pop(subject, None)):
            continue
        row = connection.execute(changes.ROWS.where(recordings.c.id == heir)).one()
        # What it has had from these, a person may since have undone.
        family = pieces.family_of(connection, heir)
        if givers := [x for x in own if x not in family and pieces.pass_on(connection, x, row)]:
            done = _PIECE.home.in_(givers), _PIECE.spare, _HOME_IS_GONE
            connection.execute(tables.pieces.delete().where(*done))
            # What Earmark 0.2 had set aside learns its owner, its name and its sound here.
            bare = revisions.c.subject == subject, revisions.c.analysis.is_(None)
            learnt = {"owner": owner, "name": row.name, "analysis": row.analysis}
            connection.execute(revisions.update().where(*bare), learnt)
            takers.append(heir)
    return takers


class _Loose(NamedTuple):
    """A revision's pieces at one home, which look for another."""

    revision: int
    home: str
    subject: str
    part: str


def settle(tenant: Tenant, gone: Collection[str] = ()) -> list[str]:
    """The names of the recordings that have taken over corrections.

    `gone` holds the ids of recordings whose files are gone. A recording is searched for a piece's
    sound only once, so pieces that wait for years cost an index only its new recordings.
    """
    with tenant.reading() as connection:
        latest = connection.scalar(sa.select(sa.func.max(contents.c.analysis))) or 0
        loose = _loose(tenant, connection, gone)
    found = [kin for kin in _kin(tenant, loose) if kin[1].id not in gone]
    found.sort(key=lambda kin: (kin[0].revision, seconds_in(m[:2] for m in kin[2])), reverse=True)
    names: dict[str, None] = {}
    for (revision, home, _, _), heir, matches in found:
        with tenant.writing() as connection:
            same = contents.c.recording == heir.number, contents.c.analysis == heir.analysis
            wanted = [p.span for p in pieces.read(connection, *_of(revision, home), ~_PIECE.spare)]
            if (
                any(within(wanted, match[:2]) for match in matches)
                and connection.scalar(sa.exists().where(*same).select())
                and pieces.pass_on(connection, home, heir, gone=home in gone)
            ):
                changes.refresh(connection, heir.id)
                names[heir.name] = None
    if behind := [own for own, compared in loose.items() if compared < latest]:
        with tenant.writing() as connection:
            for revision, home, _, _ in behind:
                searched = *_of(revision, home), sa.true() if home in gone else pieces.SET_ASIDE
                connection.execute(tables.pieces.update().where(*searched), {"compared": latest})
    return list(names)


def _of(revision: int, home: str) -> tuple[sa.ColumnElement[bool], ...]:
    return _PIECE.revision == revision, _PIECE.home == home


def _loose(tenant: Tenant, connection: sa.Connection, gone: Collection[str]) -> dict[_Loose, int]:
    """Each with the last analysis that has been searched for it."""
    query = sa.select(tables.pieces, revisions.c.subject, revisions.c.part).join_from(
        tables.pieces, revisions
    )
    query = query.where(revisions.c.owner == tenant.owner, ~_PIECE.spare)
    loose: dict[_Loose, int] = {}
    for row in connection.execute(query if gone else query.where(pieces.SET_ASIDE)):
        if row.offset is None or row.home in gone:
            own = _Loose(row.revision, row.home, row.subject, row.part)
            loose[own] = min(row.compared, loose.get(own, row.compared))
    return loose


def _kin(
    tenant: Tenant, loose: Mapping[_Loose, int]
) -> Iterator[tuple[_Loose, changes.Row, list[Match]]]:
    """Among the recordings that have not been searched, and the uncorrected copies of any age."""
    if not loose:
        return
    twin = contents.c.subject.in_({own.subject for own in loose}) & ~recordings.c.corrected
    columns = *recordings.c["number", "id", "name", "part"], *contents.c["analysis", "subject"]
    query = sa.select(*columns, twin.label("twin")).join_from(recordings, contents)
    query = query.where(tenant.owned, recordings.c.source.is_not(None))
    with tenant.reading() as connection:
        rows = connection.execute(
            query.where(twin | (contents.c.analysis > min(loose.values())))
        ).all()

    @cache
    def sound_of(revision: int) -> Arrays:
        with tenant.reading() as connection:
            return pieces.sound_of(connection, revision)

    for row in rows:
        due = [
            own
            for own, compared in loose.items()
            if row.analysis > compared or (row.twin and row.subject == own.subject)
            if row.part == own.part and row.id != own.home and sound_of(own.revision)
        ]
        if due:
            with tenant.reading() as connection:
                sound = read_arrays(connection, row.analysis, ARRAYS)
            for own in due if sound else ():  # it may have been replaced this moment
                if matches := kinship(sound_of(own.revision), sound):
                    yield own, row, matches
