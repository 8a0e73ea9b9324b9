"""`earmark report`."""

import sys
from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.archive.schemas import (
    UNDATED,
    Grouping,
    Report,
    ReportRow,
    ReportSearch,
    report_json,
    report_table,
    times_of,
)
from earmark.cli import archive_flags as flags
from earmark.cli.archive_flags import note_unsearched, why_nothing
from earmark.cli.flags import like_http
from earmark.cli.output.tables import Style, StyleFlag, note, print_csv, print_table
from earmark.clock import format_time


def report(
    by: Annotated[
        Grouping, typer.Option(case_sensitive=False, help="What each row sums.")
    ] = Grouping.RECORDING,
    label: Annotated[list[str] | None, like_http(ReportSearch, "label")] = None,
    at_least: flags.AtLeast = None,
    at_most: flags.AtMost = None,
    name: flags.Name = None,
    text: flags.Text = None,
    corrected: flags.Corrected = None,
    since: flags.Since = None,
    until: flags.Until = None,
    feed: flags.Feed = None,
    daypart: Annotated[list[str] | None, like_http(ReportSearch, "daypart", "NAME=FROM-TO")] = None,
    file_date: Annotated[bool, like_http(ReportSearch, "file_date")] = False,
    style: StyleFlag = Style.TABLE,
    key: flags.Key = None,
) -> None:
    """Sum the time of each label, with music under speech apart from music alone."""
    with Archive(key=key) as archive:
        sums = archive.report(
            by=by,
            label=label,
            min=at_least,
            max=at_most,
            name=name,
            text=text,
            corrected=corrected,
            since=since,
            until=until,
            feed=feed,
            daypart=daypart,
            file_date=file_date,
        )
        if style is Style.JSON:
            sys.stdout.buffer.write(report_json(sums))
        elif style is Style.CSV:
            print_csv(report_table(sums))
        elif sums["rows"]:
            _print_for_people(sums)
        note_unsearched(sums.get("unsearched", 0))
        if not sums["rows"]:
            note(why_nothing(archive, by_time=bool(since or until)))
        elif (
            style is Style.TABLE
            and sums["rows"][-1]["group"] == UNDATED
            and not sums["rows"][-1]["id"]
        ):
            note(
                "Undated recordings have no known start. `earmark index --clock` reads it from the "
                "path, and `--by month --file-date` goes by the files' dates."
            )


def _print_for_people(sums: Report) -> None:
    by_time = sums["by"] not in (Grouping.RECORDING, Grouping.FOLDER)
    has_feeds = any(row["feed"] for row in sums["rows"])

    def cells(row: ReportRow) -> list[tuple[str, str]]:
        shares = {name: f" {share:4.0%}" for name, share in row["shares"].items() if by_time}
        times = [
            (
                name.replace("music_alone", "music alone").replace("_under_", " under "),
                format_time(seconds) + shares.get(name, ""),
            )
            for name, seconds in times_of(row)
            if by_time or name != "uncovered"
        ]
        feed = [("feed", row["feed"] or "")] * has_feeds
        return [("recordings", f"{row['recordings']:,}"), *times, (sums["by"], row["group"]), *feed]

    rows = ([text for _, text in cells(row)] for row in [*sums["rows"], sums["total"]])
    print_table([[name for name, _ in cells(sums["total"])], *rows], left=[sums["by"], "feed"])
