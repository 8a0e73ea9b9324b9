"""Keeps up with a logger: each file is indexed once it has stopped growing."""

import math
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import watchfiles

from earmark.errors import Blame, EarmarkError
from earmark.sources.listing import Listing
from earmark.sources.locations import in_bucket
from earmark.sources.origins import stamp_of_status

# Network disks and buckets send no events, so everything is listed this often in any case.
LOOK_EVERY_S = 30.0
# A writer that buffers grows its file in such blocks, and at 32 kbit/s ffmpeg fills one a minute.
_BLOCK_BYTES, _BLOCK_PATIENCE = 1 << 15, 18
_TICK_S, _RETRY_S = 0.25, 5.0
_RETRY_LOOKS = 10
# Listing takes no more than this share of the time.
_LISTING_SHARE = 0.05


@dataclass
class Watcher:
    list_files: Callable[[], Listing]
    index: Callable[[Listing], bool]  # False if a file failed, which may be for now only
    on_fault: Callable[[Exception], None]
    settle_s: float
    stop: threading.Event
    look_every_s: float = LOOK_EVERY_S
    _stamps: dict[str, tuple[str, float]] = field(default_factory=dict)  # and since when
    _growing: set[str] = field(default_factory=set)
    _indexed: dict[str, str] | None = None  # the stamps, and the problems of what has none
    _retry_at: float = math.inf
    _folders: list[str] = field(default_factory=list)

    def run(self) -> None:
        """Until `stop` is set. A fault of the machine is told, and outlasted."""
        while not self.stop.is_set():
            folders = self._folders
            with closing(self._events(folders)) as events:
                next(events)  # from here on, none is missed
                try:
                    pause_s = self._look()
                except (EarmarkError, OSError) as error:
                    if getattr(error, "blame", None) is Blame.INPUT or isinstance(
                        error, BrokenPipeError
                    ):
                        raise
                    self.on_fault(error)
                    self._indexed = None
                    self.stop.wait(min(_RETRY_S, self.look_every_s))
                    continue
                if folders == self._folders:
                    self._wait(events, pause_s)

    def _look(self) -> float:
        """How long to leave the disk alone."""
        began = time.monotonic()
        listing, before = self.list_files(), self._stamps
        now = time.monotonic()
        places = {*listing.roots, *map(os.path.dirname, listing.named)}
        self._folders = sorted(place for place in places if not in_bucket(place))
        self._stamps = {
            at: known if (known := before.get(at)) and known[0] == file.stamp else (file.stamp, now)
            for at, file in listing.files.items()
        }
        self._growing = {at for at in listing.files if not self._has_settled(at, now)}
        for location in self._growing:
            del listing.files[location]
        state = {file.location: file.problem or file.stamp for file in listing.entries}
        if (state != self._indexed or now >= self._retry_at) and (state or not self._growing):
            self._retry_at = (
                math.inf if self.index(listing) else now + _RETRY_LOOKS * self.look_every_s
            )
            self._indexed = state
        return (now - began) / _LISTING_SHARE

    def _has_settled(self, location: str, now: float) -> bool:
        """By this machine's own clock, since a file server's may be wrong."""
        if in_bucket(location):  # an object appears whole
            return True
        stamp, since = self._stamps[location]
        in_blocks = int(stamp.partition(" ")[0]) % _BLOCK_BYTES == 0
        return now - since >= self.settle_s * (_BLOCK_PATIENCE if in_blocks else 1)

    def _wait(self, events: Iterator[set[str]], pause_s: float) -> None:
        began, stirred = time.monotonic(), False
        for paths in events:
            now = time.monotonic()
            stirred |= bool(paths - self._growing)
            due = stirred or now - began >= self.look_every_s
            if self.stop.is_set() or (due and now - began >= pause_s) or self._one_is_done(now):
                return

    def _one_is_done(self, now: float) -> bool:
        """Asks only the growing files, of which a logger always has one."""
        for location in [at for at in self._growing if self._has_settled(at, now)]:
            try:
                stamp, _ = stamp_of_status(os.stat(location))
            except OSError:
                return True
            if stamp == self._stamps[location][0]:
                return True
            self._stamps[location] = stamp, now
        return False

    def _events(self, folders: list[str]) -> Generator[set[str], None, None]:
        """The paths that have changed, at every tick and without end."""
        with suppress(OSError, RuntimeError):  # a disk is away, or the system has no watches left
            for changes in (
                watchfiles.watch(
                    *folders,
                    watch_filter=None,
                    debounce=round(1000 * _TICK_S),
                    rust_timeout=round(1000 * _TICK_S),
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                )
                if folders
                else ()
            ):
                yield {path for _, path in changes}
        while True:
            yield set()
            self.stop.wait(_TICK_S)
