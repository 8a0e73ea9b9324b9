"""Compares sources with the archive by size and date alone, without opening a file."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from earmark.archive.index.source_settings import SourceSettings
from earmark.archive.tenant import WHOLE, Tenant, starts_with
from earmark.detection.bundle import Bundle
from earmark.options import SILENCE
from earmark.sources.listing import File, Listing
from earmark.store.analyses import read_document
from earmark.store.tables import contents, recordings, rejects

_ROWS_AT_ONCE = 1000
_AS_PATH = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()  # os.fsdecode, but quicker


@dataclass
class Survey:
    """Of the listed files that are analysed alike. Each collection holds locations."""

    listing: Listing
    track: str
    known: set[str] = field(default_factory=set)  # the recordings in and around the sources
    settings: Mapping[str, SourceSettings] = field(default_factory=dict)
    unchanged: int = 0
    work: list[str] = field(default_factory=list)  # new, touched, or analysed in another way
    rejected: dict[str, str | None] = field(default_factory=dict)  # untouched since they failed


def survey(
    tenant: Tenant,
    listing: Listing,
    files: Sequence[File],
    bundle: Bundle,
    track: str,
    *,
    retry: bool,
) -> Survey:
    current = (recordings.c.bundle == bundle.id) & (recordings.c.track == track)
    stamp = sa.case((current & recordings.c.standard, recordings.c.stamp))
    query = sa.select(recordings.c.source, stamp).where(*listed(tenant, listing))
    failures = sa.select(rejects.c.source, rejects.c.stamp, rejects.c.failure).where(
        rejects.c.bundle == bundle.id + track, starts_with(rejects.c.source, listing.prefix)
    )
    with tenant.reading() as connection:
        rows = connection.execute(failures)
        rejected = {(os.fsdecode(source), stamp): failure for source, stamp, failure in rows}
        parts = connection.execute(query).partitions(_ROWS_AT_ONCE)
        stamps = {source.decode(*_AS_PATH): stamp for part in parts for source, stamp in part}
    found = Survey(listing, track, set(stamps))
    for file in files:
        location, key = file.location, (file.location, file.stamp)
        if stamps.get(location) == file.stamp:
            found.unchanged += 1
        elif key in rejected and not retry and location not in listing.named:
            found.rejected[location] = rejected[key]
        else:
            found.work.append(location)
    return found


def labels_at_risk(tenant: Tenant, found: Survey, bundle: Bundle) -> dict[str, set[str]]:
    """By location, the labels of another bundle that a new analysis with this one would drop."""
    query = sa.select(recordings.c.source, recordings.c.totals, contents.c.analysis).join_from(
        recordings, contents
    )
    query = query.where(*listed(tenant, found.listing), recordings.c.bundle != bundle.id)
    work, known, at_risk = set(found.work), {*bundle.manifest.labels, SILENCE}, {}
    with tenant.reading() as connection:
        for source, totals, analysis in connection.execute(query).all():
            if (location := os.fsdecode(source)) in work and not known.issuperset(
                json.loads(totals)
            ):
                # A label that a correction brought is safe, and a named sound is nobody's own.
                document = read_document(connection, analysis)
                at_risk[location] = document.rules.keys() - known - document.sounds.rules.keys()
    return {location: labels for location, labels in at_risk.items() if labels}


def ungate(tenant: Tenant, listing: Listing) -> None:
    """What an index has listed may be played, whatever EARMARK_SOURCES says."""
    query = sa.select(recordings.c.number, recordings.c.source).where(recordings.c.gated)
    with tenant.reading() as connection:
        rows = connection.execute(query.where(*listed(tenant, listing))).all()
    if playable := [
        {"own": number} for number, source in rows if os.fsdecode(source) in listing.files
    ]:
        change = recordings.update().where(recordings.c.number == sa.bindparam("own"))
        with tenant.writing() as connection:
            connection.execute(change.values(gated=False), playable)


def listed(tenant: Tenant, listing: Listing) -> tuple[sa.ColumnElement[bool], ...]:
    """The recordings in and around the sources."""
    source = recordings.c.source
    return tenant.owned, recordings.c.part == WHOLE, starts_with(source, listing.prefix)
