"""A whole run of the index."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import Any

from earmark.archive.corrections.heirs import settle
from earmark.archive.corrections.revisions import missed_by
from earmark.archive.index.adoption import adopt
from earmark.archive.index.prune import find_missing, prune
from earmark.archive.index.scan import Survey, labels_at_risk, survey, ungate
from earmark.archive.index.source_settings import DEFAULT, Remembered, SourceSettings
from earmark.archive.index.starts import apply_settings, remarks_on
from earmark.archive.query.reports import prepare_reports
from earmark.archive.schemas import Kept, Summary
from earmark.archive.tenant import Tenant
from earmark.clock import format_time
from earmark.processes.pool import ProcessPool
from earmark.settings import NO_KEY
from earmark.sources.listing import File, Listing

Progress = Callable[[Iterable[Any], int], Iterable[Any]]  # wraps outcomes, given their number


@dataclass
class IndexRun:
    """The summary is true at every moment, so it can be shown for a run that was cut short."""

    tenant: Tenant
    pool_for: Callable[[str | None], AbstractContextManager[ProcessPool]]  # a bundle's folder
    jobs: int
    max_duration_s: float = math.inf
    progress: Progress | None = None
    summary: Summary = field(default_factory=Summary)
    key_is_proven: bool = True
    drops_labels: bool = False  # the user has named the bundle, and so knows what it finds
    on_kept: Callable[[Kept], None] = lambda kept: None
    _bereft: set[str] = field(default_factory=set)  # ids whose corrections were set aside
    _touched: dict[str, None] = field(default_factory=dict)  # ids that may have a new start
    _joined: set[str] = field(default_factory=set)

    def index(
        self, listing: Listing, given: SourceSettings, *, pruning: bool = False, retry: bool = False
    ) -> None:
        tenant, summary = self.tenant, self.summary
        # If this process opened and closed one of its SQLite files, it would lose its locks on it.
        for ending in ("", "-wal", "-shm"):
            listing.files.pop(f"{tenant.engine.url.database}{ending}", None)
        summary.failures |= {at: file.problem or "" for at, file in listing.failures.items()}
        self._adopt(listing)
        ungate(tenant, listing)
        known: set[str] = set()
        remembered = Remembered(tenant)
        remembered.remember([*listing.roots, *listing.named], given)
        settings = {location: remembered.at(location) for location in listing.files}
        self._touched = dict.fromkeys(apply_settings(tenant, listing, settings))
        for (folder, track), files in self._groups(listing, settings, given).items():
            with self.pool_for(folder) as pool:
                found = survey(tenant, listing, files, pool.bundle, track, retry=retry)
                known, found.settings = known or found.known, settings
                self._work(found, pool)
        self._follow_up(listing, known, pruning=pruning)
        summary.remarks += remarks_on(tenant, list(self._touched))
        prepare_reports(tenant, list(self._joined.union(self._touched)))
        self._joined.clear()

    def _adopt(self, listing: Listing) -> None:
        copy = not self.key_is_proven
        if self.tenant.owner != NO_KEY and (count := adopt(self.tenant, listing, copy=copy)):
            self.summary.counts["given to this key"] += count
            if copy:
                self.summary.remarks.append(
                    "The key cannot be checked, because EARMARK_API_KEYS is not set here. So it "
                    "got copies, and the archive of no key keeps its recordings."
                )

    def _groups(
        self, listing: Listing, settings: Mapping[str, SourceSettings], given: SourceSettings
    ) -> dict[tuple[str | None, str], Sequence[File]]:
        """The files by their bundle and track."""
        by_settings = defaultdict(list)
        for location, file in listing.files.items():
            own = settings[location]
            by_settings[given.bundle or own.bundle, given.track or own.track].append(file)
        groups: dict[tuple[str | None, str], Sequence[File]] = {}
        for key, files in by_settings.items() or [((given.bundle, None), [])]:
            folder, track = (None if value == DEFAULT else value for value in key)
            groups[folder, track or ""] = [*groups.get((folder, track or ""), ()), *files]
        return groups

    def _work(self, found: Survey, pool: ProcessPool) -> None:
        summary = self.summary
        summary.counts["unchanged"] += found.unchanged
        for location, reason in found.rejected.items():
            summary.add_failure(location, reason)
        if found.work and not self.drops_labels:
            self._spare_own_labels(found, pool)
        if not found.work:
            return
        # Imported here, so that a run with nothing to do ends sooner.
        from earmark.archive.index.indexer import Failed, Indexer
        from earmark.archive.index.joins import hear_joins

        indexer = Indexer(
            self.tenant,
            found,
            pool,
            max_duration_s=self.max_duration_s,
            drops_labels=self.drops_labels,
        )
        with closing(indexer.run(jobs=self.jobs)) as outcomes:
            shown = self.progress(outcomes, len(found.work)) if self.progress else outcomes
            for location, outcome in shown:
                if isinstance(outcome, Failed):
                    summary.add_failure(location, outcome.reason)
                    continue
                kept = outcome.kept
                summary.counts[kept.change] += 1
                self._touched[kept.id] = None
                self.on_kept(kept)
                summary.remarks += [f"{location}: {notice.detail}" for notice in outcome.warnings]
                self._bereft.update(filter(None, [kept.id * kept.set_aside, kept.replaced]))
        joined = hear_joins(self.tenant, pool, found.track, list(self._touched), jobs=self.jobs)
        self._joined.update(joined)

    def _spare_own_labels(self, found: Survey, pool: ProcessPool) -> None:
        if at_risk := labels_at_risk(self.tenant, found, pool.bundle):
            found.work = [location for location in found.work if location not in at_risk]
            self.summary.counts["left with their own labels"] += len(at_risk)
            self.summary.remarks.append(
                f"Some recordings have labels that this bundle lacks "
                f"({', '.join(sorted(set().union(*at_risk.values())))}), so they were not analysed "
                "again. Name their bundle with --bundle, or give `--bundle default` to drop them."
            )

    def _follow_up(self, listing: Listing, known: set[str], *, pruning: bool) -> None:
        """What concerns the files that are gone, and the corrections that have lost their sound."""
        tenant, summary = self.tenant, self.summary
        missing = find_missing(tenant, listing, known)
        if pruning:
            forgotten = prune(tenant, listing, missing)
            summary.counts["forgotten"] += len(forgotten)
            self._bereft.update(own_id for own_id, corrected in forgotten.items() if corrected)
        else:
            summary.counts["gone (--prune forgets them)"] += len(missing.gone)
        for root, count in missing.in_doubt.items():
            summary.counts["out of reach"] += count
            summary.remarks.append(
                f"{root}: A disk or folder seems to be away, so the archive keeps its recordings. "
                "If the files are gone for good, name their folder to `earmark forget`."
            )
        for name in settle(tenant, set() if pruning else set(missing.gone.values())):
            summary.remarks.append(f"{name}: Corrections have followed their sound to this file.")
        for name, seconds in missed_by(tenant, self._bereft):
            summary.remarks.append(
                f"{name}: The corrections of {format_time(seconds)} were set aside, because that "
                "sound is gone. They apply again wherever it is indexed. "
                "`earmark corrections --detached` lists them."
            )
