"""Forgetting the recordings whose files are gone, and only those."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.index.scan import Survey
from earmark.archive.tenant import WHOLE, Archive, starts_with
from earmark.sources.locations import in_bucket, object_at
from earmark.sources.mounts import Disks, Presence
from earmark.store.tables import recordings, rejects

# Other writers wait for no more than this many.
_PER_COMMIT = 200


@dataclass
class Missing:
    gone: list[str] = field(default_factory=list)  # the recordings' identities
    in_doubt: Counter[str] = field(default_factory=Counter)  # how many, by source


def find_missing(archive: Archive, survey: Survey) -> Missing:
    """Call it after the survey's work, which has claimed the files that only moved."""
    listing, missing, disks = survey.listing, Missing(), Disks()
    unseen = survey.known - listing.files.keys()
    if not any(folder in listing.roots for at in unseen for folder in _folders_above(at)):
        return missing
    query = sa.select(recordings.c.identity, recordings.c.source, recordings.c.trail).where(
        archive.owned, recordings.c.part == WHOLE, starts_with(recordings.c.source, listing.prefix)
    )
    with archive.reading() as connection:
        rows = connection.execute(query).all()
    filled = _all_folders_above(list(listing.files))
    familiar = _all_folders_above([at for at in listing.files if at in survey.known])
    for identity, source, trail in rows:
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
            missing.gone.append(identity)
        elif presence is Presence.OUT_OF_REACH:
            missing.in_doubt[root] += 1
    return missing


def prune(archive: Archive, survey: Survey, missing: Missing) -> int:
    """How many were forgotten. One that another index has followed meanwhile stays."""
    count = 0
    for identities in _in_chunks(missing.gone):
        with archive.writing() as connection:
            query = sa.select(recordings.c.number).where(recordings.c.identity.in_(identities))
            for number in connection.scalars(query).all():
                changes.remove(connection, number)
                count += 1
    _prune_rejects(archive, survey)
    return count


def _prune_rejects(archive: Archive, survey: Survey) -> None:
    listing = survey.listing
    query = sa.select(rejects.c.identity, rejects.c.source).where(
        starts_with(rejects.c.source, listing.prefix)
    )
    with archive.reading() as connection:
        rows = connection.execute(query).all()
    gone = [
        identity
        for identity, source in rows
        if (location := os.fsdecode(source)) not in listing.files
        and not listing.roots.isdisjoint(_folders_above(location))
    ]
    for identities in _in_chunks(gone):
        with archive.writing() as connection:
            connection.execute(rejects.delete().where(rejects.c.identity.in_(identities)))


def _in_chunks(identities: Sequence[str]) -> Iterator[Sequence[str]]:
    return (identities[i : i + _PER_COMMIT] for i in range(0, len(identities), _PER_COMMIT))


def _folders_above(location: str) -> Iterator[str]:
    """The nearest first."""
    while (folder := os.path.dirname(location)) != location:
        yield folder
        location = folder


def _all_folders_above(locations: Sequence[str]) -> set[str]:
    nearest = {os.path.dirname(location) for location in locations}
    return nearest.union(*map(_folders_above, nearest))
