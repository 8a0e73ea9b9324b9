"""The steps that every change to a recording is made of. The caller holds the writers' turn."""

import json
import secrets
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import sqlalchemy as sa

from earmark.archive.corrections import pieces
from earmark.archive.corrections.document import Corrections, corrected
from earmark.archive.edges import Heard, edge_without_scores, heard_in
from earmark.detection.segments import totals_of
from earmark.intervals import intersection, merged, seconds_in
from earmark.options import SILENCE
from earmark.store.analyses import each_chunk, read_document, release
from earmark.store.encoding import Document, pack_json, pack_segments, segment_table
from earmark.store.keys import key_of
from earmark.store.tables import contents, label_totals, recordings

Row = pieces.Row
MUSIC, SPEECH = "music", "speech"

# A `Row` is one of these.
ROWS = sa.select(recordings, contents.c.analysis, contents.c.subject).join_from(
    recordings, contents
)


def subject_of(owner: str, content_hash: str, part: str) -> str:
    """The same for every copy of a file."""
    return key_of(owner, content_hash, part)


@lru_cache(1000)
def offset_ms(part: str) -> int:
    """How far into its file a recording begins."""
    return round(1000 * float(json.loads(part or "{}").get("start", 0)))


def silence_level(settings: str) -> float | None:
    level = json.loads(settings or "{}").get("silence")
    return None if level is None else float(level)


def refresh(connection: sa.Connection, recording_id: str) -> None:
    """Follow a change to the recording's analysis or pieces, under a new ETag."""
    query = ROWS.add_columns(contents.c.head, contents.c.tail)
    row = connection.execute(query.where(recordings.c.id == recording_id)).one()
    document, number = read_document(connection, row.analysis), row.number
    corrections = pieces.applied(connection, recording_id)
    sides = (None, None) if corrections else (row.head, row.tail)  # a person has heard it
    chunks_of = partial(each_chunk, connection, row.analysis)
    heard = heard_in(document, chunks_of, silence_level(row.settings), sides)
    derived = derive(document, corrections, heard)
    connection.execute(recordings.update().where(recordings.c.number == number), derived.recording)
    connection.execute(contents.update().where(contents.c.recording == number), derived.contents)
    connection.execute(label_totals.delete().where(label_totals.c.recording == number))
    connection.execute(label_totals.insert().values(recording=number), derived.label_totals)


def remove(connection: sa.Connection, row: Row) -> bool:
    """Its revisions stay. True if that has set corrections aside."""
    connection.execute(recordings.delete().where(recordings.c.number == row.number))
    release(connection, [row.analysis])
    return bool(row.corrected) and pieces.set_aside(connection, row.id)


@dataclass(frozen=True)
class Derived:
    recording: dict[str, object]  # columns of `recordings`
    label_totals: list[dict[str, object]]  # its rows, without `recording`
    contents: dict[str, object]


def derive(document: Document, corrections: Corrections | None, heard: Heard) -> Derived:
    """Named sounds that nobody has corrected count in none of the recording's own columns."""
    result, edited = corrected(document, corrections), corrections.edited if corrections else []
    named = [s for s in document.sounds.segments if s.label not in result.totals]
    sounds = list(dict.fromkeys(s.label for s in named))
    if heard.silence is not None and SILENCE not in result.totals:
        totals = result.totals | totals_of(heard.silence, [SILENCE])
        segments = result.segments + heard.silence
        result = result.model_copy(update={"segments": segments, "totals": totals})
    # No rule acts on what a person has changed.
    edges = {label: edge for label, edge in heard.edges.items() if label not in edited}
    edges |= {label: edge_without_scores(document.sounds.rules[label]) for label in sounds}
    duration_ms = round(1000 * document.analysis.audio.duration)
    labels = [*result.totals, *sounds]
    table = segment_table(result.segments + named, labels)
    usual = table[: len(result.segments), 1:3]
    spans = {label: table[table[:, 0] == place, 1:3] for place, label in enumerate(labels)}
    lengths = {label: np.diff(own) for label, own in spans.items()}
    music, speech = (
        [(s.start, s.end) for s in result.segments if s.label == x] for x in (MUSIC, SPEECH)
    )
    return Derived(
        {
            "revision": secrets.token_hex(8),
            "corrected": corrections is not None,
            "duration_ms": duration_ms,
            "unlabelled_ms": max(0, duration_ms - int(np.diff(merged(usual)).sum())),
            "longest_ms": max(
                int(lengths[x].max(initial=0)) * (x != SILENCE) for x in result.totals
            ),
            "music_under_speech_ms": round(1000 * seconds_in(intersection(music, speech))),
            "totals": json.dumps(result.totals, separators=(",", ":")),
        },
        [
            {
                "label": label,
                "total_ms": int(own.sum()),
                "longest_ms": int(own.max(initial=0)),
                "named": label in sounds,
            }
            for label, own in lengths.items()
        ],
        {
            "segments": pack_segments(table),
            "corrections": corrections and pack_json(corrections),
            "sounds": json.dumps(sounds, separators=(",", ":")) if sounds else None,
            "edges": json.dumps(edges, separators=(",", ":")),
        },
    )
