"""The steps that every change to a recording is made of. The caller holds the writers' turn.

Only a person deletes corrections. When their file goes or becomes another sound, they pass to a
copy of it, or else wait until one is indexed.
"""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from earmark.archive.corrections import Corrections, corrected
from earmark.archive.tenant import key_of
from earmark.intervals import intersection, seconds_in
from earmark.results import Analysis
from earmark.store.encoding import pack_segments, segment_table, unpack_document
from earmark.store.tables import analyses, corrections, label_totals, recordings

Row = sa.Row[*tuple[Any, ...]]  # of `recordings`
MUSIC, SPEECH = "music", "speech"


def subject_of(owner: str, content_hash: str, part: str) -> str:
    """What corrections are about, wherever it lies."""
    return key_of(owner, content_hash, part)


def parse_corrections(document: str | None) -> Corrections | None:
    return Corrections.model_validate_json(document) if document else None


def refresh(connection: sa.Connection, number: int) -> None:
    """Follow a change to the recording's analysis or corrections, under a new revision."""
    query = sa.select(analyses.c.document, corrections.c.document.label("corrections"))
    query = query.outerjoin(corrections, corrections.c.recording == analyses.c.recording)
    row = connection.execute(query.where(analyses.c.recording == number)).one()
    derived = derive(unpack_document(row.document).analysis, parse_corrections(row.corrections))
    connection.execute(recordings.update().where(recordings.c.number == number), derived.recording)
    connection.execute(
        analyses.update().where(analyses.c.recording == number), {"segments": derived.segments}
    )
    connection.execute(label_totals.delete().where(label_totals.c.recording == number))
    connection.execute(label_totals.insert().values(recording=number), derived.label_totals)


def set_corrections_aside(connection: sa.Connection, row: Row) -> None:
    copies = sa.select(recordings.c.number).where(
        recordings.c.content_hash == row.content_hash,
        recordings.c.owner == row.owner,
        recordings.c.part == row.part,
        ~recordings.c.corrected,
    )
    heir = connection.scalar(copies.limit(1))
    own = corrections.c.recording == row.number
    connection.execute(corrections.update().where(own).values(recording=heir))
    if heir is not None:
        refresh(connection, heir)


def claim_corrections(connection: sa.Connection, subjects: Mapping[int, str]) -> list[int]:
    """Give recordings the newest corrections that wait for their subjects. Returns the takers."""
    waiting = sa.select(corrections.c.subject, corrections.c.number).where(
        corrections.c.subject.in_(subjects.values()), corrections.c.recording.is_(None)
    )
    rows = connection.execute(waiting.order_by(corrections.c.number))
    newest, takers = {row.subject: row.number for row in rows}, []
    for number, subject in subjects.items():
        if subject in newest:
            claim = corrections.update().where(corrections.c.number == newest.pop(subject))
            connection.execute(claim.values(recording=number))
            takers.append(number)
    return takers


def retitle_corrections(connection: sa.Connection, number: int, subject: str) -> None:
    own = corrections.c.recording == number
    connection.execute(corrections.update().where(own).values(subject=subject))


def delete_corrections(connection: sa.Connection, number: int) -> None:
    connection.execute(corrections.delete().where(corrections.c.recording == number))


def remove(connection: sa.Connection, number: int) -> None:
    """Forget the recording, and set its corrections aside."""
    own = recordings.c.number == number
    if row := connection.execute(sa.select(recordings).where(own, recordings.c.corrected)).first():
        set_corrections_aside(connection, row)
    connection.execute(recordings.delete().where(own))


@dataclass(frozen=True)
class Derived:
    recording: dict[str, object]  # columns of `recordings`
    label_totals: list[dict[str, object]]  # its rows, without `recording`
    segments: bytes


def derive(analysis: Analysis, corrections: Corrections | None) -> Derived:
    result = corrected(analysis, corrections)
    labels = list(result.totals)
    table = segment_table(result.segments, labels)
    spans = {label: table[table[:, 0] == place, 1:3] for place, label in enumerate(labels)}
    lengths = {label: np.diff(own) for label, own in spans.items()}
    music, speech = (
        [(s.start, s.end) for s in result.segments if s.label == x] for x in (MUSIC, SPEECH)
    )
    return Derived(
        {
            "revision": secrets.token_hex(8),
            "corrected": corrections is not None,
            "duration_ms": round(1000 * analysis.audio.duration),
            "longest_ms": int(np.diff(table[:, 1:3]).max(initial=0)),
            "music_under_speech_ms": round(1000 * seconds_in(intersection(music, speech))),
            "totals": json.dumps(result.totals, separators=(",", ":")),
        },
        [
            {"label": label, "total_ms": int(own.sum()), "longest_ms": int(own.max(initial=0))}
            for label, own in lengths.items()
        ],
        pack_segments(table),
    )
