"""Compares sources with the archive by size and date alone, without opening a file."""

import os
import sys
from collections.abc import Set
from dataclasses import dataclass, field

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.tenant import WHOLE, Archive, key_of, starts_with
from earmark.settings import NO_KEY
from earmark.sources.listing import Listing
from earmark.store.tables import recordings, rejects

_ROWS_AT_ONCE = 1000
_AS_PATH = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()  # os.fsdecode, but quicker


@dataclass(frozen=True)
class Known:
    """What the archive has on the locations that start with a prefix."""

    stamps: dict[str, str | None]  # None for a recording that was analysed in another way
    rejected: dict[tuple[str, str], str | None]  # failures, by location and stamp


@dataclass
class Survey:
    """Each collection holds locations."""

    listing: Listing
    known: Set[str]  # the archive's recordings in and around the sources
    unchanged: int = 0
    work: list[str] = field(default_factory=list)  # new, touched, or analysed in another way
    rejected: dict[str, str | None] = field(default_factory=dict)  # untouched since they failed


def read_known(archive: Archive, prefix: str, bundle: str) -> Known:
    current = sa.and_(recordings.c.bundle == bundle, recordings.c.standard)
    stamps = sa.select(recordings.c.source, sa.case((current, recordings.c.stamp))).where(
        archive.owned, recordings.c.part == WHOLE, starts_with(recordings.c.source, prefix)
    )
    failures = sa.select(rejects.c.source, rejects.c.stamp, rejects.c.failure).where(
        rejects.c.bundle == bundle, starts_with(rejects.c.source, prefix)
    )
    with archive.reading() as connection:
        rows = connection.execute(failures).all()
        parts = connection.execute(stamps).partitions(_ROWS_AT_ONCE)
        return Known(
            {source.decode(*_AS_PATH): stamp for part in parts for source, stamp in part},
            {(os.fsdecode(source), stamp): failure for source, stamp, failure in rows},
        )


def survey(listing: Listing, known: Known, *, retry: bool) -> Survey:
    found = Survey(listing, known.stamps.keys())
    for location, file in listing.files.items():
        stamp = file.stamp
        if known.stamps.get(location) == stamp:
            found.unchanged += 1
        elif (location, stamp) in known.rejected and not retry and location not in listing.named:
            found.rejected[location] = known.rejected[location, stamp]
        else:
            found.work.append(location)
    return found


def adopt(archive: Archive, listing: Listing) -> int:
    """How many of the listed files' recordings passed to the archive, with their corrections."""
    unowned = recordings.c.owner == NO_KEY
    query = sa.select(recordings.c.number, recordings.c.source).where(
        unowned, recordings.c.part == WHOLE, starts_with(recordings.c.source, listing.prefix)
    )
    with archive.reading() as connection:
        rows = connection.execute(query).all()
    count = 0
    for number, source in rows:
        if (location := os.fsdecode(source)) not in listing.files:
            continue
        identity = key_of(archive.owner, location, WHOLE)
        taken = sa.select(recordings.c.number).where(recordings.c.identity == identity)
        change = (
            recordings.update()
            .where(recordings.c.number == number, recordings.c.source == source, unowned)
            .values(owner=archive.owner, identity=identity)
            .returning(recordings.c.content_hash)
        )
        with archive.writing() as connection:
            if connection.scalar(taken) is None and (content_hash := connection.scalar(change)):
                subject = changes.subject_of(archive.owner, content_hash, WHOLE)
                changes.retitle_corrections(connection, number, subject)
                count += 1
    return count
