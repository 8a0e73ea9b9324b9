"""Where corrections apply. The caller holds the writers' turn.

A piece is a stretch of a revision, on that revision's clock. Its home is the recording on which it
lies, or last lay. Without an offset it is set aside, and waits for its sound. Pieces that lie on
one recording never overlap. Sounds are always compared with the revision's own, so errors do not
add up from edit to edit.
"""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from earmark.archive.corrections.alignment import ARRAYS, Arrays, Match, align
from earmark.archive.corrections.document import Corrections, joined
from earmark.intervals import Interval, union, within, without
from earmark.store.analyses import read_arrays
from earmark.store.database import upsert
from earmark.store.tables import ancestors, pieces, recordings, revisions

# Less than this, such as a trimmed edge, is not worth a word or a search.
_SLIVER_S = 0.5

Row = sa.Row[*tuple[Any, ...]]  # a recording's, with its analysis and subject

SET_ASIDE = pieces.c.offset.is_(None)
# What a person would miss.
DETACHED = sa.and_(SET_ASIDE, ~pieces.c.spare)


class Piece(NamedTuple):
    revision: int
    home: str
    start: float
    end: float
    offset: float | None = 0.0
    spare: bool = False  # it needs no new place: a copy lies elsewhere, or it is a sliver
    compared: int = 0  # analyses up to this number have been searched for its sound

    @property
    def span(self) -> Interval:
        return self.start, self.end


def read(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Piece]:
    """The newest revision first."""
    query = sa.select(*pieces.c[*Piece._fields]).join_from(pieces, revisions).where(*conditions)
    rows = connection.execute(query.order_by(pieces.c.revision.desc(), pieces.c.start))
    return [Piece(*row) for row in rows]


def write(connection: sa.Connection, home: str, own: Iterable[Piece]) -> None:
    """In place of all that the home had."""
    groups = defaultdict(list)
    for piece in own:
        groups[piece._replace(home=home, start=0, end=0)].append(piece.span)
    rows = [
        piece._replace(start=round(start, 3), end=round(end, 3))._asdict()
        for piece, spans in groups.items()
        for start, end in union(spans)
    ]
    connection.execute(pieces.delete().where(pieces.c.home == home))
    if rows:
        connection.execute(pieces.insert(), rows)


def at_home(connection: sa.Connection, home: str) -> list[Piece]:
    return read(connection, pieces.c.home == home)


def applied(connection: sa.Connection, home: str) -> Corrections | None:
    """What the pieces say about a recording, on its own clock."""
    lying = [piece for piece in at_home(connection, home) if piece.offset is not None]
    query = sa.select(revisions.c.number, revisions.c.document)
    rows = connection.execute(query.where(revisions.c.number.in_({p.revision for p in lying})))
    saved = {number: Corrections.unpacked(document) for number, document in rows}
    return joined([saved[p.revision].moved(p.span, p.offset or 0) for p in lying])


def sound_of(connection: sa.Connection, revision: int) -> Arrays:
    """Empty for corrections that Earmark 0.2 had set aside."""
    number = connection.scalar(
        sa.select(revisions.c.analysis).where(revisions.c.number == revision)
    )
    return {} if number is None else read_arrays(connection, number, ARRAYS)


def matches_of(
    connection: sa.Connection,
    revision: int,
    sound: Arrays,
    subject: str,
    likely: Iterable[float] = (),
) -> list[Match]:
    """Where a revision's sound lies in a recording's."""
    if own := sound_of(connection, revision):
        return align(own, sound, likely=likely)
    same = revisions.c.number == revision, revisions.c.subject == subject
    return [Match(0, math.inf, 0)] if connection.scalar(sa.exists().where(*same).select()) else []


