"""What `Archive.index` does with its arguments: one run, or a run whenever a file is finished."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from earmark.archive.index.run import IndexRun
from earmark.archive.index.source_settings import DEFAULT, SourceSettings
from earmark.archive.records import read_recording
from earmark.archive.schemas import Change, Kept, Recording, Summary
from earmark.errors import InvalidOptionError, NotFoundError
from earmark.sources.listing import Listing

_NEWS = (Change.NEW, Change.CHANGED, Change.REANALYSED)


@dataclass
class IndexSession:
    run: IndexRun
    list_files: Callable[[], Listing]
    given: SourceSettings
    pruning: bool
    retry: bool
    on_recording: Callable[[Recording, Change], None] | None
    _untold: deque[Kept] = field(default_factory=deque)  # they outlast a database that is away
    _fault: str | None = None
    _said: set[object] = field(default_factory=set)  # in the last round

    def once(self) -> None:
        self._index(self._listing(), self.run.summary)

    def watch(
        self, settle_s: float, stop: threading.Event, on_summary: Callable[[Summary], None]
    ) -> None:
        from earmark.archive.index.watch import Watcher

        def index(listing: Listing) -> bool:
            summary = Summary(remarks=[] if self._said else self.run.summary.remarks[:])
            try:
                self._index(listing, summary)
            finally:
                self._tell(summary, on_summary)
            self.retry, self._fault = False, None
            return not summary.failures

        def on_fault(error: Exception) -> None:
            if (remark := f"{error} The watch goes on.") != self._fault:
                on_summary(Summary(remarks=[remark]))
            self._fault = remark

        Watcher(self._listing, index, on_fault, settle_s, stop).run()

    def _listing(self) -> Listing:
        listing = self.list_files()
        if self.given.started_at not in (None, DEFAULT) and (
            listing.roots or len(listing.named) > 1
        ):
            raise InvalidOptionError(
                "--started-at is the start of one file. Name only that, or use --clock for many."
            )
        return listing

    def _index(self, listing: Listing, summary: Summary) -> None:
        self._pass_on()
        run = replace(self.run, summary=summary, on_kept=self._kept)
        run.index(listing, self.given, pruning=self.pruning, retry=self.retry)

    def _kept(self, kept: Kept) -> None:
        if self.on_recording and kept.change in _NEWS:
            self._untold.append(kept)
            self._pass_on()

    def _pass_on(self) -> None:
        while self.on_recording and self._untold:
            tenant, kept, stored = self.run.tenant, self._untold[0], None
            with suppress(NotFoundError), tenant.reading() as connection:
                stored = read_recording(tenant, connection, kept.id)
            self._untold.popleft()
            if stored:
                self.on_recording(stored.recording, kept.change)

    def _tell(self, summary: Summary, on_summary: Callable[[Summary], None]) -> None:
        """What the last round said is not said again."""
        news = Summary(
            summary.counts,
            [remark for remark in summary.remarks if remark not in self._said],
            {at: why for at, why in summary.failures.items() if (at, why) not in self._said},
        )
        changes = {
            what: n for what, n in (+summary.counts).items() if what in (*_NEWS, Change.MOVED)
        }
        if changes or news.remarks or news.failures or not self._said:
            on_summary(news)
        self._said = {None, *summary.remarks, *summary.failures.items()}
        self.run.summary.counts.update(changes)
