"""`earmark forget`."""

from contextlib import suppress
from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.cli import archive_flags as flags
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
    with Archive(key=key) as archive:
        names = {own_id: name for text in recordings for own_id, name in _named(archive, text)}
        corrected = (
            []
            if force
            else [x for own_id, x in names.items() if archive.corrections(own_id, limit=1)]
        )
        if corrected:
            raise InvalidOptionError(
                f"The corrections of {counted(len(corrected), 'recording')}, such as "
                f"{corrected[0]!r}, would be lost. Nothing was forgotten. Add --force to go on."
            )
        for recording_id in names:
            with suppress(NotFoundError):  # someone else was quicker
                archive.forget(recording_id)
    note(f"{counted(len(names), 'recording')} forgotten")


def _named(archive: Archive, reference: str) -> list[tuple[str, str]]:
    """Ids and names. A recording that was pruned is still there if it has left revisions."""
    try:
        return [(recording.id, recording.name) for recording in archive.find(reference)]
    except NotFoundError:
        return [(reference, revision.name) for revision in archive.corrections(reference, limit=1)]
