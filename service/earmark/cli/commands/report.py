"""`earmark report`."""

import sys
from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.archive.schemas import Grouping, Report, report_json, report_table, times_of
from earmark.cli import archive_flags as flags
from earmark.cli.archive_flags import why_nothing
from earmark.cli.output.tables import Style, StyleFlag, note, print_csv, print_table
from earmark.clock import format_time


def report(
    by: Annotated[
        Grouping, typer.Option(case_sensitive=False, help="What each row sums.")
    ] = Grouping.RECORDING,
    at_least: flags.AtLeast = None,
    at_most: flags.AtMost = None,
    name: flags.Name = None,
    text: flags.Text = None,
    corrected: flags.Corrected = None,
    style: StyleFlag = Style.TABLE,
    key: flags.Key = None,
) -> None:
    """Sum the time of each label, with music under speech apart from music alone."""
    with Archive(key=key) as archive:
        sums = archive.report(
            by=by, min=at_least, max=at_most, name=name, text=text, corrected=corrected
        )
        if style is Style.JSON:
            sys.stdout.buffer.write(report_json(sums))
        elif style is Style.CSV:
            print_csv(report_table(sums))
        elif sums["rows"]:
            _print_for_people(sums)
        if not sums["rows"]:
            note(why_nothing(archive))


def _print_for_people(sums: Report) -> None:
    header = ["recordings", "duration", *sums["labels"], "music alone", "music under speech"]
    rows = (
        [f"{row['recordings']:,}", *map(format_time, times_of(row)), row["group"]]
        for row in [*sums["rows"], sums["total"]]
    )
    print_table([[*header, sums["by"]], *rows], left=[sums["by"]])
