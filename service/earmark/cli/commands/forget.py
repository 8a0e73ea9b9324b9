"""`earmark forget`."""

from contextlib import suppress
from typing import Annotated, NamedTuple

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
        named = {own.id: own for text in recordings for own in _named(archive, text)}
        revised = set() if force else {revision.recording for revision in archive.corrections()}
        corrected = [own.name for own in named.values() if own.corrected or own.id in revised]
        if corrected and not force:
            raise InvalidOptionError(
                f"The corrections of {counted(len(corrected), 'recording')}, such as "
                f"{corrected[0]!r}, would be lost. Nothing was forgotten. Add --force to go on."
            )
        for recording_id in named:
            with suppress(NotFoundError):  # someone else was quicker
                archive.forget(recording_id)
    note(f"{counted(len(named), 'recording')} forgotten")


class _Named(NamedTuple):
    id: str
    name: str
    corrected: bool


def _named(archive: Archive, reference: str) -> list[_Named]:
    """A recording that was pruned is still there if it has left revisions."""
    try:
        return [_Named(own.id, own.name, own.corrected) for own in archive.find(reference)]
    except NotFoundError:
        return [_Named(reference, own.name, True) for own in archive.corrections(reference)[:1]]
