"""Hears each join of a feed again, with the sound of both files.

A model that starts cold, or that meets the end of a file, scores the seconds next to it otherwise.
The new scores are kept beside a recording's own, and only its feed goes by them.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.query.timeline import SLACK_MS
from earmark.archive.tenant import WHOLE, Tenant, in_chunks
from earmark.errors import EarmarkError
from earmark.options import Options
from earmark.processes.join_job import JoinJob, Scores
from earmark.processes.pool import ProcessPool
from earmark.processes.runner import outcome_of
from earmark.sources.origins import stamp_of_status
from earmark.store.tables import contents, recordings

Join = tuple[changes.Row, changes.Row]


def hear_joins(
    tenant: Tenant, pool: ProcessPool, track: str, ids: Sequence[str], *, jobs: int
) -> list[str]:
    """Those that are due in the feeds of these recordings. Returns the ids that have changed."""
    options = Options.checked(model=[pool.bundle.manifest.models[0].name], track=track or None)
    changed: list[str] = []
    threads = ThreadPoolExecutor(jobs)
    try:
        for joins in in_chunks(list(_due(tenant, pool.bundle.id, track, ids))):
            heard = list(threads.map(partial(_hear, pool, options), joins))
            with tenant.writing() as connection:
                own = set[str]()
                for (earlier, later), scores in zip(joins, heard, strict=True):
                    if scores:
                        own |= _keep(connection, earlier, tail=scores[0])
                        own |= _keep(connection, later, head=scores[1])
                for recording_id in own:
                    changes.refresh(connection, recording_id)
            changed += own
    finally:
        threads.shutdown(cancel_futures=True)
    return changed


def _due(tenant: Tenant, bundle: str, track: str, ids: Sequence[str]) -> Iterator[Join]:
    feed = recordings.c.feed
    query = sa.select(
        *recordings.c["id", "source", "stamp", "started_ms", "duration_ms", "feed"],
        contents.c.analysis,
        contents.c.head.is_(None).label("lacks_head"),
        contents.c.tail.is_(None).label("lacks_tail"),
    ).join_from(recordings, contents)
    query = query.where(tenant.owned, recordings.c.standard, recordings.c.part == WHOLE)
    query = query.where(recordings.c.bundle == bundle, recordings.c.track == track)
    with tenant.reading() as connection:
        feeds = {
            name
            for own in in_chunks(ids)
            for name in connection.scalars(sa.select(feed).where(recordings.c.id.in_(own)))
            if name
        }
        query = query.where(recordings.c.source.is_not(None)).order_by(feed, "started_ms")
        for own in in_chunks(sorted(feeds)):
            for earlier, later in pairwise(connection.execute(query.where(feed.in_(own)))):
                gap_ms = later.started_ms - earlier.started_ms - earlier.duration_ms
                follows = earlier.feed == later.feed and abs(gap_ms) <= SLACK_MS
                if follows and (earlier.lacks_tail or later.lacks_head):
                    yield earlier, later


def _hear(pool: ProcessPool, options: Options, join: Join) -> tuple[Scores, Scores] | None:
    """None unless both files lie on a disk as they were analysed."""
    paths = [Path(os.fsdecode(row.source)) for row in join]

    def hear() -> tuple[Scores, Scores]:
        with pool.lease() as process:
            return process.run(JoinJob(options, join[0].duration_ms / 1000), *paths)

    with suppress(OSError):
        if [stamp_of_status(path.stat())[0] for path in paths] == [row.stamp for row in join]:
            outcome = outcome_of(hear)
            return None if isinstance(outcome, EarmarkError) else outcome
    return None


def _keep(connection: sa.Connection, row: changes.Row, **scores: Scores) -> set[str]:
    """Its id, unless it has been analysed again meanwhile."""
    own = contents.c.recording.in_(sa.select(recordings.c.number).filter_by(id=row.id))
    change = contents.update().where(own, contents.c.analysis == row.analysis)
    values = {side: values.astype("<u2").tobytes() for side, values in scores.items()}
    return {row.id} if connection.execute(change.values(values)).rowcount else set()
