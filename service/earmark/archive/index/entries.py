"""Putting an analysis into the archive. Doing it twice changes nothing."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.changes import derive
from earmark.archive.corrections import sounds_alike
from earmark.archive.index.moves import Moves
from earmark.archive.tenant import WHOLE, Archive, key_of, take_turn
from earmark.detection.bundle import Manifest
from earmark.options import Options
from earmark.results import Analysis
from earmark.sources.names import folded
from earmark.sources.origins import Origin
from earmark.store.encoding import Packed, pack, unpack_document, unpack_peaks
from earmark.store.tables import analyses, label_totals, recordings

# A batch's item looks for its old location among this many equal files, the corrected ones first.
_MOST_TWINS = 32
_BY_IDENTITY = sa.select(recordings).where(recordings.c.identity == sa.bindparam("identity"))


class Change(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    REANALYSED = "analysed again"
    MOVED = "moved"
    NONE = "unchanged"


@dataclass(frozen=True)
class Entry:
    owner: str
    name: str
    part: str
    origin: Origin
    packed: Packed
    moved_from: str | None  # the identity of a recording whose file this was

    @property
    def identity(self) -> str:
        if self.origin.location is None:
            return key_of(self.owner, self.name, self.origin.content_hash, self.part)
        return key_of(self.owner, self.origin.location, self.part)

    @property
    def subject(self) -> str:
        return changes.subject_of(self.owner, self.origin.content_hash, self.part)


@dataclass(frozen=True)
class Kept:
    id: str
    change: Change
    corrections_set_aside: bool = False


def options_to_keep(options: Options) -> Options:
    return options.model_copy(update={"scores": True, "peaks": True})


def prepare(
    engine: sa.Engine,
    owner: str,
    origin: Origin,
    analysis: Analysis,
    options: Options,
    manifest: Manifest,
) -> Entry:
    """The slow half of keeping a result, which belongs outside any transaction."""
    chosen = options.model_dump_json(
        include={"start", "end", "track", "channel"}, exclude_defaults=True
    )
    part = WHOLE if chosen == "{}" else chosen
    moved_from = Moves(Archive(engine, owner), part, most_twins=_MOST_TWINS).claim(origin)
    packed = pack(analysis, options, manifest)
    return Entry(owner, analysis.audio.name, part, origin, packed, moved_from)


def keep(connection: sa.Connection, entry: Entry) -> Kept:
    return keep_all(connection, [entry])[0]


def keep_all(connection: sa.Connection, entries: Sequence[Entry]) -> list[Kept]:
    """Each entry is of another source. New ones go in together, which is far quicker."""
    take_turn(connection)
    identities = [entry.identity for entry in entries]
    query = sa.select(recordings.c.identity).where(recordings.c.identity.in_(identities))
    taken, kept, new = set(connection.scalars(query)), {}, {}
    for identity, entry in zip(identities, entries, strict=True):
        if identity in taken or entry.moved_from:
            kept[identity] = _keep_familiar(connection, entry)
        else:
            new[identity] = entry
    if new:
        kept |= zip(new, _insert(connection, list(new.values())), strict=True)
    return [kept[identity] for identity in identities]


def _keep_familiar(connection: sa.Connection, entry: Entry) -> Kept:
    content_hash = entry.origin.content_hash
    here = connection.execute(_BY_IDENTITY, {"identity": entry.identity}).first()
    if entry.moved_from and not (here and here.content_hash == content_hash):
        before = connection.execute(_BY_IDENTITY, {"identity": entry.moved_from}).first()
        if before and before.content_hash == content_hash:
            if here:  # the move overwrote it
                changes.remove(connection, here.number)
            _update(connection, before, entry)
            return Kept(before.id, Change.MOVED, bool(here and here.corrected))
    return _update(connection, here, entry) if here else _insert(connection, [entry])[0]


def _insert(connection: sa.Connection, entries: Sequence[Entry]) -> list[Kept]:
    by_id = {secrets.token_hex(16): entry for entry in entries}
    derived = {
        own_id: derive(unpack_document(entry.packed.document).analysis, None)
        for own_id, entry in by_id.items()
    }
    rows = [
        {"id": own_id, "owner": entry.owner, "part": entry.part}
        | _name_columns(entry)
        | _origin_columns(entry)
        | derived[own_id].recording
        for own_id, entry in by_id.items()
    ]
    inserted = recordings.insert().returning(recordings.c.id, recordings.c.number)
    results, totals, subjects = [], [], {}
    for own_id, number in connection.execute(inserted, rows):
        key, entry = {"recording": number}, by_id[own_id]
        results.append(key | _blobs(entry.packed) | {"segments": derived[own_id].segments})
        totals += [key | total for total in derived[own_id].label_totals]
        subjects[number] = entry.subject
    connection.execute(analyses.insert(), results)
    connection.execute(label_totals.insert(), totals)
    for number in changes.claim_corrections(connection, subjects):
        changes.refresh(connection, number)
    return [Kept(own_id, Change.NEW) for own_id in by_id]


def _update(connection: sa.Connection, row: changes.Row, entry: Entry) -> Kept:
    packed, changed = entry.packed, row.content_hash != entry.origin.content_hash
    set_aside = changed and row.corrected and not _sounds_the_same(connection, row, packed)
    if set_aside:
        changes.set_corrections_aside(connection, row)
    columns = _origin_columns(entry) | (
        _name_columns(entry) if row.identity != entry.identity else {}
    )
    connection.execute(recordings.update().where(recordings.c.number == row.number), columns)
    if not changed and row.bundle == packed.bundle and row.standard and packed.standard:
        return Kept(row.id, Change.NONE)
    connection.execute(analyses.update().where(analyses.c.recording == row.number), _blobs(packed))
    if changed and row.corrected and not set_aside:
        changes.retitle_corrections(connection, row.number, entry.subject)
    elif changed:
        changes.claim_corrections(connection, {row.number: entry.subject})
    changes.refresh(connection, row.number)
    return Kept(row.id, Change.CHANGED if changed else Change.REANALYSED, set_aside)


def _sounds_the_same(connection: sa.Connection, row: changes.Row, packed: Packed) -> bool:
    query = sa.select(analyses.c.document, analyses.c.peaks)
    stored = connection.execute(query.where(analyses.c.recording == row.number)).one()
    return sounds_alike(
        unpack_peaks(stored.peaks, unpack_document(stored.document)),
        unpack_peaks(packed.peaks, unpack_document(packed.document)),
    )


def _name_columns(entry: Entry) -> dict[str, object]:
    location = entry.origin.location
    return {
        "identity": entry.identity,
        "source": None if location is None else os.fsencode(location),
        "name": entry.name,
        "folded_name": folded(entry.name),
    }


def _origin_columns(entry: Entry) -> dict[str, object]:
    origin = entry.origin
    return {
        "stamp": origin.stamp,
        "trail": origin.trail,
        "modified_at": origin.modified_at,
        "content_hash": origin.content_hash,
        "bundle": entry.packed.bundle,
        "standard": entry.packed.standard,
    }


def _blobs(packed: Packed) -> dict[str, object]:
    return {"document": packed.document, "scores": packed.scores, "peaks": packed.peaks}
