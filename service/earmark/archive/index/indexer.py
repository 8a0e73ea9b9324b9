"""Analyses what a survey found, on every core, and keeps the results as they come."""

import os
import threading
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from earmark.archive.index.entries import Entry, Result, keep_all, result_of
from earmark.archive.index.moves import Moves
from earmark.archive.index.scan import Survey
from earmark.archive.schemas import Kept
from earmark.archive.tenant import WHOLE, Tenant
from earmark.errors import (
    NotAudioError,
    UndecodableError,
    UnreadableFileError,
)
from earmark.options import Options
from earmark.processes.findings_job import FindingsJob
from earmark.processes.messages import Job
from earmark.processes.pool import ProcessPool
from earmark.processes.runner import outcome_of
from earmark.results import Notice
from earmark.sources.files import display_name, open_file
from earmark.sources.locations import local_path
from earmark.sources.mounts import Disks
from earmark.sources.origins import origin_of, stamp_of
from earmark.store.analyses import copy_chunks
from earmark.store.encoding import Packed, unpack_document
from earmark.store.keys import key_of
from earmark.store.tables import analyses, contents, recordings, rejects

# Results are stored together, this often. A kill loses at most that much finished work.
_COMMIT_EVERY_S = 0.5
_MOST_PER_COMMIT = 200
_ANALYSES = sa.select(analyses, recordings.c.standard).select_from(
    analyses.join(contents).join(recordings)
)


@dataclass(frozen=True)
class Failed:
    reason: str | None  # None for a note or picture among the recordings, which is no failure
    lasting: bool  # the content is at fault, so later runs need not try


@dataclass(frozen=True)
class Done:
    kept: Kept
    warnings: list[Notice]


