"""`earmark corrections`."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.archive.schemas import SHORT_ID, Revision
from earmark.cli import archive_flags, flags
from earmark.cli.output.result_names import stored_file
from earmark.cli.output.results import Outputs
from earmark.cli.output.tables import Style, counted, note, print_csv, print_json, print_table
from earmark.clock import format_time
from earmark.errors import InvalidOptionError
from earmark.exports import Format
from earmark.intervals import seconds_in

_TABLE_ROWS = 50
_COLUMNS = ["revision", "saved_at", "kind", "applied", "set_aside", "recording", "name"]


def corrections(
    recording: Annotated[
        str | None, typer.Argument(help="An id, or an indexed file. Default: all recordings.")
    ] = None,
    detached: Annotated[
        bool, typer.Option("--detached", help="Only the corrections whose sound is gone.")
    ] = False,
    restore: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Put this revision in force again.")
    ] = None,
    export: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Write out this revision's segments.")
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option(help="Write the segments of each listed revision here.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help="table, csv or json for the list, or any format of `export` for segments."
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**12, help=f"Rows. Default: {_TABLE_ROWS} in a table, else all."),
    ] = None,
    force: flags.Force = False,
    key: archive_flags.Key = None,
) -> None:
    """List the saves of corrections, newest first, and restore or export any of them."""
    if restore and (export or output_dir or detached):
        raise InvalidOptionError(
            "--restore takes one revision, and at most a recording. Give only those."
        )
    writes = export or output_dir
    format = (format or (Format.JSON if writes else Style.TABLE)).strip().lower()
    if format not in (choices := list(Format if writes else Style)):
        raise InvalidOptionError(
            f"There is no format {format!r} here. Choose from {', '.join(choices)}. "
            "--export and --output-dir write segments, and without them this is a list."
        )
    with Archive(key=key) as archive:
        if restore:
            name = archive.restore(restore, recording).recording.name
            note(f"{name} has the corrections of {restore} again, as a new revision.")
        elif export:
            _write(archive, [export], Format(format), output_dir, force=force)
        elif output_dir:
            ids = [own.id for own in archive.corrections(recording, detached=detached, limit=limit)]
            _write(archive, ids, Format(format), output_dir, force=force)
            note(f"{counted(len(ids), 'revision')} in {output_dir}")
        else:
            limit = limit or (_TABLE_ROWS if format == Style.TABLE else None)
            found = archive.corrections(recording, detached=detached, limit=limit)
            _print(found, Style(format))
            if found.next_cursor:
                note("There are more. --limit sets how many are shown.")
            elif not found:
                note("No corrections are set aside." if detached else "Nothing has been corrected.")


def _write(
    archive: Archive, ids: Sequence[str], format: Format, folder: Path | None, *, force: bool
) -> None:
    for revision_id in ids:
        analysis = archive.revision(revision_id)
        name = PurePosixPath(analysis.audio.name or "audio")
        item = stored_file(revision_id, f"{name.parent}/{name.stem}-{revision_id}{name.suffix}")
        outputs = Outputs([item], format, folder, plot=None, force=force)
        outputs.write(item, analysis)
        outputs.close()


def _print(found: Sequence[Revision], style: Style) -> None:
    if style is Style.JSON:
        print_json(found)
    elif style is Style.CSV:
        print_csv([_COLUMNS])
        print_csv(
            [r.id, r.saved_at.isoformat() if r.saved_at else "", r.kind, str(r.applied).lower(),
             round(seconds_in(r.set_aside), 3), r.recording, r.name]
            for r in found
        )  # fmt: skip
    elif found:
        header = [column.replace("_", " ") for column in _COLUMNS]
        rows = (
            [r.id, f"{r.saved_at.astimezone():%Y-%m-%d %H:%M:%S}" if r.saved_at else "-", r.kind,
             "yes" if r.applied else "no",
             format_time(seconds_in(r.set_aside)) if r.set_aside else "-",
             r.recording[:SHORT_ID], r.name]
            for r in found
        )  # fmt: skip
        print_table([header, *rows], left=set(header) - {"set aside"})
