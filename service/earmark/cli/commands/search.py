"""`earmark search`."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Annotated

import typer

from earmark.archive.query.search import SHORT_ID, find_recordings
from earmark.archive.query.segments import find_moments
from earmark.archive.schemas import Moment, MomentSearch, Recording, Search
from earmark.archive.tenant import Archive
from earmark.cli import archive_flags as flags
from earmark.cli.archive_flags import described, opened_archive
from earmark.cli.output.tables import Style, StyleFlag, note, print_csv, print_json, print_table
from earmark.clock import format_time
from earmark.errors import InvalidOptionError

_TABLE_ROWS = 50
_MOST = 10**12


def search(
    at_least: flags.AtLeast = None,
    at_most: flags.AtMost = None,
    name: flags.Name = None,
    corrected: flags.Corrected = None,
    sort: Annotated[str | None, described(Search, "sort")] = None,
    reverse: Annotated[bool, described(Search, "reverse")] = False,
    segments: Annotated[
        bool, typer.Option("--segments", help="List the moments themselves, longest first.")
    ] = False,
    label: Annotated[list[str] | None, described(MomentSearch, "label")] = None,
    min_length: Annotated[float | None, described(MomentSearch, "min_length")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=_MOST, help=f"Rows. Default: {_TABLE_ROWS} in a table, else all."),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, max=_MOST, help="Skip this many rows.")] = 0,
    style: StyleFlag = Style.TABLE,
    key: flags.Key = None,
) -> None:
    """Find indexed recordings, or moments in them, by what they hold."""
    if segments and (sort or reverse):
        raise InvalidOptionError("Moments come longest first. Leave out --sort and --reverse.")
    if not segments and (label or min_length):
        raise InvalidOptionError(
            "--label and --min-length choose moments. Add --segments, or find recordings with "
            "--min LABEL:SECONDS."
        )
    filters = {"min": at_least, "max": at_most, "name": name, "corrected": corrected}
    limit = limit or (_TABLE_ROWS if style is Style.TABLE else None)
    end = limit and offset + limit
    with opened_archive(key) as archive:
        if segments:
            wanted = MomentSearch.checked(**filters, label=label, min_length=min_length)
            found = find_moments(archive, wanted, limit=end)
            moments = islice(found.moments, offset, None)
            first, more = list(islice(moments, 1)), found.next_cursor
            _print_moments(chain(first, moments), style)
            anything = bool(first)
        else:
            page = find_recordings(
                archive, Search.checked(**filters, sort=sort, reverse=reverse), limit=end
            )
            _print_recordings(page.recordings[offset:], page.labels, style)
            anything, more = len(page.recordings) > offset, page.next_cursor
        if more:
            note(f"There are more. --offset {end} shows the next, and --limit sets how many.")
        elif not anything:
            note(why_nothing(archive))


def why_nothing(archive: Archive) -> str:
    if find_recordings(archive, Search(), limit=1).recordings:
        return "Nothing matches."
    return (
        "This archive is empty. Fill it with `earmark index FOLDER`. "
        "If it should not be, check EARMARK_DATA_DIR and --key."
    )


def _print_recordings(recordings: Sequence[Recording], labels: list[str], style: Style) -> None:
    if style is Style.JSON:
        print_json(recordings)
    elif style is Style.CSV:
        print_csv([["id", "name", "source", "duration", *labels, "date", "corrected"]])
        print_csv(
            [r.id, r.name, r.source or "", r.duration, *(r.totals.get(x, "") for x in labels),
             r.date.isoformat(), str(r.corrected).lower()]
            for r in recordings
        )  # fmt: skip
    elif recordings:
        rows = (
            [r.id[:SHORT_ID], format_time(r.duration),
             *(format_time(r.totals[x]) if x in r.totals else "-" for x in labels),
             r.name + " (corrected)" * r.corrected]
            for r in recordings
        )  # fmt: skip
        print_table([["id", "duration", *labels, "name"], *rows], left=("id", "name"))


def _print_moments(moments: Iterable[Moment], style: Style) -> None:
    if style is Style.JSON:
        print_json(moments)
    elif style is Style.CSV:
        print_csv([list(Moment.model_fields)])
        print_csv(["" if value is None else value for _, value in moment] for moment in moments)
    elif rows := [_table_row(moment) for moment in moments]:
        header = ["id", "label", "start", "end", "duration", "confidence", "name"]
        print_table([header, *rows], left=("id", "label", "name"))


def _table_row(moment: Moment) -> list[str]:
    times = map(format_time, (moment.start, moment.end, moment.duration))
    return [moment.id[:SHORT_ID], moment.label, *times, f"{moment.confidence:.2f}", moment.name]
