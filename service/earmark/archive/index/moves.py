"""Tells a file that has moved from a copy: after a move, nothing is at the old location."""

import os
import threading
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from earmark.archive.tenant import Tenant
from earmark.errors import StoreError
from earmark.sources.locations import in_bucket, object_at
from earmark.sources.mounts import Disks, Presence
from earmark.sources.names import folded
from earmark.sources.origins import Origin
from earmark.store.tables import recordings

_COARSEST_DATE_S = 2.0  # FAT


@dataclass(frozen=True)
class _Twin:
    """A recording with the same content."""

    identity: str
    location: str
    modified_at: float
    presence: Presence


class _Twins:
    """Arranged so that thousands of equal files cost no more, each, than one."""

    def __init__(self, twins: list[_Twin]) -> None:
        self._by_path = {folded(twin.location): twin for twin in twins}
        self._locations = {twin.location for twin in twins}
        self._gone = {t.identity: t for t in twins if t.presence is Presence.GONE}
        self._absent_by_name: dict[str, dict[str, _Twin]] = defaultdict(dict)
        for twin in twins:
            if twin.presence is not Presence.PRESENT:
                self._absent_by_name[os.path.basename(twin.location)][twin.identity] = twin

    def claim(self, location: str, modified_at: float) -> str | None:
        if location in self._locations:
            return None
        if (respelt := self._by_path.get(folded(location))) and not in_bucket(location):
            with suppress(OSError):  # some disks open a file under any case of its name
                if os.path.samefile(respelt.location, location):
                    return respelt.identity
        # A disk that is away may be back under another path, with the same names and dates.
        namesakes = (
            twin
            for twin in self._absent_by_name[os.path.basename(location)].values()
            if twin.presence is Presence.GONE
            or abs(twin.modified_at - modified_at) <= _COARSEST_DATE_S
        )
        twin = next(namesakes, None) or next(iter(self._gone.values()), None)
        if twin is None:
            return None
        self._gone.pop(twin.identity, None)
        del self._absent_by_name[os.path.basename(twin.location)][twin.identity]
        return twin.identity


class Moves:
    """Gives out each vacated recording once. `present` holds locations that need no look."""

    def __init__(
        self,
        tenant: Tenant,
        part: str,
        *,
        present: Container[str] = (),
        most_twins: int | None = None,
    ) -> None:
        columns = recordings.c["identity", "source", "trail", "modified_at"]
        self._query = (
            sa.select(*columns)
            .where(tenant.owned, recordings.c.part == part, recordings.c.source.is_not(None))
            .where(recordings.c.content_hash == sa.bindparam("content_hash"))
            .order_by(recordings.c.corrected.desc(), recordings.c.number)
            .limit(most_twins)
        )
        self._tenant = tenant
        self._present = present
        self._disks = Disks()
        self._lock = threading.Lock()
        self._twins: dict[str, _Twins] = {}

    def claim(self, origin: Origin) -> str | None:
        """The identity of the recording whose file this was."""
        if origin.location is None:
            return None
        with self._lock:
            twins = self._twins.get(origin.content_hash) or self._find_twins(origin)
            return twins.claim(origin.location, origin.modified_at)

    def _find_twins(self, origin: Origin) -> _Twins:
        with self._tenant.reading() as connection:
            rows = connection.execute(self._query, {"content_hash": origin.content_hash}).all()
        found = []
        for row in rows:
            location = os.fsdecode(row.source)
            here = location == origin.location or location in self._present
            presence = Presence.PRESENT if here else self._presence(location, row.trail)
            found.append(_Twin(row.identity, location, row.modified_at, presence))
        twins = _Twins(found)
        if any(twin.location != origin.location for twin in found):
            self._twins[origin.content_hash] = twins
        return twins

    def _presence(self, location: str, trail: str) -> Presence:
        if not in_bucket(location):
            return self._disks.presence(location, trail)
        try:
            return Presence.PRESENT if object_at(location) else Presence.GONE
        except StoreError:
            return Presence.OUT_OF_REACH
