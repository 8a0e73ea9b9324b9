"""Forgetting the recordings whose files are gone, and only those."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.tenant import WHOLE, Tenant, in_chunks, starts_with
from earmark.sources.listing import Listing
from earmark.sources.locations import in_bucket, object_at
from earmark.sources.mounts import Disks, Presence
from earmark.store.tables import recordings, rejects


@dataclass
class Missing:
    gone: dict[str, str] = field(default_factory=dict)  # the recordings' ids, by identity
    in_doubt: Counter[str] = field(default_factory=Counter)  # how many, by source


def find_missing(tenant: Tenant, listing: Listing, known: Set[str]) -> Missing:
    """`known` is from before the run. Call it after, when files that moved have been claimed."""
    missing, disks = Missing(), Disks()
    unseen = known - listing.files.keys()
    if not any(folder in listing.roots for at in unseen for folder in _folders_above(at)):
        return missing
    query = sa.select(*recordings.c["id", "identity", "source", "trail"]).where(
        tenant.owned, recordings.c.part == WHOLE, starts_with(recordings.c.source, listing.prefix)
    )
    with tenant.reading() as connection:
        rows = connection.execute(query).all()
    filled = _all_folders_above(list(listing.files))
    familiar = _all_folders_above([at for at in listing.files if at in known])
    for recording_id, identity, source, trail in rows:
        if (location := os.fsdecode(source)) not in unseen:
            continue
        above = list(_folders_above(location))
        if not (root := next((folder for folder in above if folder in listing.roots), None)):
            continue
        if root not in filled or not listing.failures.keys().isdisjoint([location, *above]):
            presence = Presence.OUT_OF_REACH
        elif in_bucket(location):
            presence = Presence.PRESENT if object_at(location) else Presence.GONE
        elif not familiar.issuperset(disks.possible_swaps(location, trail, root)):
            presence = Presence.OUT_OF_REACH
        else:
            presence = disks.presence(location, trail)
        if presence is Presence.GONE:
            missing.gone[identity] = recording_id
        elif presence is Presence.OUT_OF_REACH:
            missing.in_doubt[root] += 1
    return missing


def prune(tenant: Tenant, listing: Listing, missing: Missing) -> dict[str, bool]:
    """By id, whether it had corrections. One that another index has followed meanwhile stays."""
    forgotten = {}
    for identities in in_chunks(list(missing.gone)):
        with tenant.writing() as connection:
            query = changes.ROWS.where(recordings.c.identity.in_(identities))
            for row in connection.execute(query).all():
                forgotten[row.id] = changes.remove(connection, row)
    _prune_rejects(tenant, listing)
    return forgotten


def _prune_rejects(tenant: Tenant, listing: Listing) -> None:
    query = sa.select(rejects.c.identity, rejects.c.source).where(
        starts_with(rejects.c.source, listing.prefix)
    )
    with tenant.reading() as connection:
        rows = connection.execute(query).all()
    gone = [
        identity
        for identity, source in rows
        if (location := os.fsdecode(source)) not in listing.files
        and not listing.roots.isdisjoint(_folders_above(location))
    ]
    for identities in in_chunks(gone):
        with tenant.writing() as connection:
            connection.execute(rejects.delete().where(rejects.c.identity.in_(identities)))


def _folders_above(location: str) -> Iterator[str]:
    """The nearest first."""
    while (folder := os.path.dirname(location)) != location:
        yield folder
        location = folder


def _all_folders_above(locations: Sequence[str]) -> set[str]:
    nearest = {os.path.dirname(location) for location in locations}
    return nearest.union(*map(_folders_above, nearest))
