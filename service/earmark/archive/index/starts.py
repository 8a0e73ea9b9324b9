"""Puts recordings on the clock. It needs neither their files nor a new analysis."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.index.scan import listed
from earmark.archive.index.source_settings import SourceSettings
from earmark.archive.tenant import Tenant, in_chunks
from earmark.dates import HOUR_MS, on_the_clock, readings
from earmark.sources.listing import Listing
from earmark.sources.path_times import looks_dated
from earmark.sources.starts import StartedFrom, start_columns
from earmark.store.analyses import read_document
from earmark.store.tables import recordings

_NEAR_MS = 26 * HOUR_MS
# A logger closes its file when it ends. A date further off is that of a copy.
_CLOSED_WITHIN_MS = HOUR_MS // 3
# What a logger adds when a name is taken.
_SECOND_NAME = re.compile(rb"(?:[ /_.-]*\(\d\)|[ /_.-](?:\d|[ab]|dst))$", re.IGNORECASE)
_ORIGINS = {
    StartedFrom.GIVEN: "as given",
    StartedFrom.CLOCK: "by --clock",
    StartedFrom.PATH: "from the path",
    StartedFrom.BWF: "from the broadcast WAV's header",
    StartedFrom.CONTAINER: "from the container's creation time",
}


def apply_settings(
    tenant: Tenant, listing: Listing, settings: Mapping[str, SourceSettings]
) -> list[str]:
    """To the recordings that were indexed under others. Returns their ids."""
    different = set({id(own): own for own in settings.values()}.values())  # hashing each is slow
    merged = cache(SourceSettings.over)
    if not any(own.over("") for own in different):
        return []
    with tenant.reading() as connection:
        stored = sa.select(recordings.c.settings).where(*listed(tenant, listing))
        texts = connection.scalars(stored.distinct()).all()
        if all(own.over(text) == text for own in different for text in texts):
            return []
        rows = connection.execute(stored.add_columns(recordings.c.id, recordings.c.source)).all()
    due = [
        own_id
        for text, own_id, source in rows
        if (own := settings.get(os.fsdecode(source))) and merged(own, text) != text
    ]
    for ids in in_chunks(due):
        with tenant.writing() as connection:
            for row in connection.execute(changes.ROWS.where(recordings.c.id.in_(ids))).all():
                if own := settings.get(os.fsdecode(row.source)):
                    _apply(connection, row, merged(own, row.settings))
            settle_doubled_hours(connection, tenant.owner, ids)
    return due


def _apply(connection: sa.Connection, row: changes.Row, settings: str) -> None:
    audio = read_document(connection, row.analysis).analysis.audio
    columns = clock_columns(os.fsdecode(row.source), settings, audio.recorded_at, row.part)
    connection.execute(recordings.update().filter_by(number=row.number), columns)
    if changes.silence_level(settings) != changes.silence_level(row.settings):
        changes.refresh(connection, row.id)


def clock_columns(
    path: str, settings: str, recorded_at: str | None, part: str
) -> dict[str, object]:
    given = {k: v for k, v in json.loads(settings or "{}").items() if k != "silence"}
    columns = start_columns(path, changes.offset_ms(part), part, recorded_at=recorded_at, **given)
    return columns | {"settings": settings}


def settle_doubled_hours(connection: sa.Connection, owner: str, ids: Collection[str]) -> None:
    """Decide anew, around these recordings, which of a doubled hour's two readings each file has.

    A file's date tells, if it is that of the file's end. Otherwise a file takes the first reading
    unless another of its feed lies there.
    """
    started, zone = recordings.c.started_ms, recordings.c.zone
    spans = sa.select(zone, sa.func.min(started), sa.func.max(started)).group_by(zone)
    for name, first, last in connection.execute(spans.where(recordings.c.id.in_(ids))).all():
        if name is None:
            continue
        own = sa.select(recordings).where(recordings.c.owner == owner, zone == name)
        doubled = own.where(
            started.between(first - _NEAR_MS, last + _NEAR_MS), recordings.c.doubled.is_not(None)
        )
        nights = {row.started_ms // _NEAR_MS: row.started_ms for row in connection.execute(doubled)}
        for night in nights.values():
            near = own.where(started.between(night - _NEAR_MS, night + _NEAR_MS))
            for number, columns in _placed(connection.execute(near).all()):
                connection.execute(recordings.update().filter_by(number=number), columns)


def _placed(rows: Sequence[changes.Row]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The columns that change."""
    taken: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    for row in rows:
        if row.doubled is None:
            taken[row.feed].append((row.started_ms, row.started_ms + row.duration_ms))
    steady, known = set(taken), {row.doubled or row.feed for row in rows}
    choices = {row: _choices(row) for row in rows if row.doubled is not None}
    for row in sorted(
        choices, key=lambda r: (len(choices[r]), len(r.doubled), r.modified_at // 60, r.name)
    ):
        feed, plain = row.doubled, _SECOND_NAME.sub(b"", row.doubled)
        feed = plain if feed not in steady and plain in known else feed
        start, *later = choices[row]
        end = start + row.duration_ms
        shared = sum(max(0, min(end, b) - max(start, a)) for a, b in taken[feed])
        start = later[0] if later and 2 * shared > row.duration_ms else start
        taken[feed].append((start, start + row.duration_ms))
        if (start, feed) != (row.started_ms, row.feed):
            yield row.number, {"started_ms": start, "feed": feed}


def _choices(row: changes.Row) -> list[int]:
    offset = changes.offset_ms(row.part)
    shown = on_the_clock(row.started_ms - offset, row.zone).replace(tzinfo=None)
    starts = [instant + offset for instant in readings(shown, row.zone)]
    closed = 1000 * row.modified_at - row.duration_ms
    return [start for start in starts if abs(start - closed) < _CLOSED_WITHIN_MS] or starts


def remarks_on(tenant: Tenant, ids: Sequence[str]) -> list[str]:
    """Where these recordings got their starts."""
    counts, unread, unfit = Counter[str](), list[str](), list[str]()
    columns = recordings.c["name", "started_from", "zone", "settings"]
    for own in in_chunks(ids):
        with tenant.reading() as connection:
            rows = connection.execute(sa.select(*columns).where(recordings.c.id.in_(own))).all()
        for row in rows:
            origin = row.started_from
            if origin:
                counts[f"{_ORIGINS[origin]} ({row.zone})"] += 1
            if origin in (StartedFrom.GIVEN, StartedFrom.CLOCK):
                continue
            if "clock" in json.loads(row.settings or "{}"):
                unfit.append(row.name)
            elif origin != StartedFrom.PATH and looks_dated(row.name):
                unread.append(row.name)
    remarks = []
    if counts:
        told = [f"{count:,} {origin}" for origin, count in counts.most_common()]
        undated = len(ids) - counts.total()
        remarks.append(f"Starts: {', '.join(told + [f'{undated:,} undated'] * bool(undated))}.")
    if unfit:
        remarks.append(f"--clock does not fit {_some(unfit)}. Check the pattern.")
    if unread:
        remarks.append(
            f"No start was taken from {_some(unread)}, where the date can be read in several ways "
            "or has no time. Say how to read it, as with --clock '%d-%m-%Y_%H%M'."
        )
    return remarks


def _some(names: Sequence[str]) -> str:
    return min(names) + f" and {len(names) - 1:,} more" * (len(names) > 1)