class Indexer:
    def __init__(
        self,
        tenant: Tenant,
        survey: Survey,
        pool: ProcessPool,
        *,
        max_duration_s: float,
        drops_labels: bool,
    ) -> None:
        self._tenant = tenant
        self._survey = survey
        self._pool = pool
        self._max_duration_s = max_duration_s
        self._drops_labels = drops_labels
        best = pool.bundle.manifest.models[0].name
        self._options = Options.checked(model=[best], track=survey.track or None)
        self._disks = Disks()
        self._moves = Moves(tenant, WHOLE, present=survey.listing.files)
        self._stopping = threading.Event()
        # Content that is not among these needs no look at the store, which would slow short files.
        with tenant.reading() as connection:
            hashes = sa.select(recordings.c.content_hash).where(tenant.owned)
            self._hashes = set(connection.scalars(hashes))
        self._analysis_of_twin = (
            _ANALYSES.where(recordings.c.content_hash == sa.bindparam("content_hash"), tenant.owned)
            .where(recordings.c.bundle == pool.bundle.id, recordings.c.standard)
            .where(recordings.c.part == WHOLE, recordings.c.track == survey.track)
            .limit(1)
        )

    def run(self, *, jobs: int) -> Generator[tuple[str, Done | Failed], None, None]:
        """Each location's outcome, once it is stored. A fault of the machine ends the run."""
        # More threads than children, so that the next files are fetched and hashed meanwhile.
        threads = ThreadPoolExecutor(2 * jobs)
        work = iter(self._survey.work)
        waiting: dict[Future[Entry | Failed], str] = {}
        try:
            while True:
                for location in islice(work, max(_MOST_PER_COMMIT, 4 * jobs) - len(waiting)):
                    waiting[threads.submit(self._outcome, location)] = location
                if not waiting:
                    return
                done = wait(waiting, _COMMIT_EVERY_S).done
                ended = {future: waiting.pop(future) for future in [*waiting] if future in done}
                yield from self._store(
                    {at: f.result() for f, at in ended.items() if not f.exception()}
                )
                for future in ended:
                    future.result()
        finally:
            self._stopping.set()
            threads.shutdown(cancel_futures=True)

    def _outcome(self, location: str) -> Entry | Failed:
        listing = self._survey.listing
        outcome = outcome_of(partial(self._entry, location))
        if isinstance(outcome, Entry):
            return outcome
        harmless = isinstance(outcome, NotAudioError) and not listing.files[location].expected
        lasting = isinstance(outcome, NotAudioError | UndecodableError)
        reason = None if harmless else display_name(str(outcome))
        return Failed(reason, lasting and location not in listing.named)

    def _entry(self, location: str) -> Entry:
        found = self._survey.listing.files[location]
        name, listed = display_name(found.name), (found.stamp, found.modified_at)
        with local_path(location) as path:
            with open_file(path) as file:
                stamp, origin = stamp_of(file), origin_of(file, location, listed, self._disks)
            familiar = origin.content_hash in self._hashes
            moved_from = self._moves.claim(origin) if familiar else None
            stored = self._stored_analysis(origin.content_hash) if familiar else None
            if moved_from and not self._drops_labels:
                stored = self._with_own_labels(moved_from) or stored
            result = stored or self._analyse(path, name)
            with open_file(path) as file:
                if stamp_of(file) != stamp:  # the analysis may be of other content than the hash
                    raise UnreadableFileError(
                        "It changed while it was read. Index it again once it has been written."
                    )
        self._hashes.add(origin.content_hash)
        return Entry(
            self._tenant.owner,
            name,
            WHOLE,
            origin,
            result,
            moved_from,
            self._survey.track,
            settings=self._survey.settings[location],
        )

    def _stored_analysis(self, content_hash: str) -> Result | None:
        """A file that was only moved, copied or touched needs no second analysis."""
        return self._read(self._analysis_of_twin, content_hash=content_hash)

    def _with_own_labels(self, identity: str) -> Result | None:
        """A file that has left the folder for which its bundle was named keeps its labels."""
        own = recordings.c.identity == identity, recordings.c.bundle != self._pool.bundle.id
        result, known = self._read(_ANALYSES.where(*own)), set(self._pool.bundle.manifest.labels)
        return (
            result if result and not known.issuperset(result.analysis.results[0].totals) else None
        )

    def _read(self, query: sa.Select[*tuple[Any, ...]], **values: str) -> Result | None:
        with self._tenant.reading() as connection:
            row = connection.execute(query, values).first()
            chunks = copy_chunks(connection, row.number) if row else None
        if not (row and chunks):  # it may have been replaced this moment
            return None
        packed = Packed(row.document, chunks)
        return Result(unpack_document(row.document), packed, row.standard)

    def _analyse(self, path: Path, name: str) -> Result:
        ahead = 2 * len(self._survey.work) <= self._pool.size
        task = FindingsJob(Job(name, self._options, self._max_duration_s, ahead), keep=True)
        with self._pool.lease() as process:
            findings = task.run_in(process, path, abandoned=self._stopping.is_set)
        return result_of(findings, self._options, self._pool.bundle.manifest)

    def _store(self, outcomes: dict[str, Entry | Failed]) -> list[tuple[str, Done | Failed]]:
        if not outcomes:
            return []
        entries = {at: outcome for at, outcome in outcomes.items() if isinstance(outcome, Entry)}
        failed = {at: outcome for at, outcome in outcomes.items() if isinstance(outcome, Failed)}
        with self._tenant.writing() as connection:
            kept = keep_all(connection, list(entries.values()))
            for location, failure in failed.items():
                if failure.lasting:
                    self._reject(connection, location, failure.reason)
        warnings = (entry.result.analysis.warnings for entry in entries.values())
        return [*zip(entries, map(Done, kept, warnings), strict=True), *failed.items()]

    def _reject(self, connection: sa.Connection, location: str, failure: str | None) -> None:
        identity, stamp = key_of(location), self._survey.listing.files[location].stamp
        connection.execute(rejects.delete().where(rejects.c.identity == identity))
        row = {
            "identity": identity,
            "source": os.fsencode(location),
            "stamp": stamp,
            "bundle": self._pool.bundle.id + self._survey.track,
            "failure": failure,
        }
        connection.execute(rejects.insert(), row)
