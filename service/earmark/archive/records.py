"""One stored recording: reading it, and opening its audio."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.corrections.document import Corrections
from earmark.archive.query.search import recording_of
from earmark.archive.schemas import Recording
from earmark.archive.tenant import Tenant
from earmark.errors import EarmarkError, NotFoundError, SourceUnavailableError, UnreadableFileError
from earmark.options import Options
from earmark.sources.locations import open_location
from earmark.sources.origins import is_unchanged
from earmark.store.encoding import Document, unpack_document
from earmark.store.tables import analyses, contents, recordings

ID = re.compile("[0-9a-f]{32}")
Etags = Collection[str] | None  # those that a writer has seen, or None for any


class StaleError(EarmarkError):
    """The recording has changed since the writer read it."""

    code = "stale"


@dataclass(frozen=True)
class Stored:
    recording: Recording
    document: Document
    corrections: Corrections | None
    row: changes.Row

    @property
    def part(self) -> Options:
        """The range, track and channel that were analysed."""
        track = {"track": self.row.track} if self.row.track else {}
        return Options.model_validate(json.loads(self.row.part or "{}") | track)

    @property
    def location(self) -> str | None:
        return self.row.source and os.fsdecode(self.row.source)


def read_recording(
    tenant: Tenant, connection: sa.Connection, recording_id: str, seen: Etags = None
) -> Stored:
    """In one statement, so that all of it is of one moment."""
    query = changes.ROWS.join_from(contents, analyses).add_columns(
        analyses.c.document, contents.c.corrections
    )
    query = query.where(recordings.c.id == recording_id, tenant.owned)
    row = connection.execute(query).first() if ID.fullmatch(recording_id) else None
    if row is None:
        raise NotFoundError(f"There is no recording {recording_id!r:.80}. A search lists the ids.")
    if seen is not None and row.revision not in seen:
        raise StaleError(
            "The recording has been corrected or analysed again since you read it. Nothing was "
            "changed. Read it again, make your change to that, and send it with the new ETag."
        )
    corrections = row.corrections and Corrections.unpacked(row.corrections)
    return Stored(recording_of(row), unpack_document(row.document), corrections, row)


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
            same = is_unchanged(file, stamp=stored.row.stamp, content_hash=stored.row.content_hash)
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
