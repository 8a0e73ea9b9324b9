"""A whole run of the index."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from earmark.archive.index.prune import find_missing, prune
from earmark.archive.index.scan import Survey, adopt, read_known, survey
from earmark.archive.schemas import Summary
from earmark.archive.tenant import Archive
from earmark.processes.pool import ProcessPool
from earmark.settings import NO_KEY
from earmark.sources.listing import Listing


@dataclass
class IndexRun:
    """The summary is true at every moment, so it can be shown for a run that was cut short."""

    archive: Archive
    pool: ProcessPool
    jobs: int
    max_duration_s: float = math.inf
    track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda outcomes, total: outcomes
    summary: Summary = field(default_factory=Summary)

    def index(self, listing: Listing, *, pruning: bool = False, retry: bool = False) -> None:
        found, summary = self._survey(listing, retry=retry), self.summary
        summary.counts["unchanged"] += found.unchanged
        for location, reason in found.rejected.items():
            summary.add_failure(location, reason)
        if found.work:
            self._work(found)
        missing = find_missing(self.archive, found)
        if pruning:
            summary.counts["forgotten"] += prune(self.archive, found, missing)
        else:
            summary.counts["gone (--prune forgets them)"] += len(missing.gone)
        for root, count in missing.in_doubt.items():
            summary.counts["out of reach"] += count
            summary.remarks.append(
                f"{root}: A disk or folder seems to be away, so the archive keeps its recordings. "
                "If the files are gone for good, name their folder to `earmark forget`."
            )

    def _survey(self, listing: Listing, *, retry: bool) -> Survey:
        archive = self.archive
        # If this process opened and closed one of its SQLite files, it would lose its locks on it.
        for ending in ("", "-wal", "-shm"):
            listing.files.pop(f"{archive.engine.url.database}{ending}", None)
        self.summary.failures |= {at: f.problem or "" for at, f in listing.failures.items()}
        adopted = 0 if archive.owner == NO_KEY else adopt(archive, listing)
        self.summary.counts["given to this key"] += adopted
        return survey(
            listing, read_known(archive, listing.prefix, self.pool.bundle.id), retry=retry
        )

    def _work(self, found: Survey) -> None:
        # Imported here, so that a run with nothing to do ends sooner.
        from earmark.archive.index.indexer import Failed, Indexer

        indexer = Indexer(self.archive, found, self.pool, max_duration_s=self.max_duration_s)
        with closing(indexer.run(jobs=self.jobs)) as outcomes:
            for location, outcome in self.track(outcomes, len(found.work)):
                if isinstance(outcome, Failed):
                    self.summary.add_failure(location, outcome.reason)
                    continue
                self.summary.counts[outcome.change] += 1
                if outcome.corrections_set_aside:
                    self.summary.remarks.append(
                        f"{location}: It holds another sound now, so its corrections were set "
                        "aside. They apply again wherever the earlier file is indexed."
                    )
