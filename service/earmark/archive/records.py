"""One stored recording: reading it, correcting it and forgetting it."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.corrections import Corrections, revised
from earmark.archive.query.search import recording_of
from earmark.archive.schemas import Recording
from earmark.archive.tenant import Archive
from earmark.errors import EarmarkError, NotFoundError, SourceUnavailableError, UnreadableFileError
from earmark.options import Options
from earmark.results import Segment
from earmark.sources.locations import open_location
from earmark.sources.origins import is_unchanged
from earmark.store.encoding import Document, unpack_document
from earmark.store.tables import analyses, corrections, recordings

_ID = re.compile("[0-9a-f]{32}")
Revisions = Collection[str] | None  # those that a writer has seen, or None for any


class StaleError(EarmarkError):
    """The recording has changed since the writer read it."""

    code = "stale"


@dataclass(frozen=True)
class Stored:
    recording: Recording
    revision: str
    document: Document
    corrections: Corrections | None
    scores: bytes
    peaks: bytes
    part: Options  # the range, track and channel that were analysed
    location: str | None
    stamp: str
    content_hash: str


def read_recording(archive: Archive, recording_id: str) -> Stored:
    with archive.reading() as connection:
        return _stored(_row(archive, connection, recording_id))


def correct(
    archive: Archive, recording_id: str, segments: Sequence[Segment], seen: Revisions
) -> Stored:
    """Make `segments` the recording's whole list."""
    with archive.writing() as connection:
        row = _row(archive, connection, recording_id, seen)
        before = _stored(row)
        after = revised(before.document.analysis, before.corrections, segments)
        changes.delete_corrections(connection, row.number)
        if after:
            subject = changes.subject_of(row.owner, row.content_hash, row.part)
            values = {"recording": row.number, "subject": subject}
            connection.execute(corrections.insert(), values | {"document": after.model_dump_json()})
        changes.refresh(connection, row.number)
        return _stored(_row(archive, connection, recording_id))


def forget(archive: Archive, recording_id: str, seen: Revisions = None) -> None:
    """Its corrections go too. Its file is not touched."""
    with archive.writing() as connection:
        number = _row(archive, connection, recording_id, seen).number
        changes.delete_corrections(connection, number)
        connection.execute(recordings.delete().where(recordings.c.number == number))


@contextmanager
def open_audio(stored: Stored) -> Iterator[BinaryIO]:
    """The very content that was analysed, or else an error."""
    if stored.location is None:
        raise SourceUnavailableError(
            "This recording was uploaded, and the audio of an upload is not kept. "
            "Index the file where it lies, or give it to a batch as a source."
        )
    with ExitStack() as opened:
        try:
            file = opened.enter_context(open_location(stored.location))
            same = is_unchanged(file, stamp=stored.stamp, content_hash=stored.content_hash)
        except (NotFoundError, UnreadableFileError) as error:
            raise SourceUnavailableError(
                f"{stored.recording.source} is gone or cannot be read. Mount its disk, or index "
                "the folder to which it has moved."
            ) from error
        if not same:
            raise SourceUnavailableError(
                f"{stored.recording.source} has changed since it was analysed. Index it again."
            )
        yield file


def _row(
    archive: Archive, connection: sa.Connection, recording_id: str, seen: Revisions = None
) -> changes.Row:
    """In one statement, so that all of it is of one revision."""
    packed = (analyses.c.document, analyses.c.scores, analyses.c.peaks)
    query = (
        sa.select(recordings, *packed, corrections.c.document.label("corrections"))
        .select_from(recordings.join(analyses).outerjoin(corrections))
        .where(recordings.c.id == recording_id, archive.owned)
    )
    row = connection.execute(query).first() if _ID.fullmatch(recording_id) else None
    if row is None:
        raise NotFoundError(f"There is no recording {recording_id!r:.80}. A search lists the ids.")
    if seen is not None and row.revision not in seen:
        raise StaleError(
            "The recording has been corrected or analysed again since you read it. Nothing was "
            "changed. Read it again, make your change to that, and send it with the new ETag."
        )
    return row


def _stored(row: changes.Row) -> Stored:
    return Stored(
        recording=recording_of(row),
        revision=row.revision,
        document=unpack_document(row.document),
        corrections=changes.parse_corrections(row.corrections),
        scores=row.scores,
        peaks=row.peaks,
        part=Options.model_validate_json(row.part or "{}"),
        location=row.source and os.fsdecode(row.source),
        stamp=row.stamp,
        content_hash=row.content_hash,
    )