def _matches(
    connection: sa.Connection, own: Sequence[Piece], sound: Arrays, subject: str
) -> dict[int, list[Match]]:
    """By revision."""
    offsets: dict[int, list[float]] = {piece.revision: [] for piece in own}
    for piece in own:
        offsets[piece.revision] += [] if piece.offset is None else [piece.offset]
    return {x: matches_of(connection, x, sound, subject, likely) for x, likely in offsets.items()}


def follow(connection: sa.Connection, home: str, sound: Arrays, subject: str) -> bool:
    """Lay a recording's pieces on its new sound. True if that has set some aside."""
    own = sorted(at_home(connection, home), key=lambda piece: piece.offset is None)
    matches = _matches(connection, own, sound, subject)
    result: list[Piece] = []
    taken: list[Interval] = []
    lost = False
    for piece in own:
        fitting, rest = split(piece, matches[piece.revision], taken)
        rest = [p._replace(offset=None, spare=p.spare or _is_sliver(p, fitting)) for p in rest]
        lost |= piece.offset is not None and any(not p.spare for p in rest)
        result += [p._replace(spare=False) for p in fitting] + rest
    write(connection, home, result)
    return lost


def _is_sliver(piece: Piece, fitting: Sequence[Piece]) -> bool:
    return bool(fitting) and piece.end - piece.start < _SLIVER_S


def split(
    piece: Piece, matches: Sequence[Match], taken: list[Interval]
) -> tuple[list[Piece], list[Piece]]:
    """What fits on time that is not yet taken, with its offset there, and the rest."""
    fitting = []
    for match in matches:
        for start, end in within([match[:2]], piece.span):
            for free in without((start + match.offset, end + match.offset), taken):
                first, last = (round(edge - match.offset, 3) for edge in free)
                fitting.append(piece._replace(start=first, end=last, offset=match.offset))
                insort(taken, free)
    rest = without(piece.span, [p.span for p in fitting])
    return fitting, [piece._replace(start=start, end=end) for start, end in rest]


def pass_on(connection: sa.Connection, home: str, heir: Row, *, gone: bool = False) -> bool:
    """Copy a home's pieces to where another recording has their sound and no corrections.

    Those that were set aside, or whose file is `gone`, stay as spares in case their sound returns.
    """
    own, heirs = at_home(connection, home), at_home(connection, heir.id)
    matches = _matches(
        connection, own, read_arrays(connection, heir.analysis, ARRAYS), heir.subject
    )
    taken = union((p.start + p.offset, p.end + p.offset) for p in heirs if p.offset is not None)
    left, given = list[Piece](), list[Piece]()
    for piece in own:
        fitting, rest = split(piece, matches[piece.revision], taken)
        given += [p._replace(spare=False) for p in fitting]
        if piece.offset is None or gone:
            left += [p._replace(offset=piece.offset, spare=True) for p in fitting]
            left += [p._replace(spare=p.spare or _is_sliver(p, fitting)) for p in rest]
        else:
            left.append(piece)
    if given:
        write(connection, home, left)
        write(connection, heir.id, heirs + given)
        inherit(connection, heir.id, home)
    return bool(given)


def inherit(connection: sa.Connection, heir: str, home: str) -> None:
    rows = [{"heir": heir, "ancestor": x} for x in family_of(connection, home) - {heir}]
    if rows:
        connection.execute(upsert(connection, ancestors).on_conflict_do_nothing(), rows)


def family_of(connection: sa.Connection, recording_id: str) -> set[str]:
    """The ids whose revisions are this recording's history."""
    query = sa.select(ancestors.c.ancestor).where(ancestors.c.heir == recording_id)
    return {recording_id, *connection.scalars(query)}


def set_aside(connection: sa.Connection, home: str) -> bool:
    """True if a person would miss any of them."""
    change = pieces.update().where(pieces.c.home == home, ~SET_ASIDE).values(offset=None)
    return not all(connection.scalars(change.returning(pieces.c.spare)).all())


def existing(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(sa.select(recordings.c.id).where(recordings.c.id.in_(ids))))
