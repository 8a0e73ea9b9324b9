"""`earmark forget`."""

from contextlib import suppress
from typing import Annotated

import typer

from earmark.archive.query.search import pick
from earmark.archive.records import forget as forget_recording
from earmark.archive.schemas import Filters
from earmark.cli import archive_flags as flags
from earmark.cli.archive_flags import opened_archive
from earmark.cli.output.tables import counted, note
from earmark.errors import InvalidOptionError, NotFoundError


def forget(
    recordings: Annotated[
        list[str], typer.Argument(help="Ids, or the paths of files, folders or s3:// prefixes.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Delete their corrections too.")] = False,
    key: flags.Key = None,
) -> None:
    """Take recordings out of the archive. Their files are not touched."""
    with opened_archive(key) as archive:
        picked = pick(archive, recordings, Filters())
        corrected = [recording.name for recording in picked if recording.corrected]
        if corrected and not force:
            raise InvalidOptionError(
                f"The corrections of {counted(len(corrected), 'recording')}, such as "
                f"{corrected[0]!r}, would be lost. Nothing was forgotten. Add --force to go on."
            )
        for recording in picked:
            with suppress(NotFoundError):  # someone else was quicker
                forget_recording(archive, recording.id)
    note(f"{counted(len(picked), 'recording')} forgotten")
