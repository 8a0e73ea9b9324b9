"""An API key takes over the recordings that no key owns, with their corrections."""

import os
import secrets

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.corrections import pieces
from earmark.archive.index.names import keep_apart, name_columns
from earmark.archive.tenant import WHOLE, Tenant, starts_with
from earmark.settings import NO_KEY
from earmark.sources.listing import Listing
from earmark.store.keys import key_of
from earmark.store.tables import contents, recordings, revisions


def adopt(tenant: Tenant, listing: Listing, *, copy: bool) -> int:
    """How many of the listed files' recordings it got. With `copy`, they also stay as they were."""
    listed = recordings.c.part == WHOLE, starts_with(recordings.c.source, listing.prefix)
    sources = sa.select(recordings.c.source).where(*listed)
    query = sources.where(recordings.c.owner == NO_KEY).except_(sources.where(tenant.owned))
    with tenant.reading() as connection:
        locations = [os.fsdecode(source) for source in connection.scalars(query)]
    count = 0
    for location in sorted(listing.files.keys() & locations):
        identities = [key_of(owner, location, WHOLE) for owner in (NO_KEY, tenant.owner)]
        with tenant.writing() as connection:
            rows = connection.execute(
                changes.ROWS.where(recordings.c.identity.in_(identities))
            ).all()
            if [row.owner for row in rows] == [NO_KEY]:
                (row,) = rows
                columns: dict[str, object] = {"owner": tenant.owner, "identity": identities[1]}
                columns |= name_columns(tenant.owner, row.name)
                subject = changes.subject_of(tenant.owner, row.content_hash, WHOLE)
                (_copy if copy else _move)(connection, row, columns, subject)
                keep_apart(connection, tenant.owner, [row.name])
                count += 1
    return count


def _move(
    connection: sa.Connection, row: changes.Row, columns: dict[str, object], subject: str
) -> None:
    connection.execute(recordings.update().filter_by(number=row.number), columns)
    connection.execute(contents.update().filter_by(recording=row.number), {"subject": subject})
    family = revisions.c.recording_id.in_(pieces.family_of(connection, row.id))
    history = revisions.update().where(family)
    connection.execute(history.filter_by(subject=row.subject), {"subject": subject})
    connection.execute(history, {"owner": columns["owner"]})


def _copy(
    connection: sa.Connection, row: changes.Row, columns: dict[str, object], subject: str
) -> None:
    def duplicate(table: sa.Table, original: changes.Row, **changed: object) -> int:
        values = {c.name: getattr(original, c.name) for c in table.c if not c.primary_key}
        insert = table.insert().returning(table.c.number)
        return int(connection.execute(insert, values | changed).scalar_one())

    own_id = secrets.token_hex(16)
    held = {"analysis": row.analysis, "subject": subject, "segments": b""}
    connection.execute(
        contents.insert(), held | {"recording": duplicate(recordings, row, id=own_id, **columns)}
    )
    family = revisions.c.recording_id.in_(pieces.family_of(connection, row.id))
    numbers = {
        old.number: duplicate(
            revisions,
            old,
            id=secrets.token_hex(6),
            owner=columns["owner"],
            recording_id=own_id,
            subject=subject if old.subject == row.subject else old.subject,
        )
        for old in connection.execute(revisions.select().where(family).order_by("number")).all()
    }
    own = pieces.at_home(connection, row.id)
    pieces.write(connection, own_id, [p._replace(revision=numbers[p.revision]) for p in own])
    changes.refresh(connection, own_id)
