"""No two recordings of one owner share a name."""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa

from earmark.sources.files import display_name
from earmark.sources.names import folded, told_apart
from earmark.store.keys import key_of
from earmark.store.tables import recordings


def name_columns(owner: str, name: str) -> dict[str, object]:
    return {"name": name, "folded_name": folded(name), "name_key": key_of(owner, name)}


def keep_apart(connection: sa.Connection, owner: str, names: Iterable[str]) -> None:
    """Rename the recordings that share one of these names."""
    query = sa.select(*recordings.c["id", "name", "source"]).order_by(recordings.c.number)
    while keys := {key_of(owner, name) for name in names}:
        namesakes, names = defaultdict(list), []
        for row in connection.execute(query.where(recordings.c.name_key.in_(keys))):
            namesakes[row.name].append((row.id, row.name, row.source and display_name(row.source)))
        for own in (own for own in namesakes.values() if len(own) > 1):
            for (recording_id, _, _), name in zip(own, told_apart(own), strict=True):
                change = recordings.update().where(recordings.c.id == recording_id)
                connection.execute(change, name_columns(owner, name))
                names.append(name)
