"""`earmark search`."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from earmark.archive.archive import Archive
from earmark.archive.hits import Hit, SimilarSearch
from earmark.archive.schemas import SHORT_ID, Moment, MomentSearch, Recording, Search, clock_text
from earmark.cli import archive_flags as flags
from earmark.cli.archive_flags import note_unsearched, why_nothing
from earmark.cli.flags import like_http
from earmark.cli.output.cue_sheet import print_cue_sheet
from earmark.cli.output.tables import (
    Style,
    StyleFlag,
    counted,
    note,
    print_csv,
    print_json,
    print_table,
)
from earmark.clock import format_time
from earmark.errors import InvalidOptionError
from earmark.options import SILENCE

_TABLE_ROWS = 50
_MOST = 10**12
_ON_AIR = (SILENCE, "started_at", "started_from", "feed")
_LIKE = (
    "List the stretches that sound like this file or recording, the most alike first. "
    "Add #t=START,END for a part of it. Repeatable."
)


def search(
    at_least: flags.AtLeast = None,
    at_most: flags.AtMost = None,
    name: flags.Name = None,
    text: flags.Text = None,
    corrected: flags.Corrected = None,
    since: flags.Since = None,
    until: flags.Until = None,
    feed: flags.Feed = None,
    sort: Annotated[str | None, like_http(Search, "sort")] = None,
    reverse: Annotated[bool, like_http(Search, "reverse")] = False,
    segments: Annotated[
        bool,
        typer.Option("--segments", help="List the segments: longest first, or by --sort time."),
    ] = False,
    label: Annotated[list[str] | None, like_http(MomentSearch, "label")] = None,
    min_length: Annotated[float | None, like_http(MomentSearch, "min_length")] = None,
    max_length: Annotated[float | None, like_http(MomentSearch, "max_length")] = None,
    like: Annotated[list[str] | None, typer.Option(metavar="EXAMPLE", help=_LIKE)] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="EXAMPLE", help="A sound that is not wanted.")
    ] = None,
    min_similarity: Annotated[float | None, like_http(SimilarSearch, "min_similarity")] = None,
    track: Annotated[
        str | None,
        typer.Option(metavar="N|all", help="The audio track of examples that are files."),
    ] = None,
    bundle: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER|open", help="For examples that are files. Default: the index's."
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=_MOST, help=f"Rows. Default: {_TABLE_ROWS} in a table, else all."),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, max=_MOST, help="Skip this many rows.")] = 0,
    style: StyleFlag = Style.TABLE,
    key: flags.Key = None,
) -> None:
    """Find indexed recordings, or segments in them, by what they hold or by an example."""
    if not like and (unlike or bundle or track or min_similarity is not None):
        raise InvalidOptionError(
            "--unlike, --min-similarity, --track and --bundle need an example. Add --like."
        )
    if like and (sort or reverse):
        raise InvalidOptionError("Hits come most alike first. Leave out --sort and --reverse.")
    if segments and reverse:
        raise InvalidOptionError("Segments come longest first, or by time. Leave out --reverse.")
    if not (segments or like) and (label or min_length or max_length is not None):
        raise InvalidOptionError(
            "--label, --min-length and --max-length choose segments. Add --segments, or find "
            "recordings with --min LABEL:SECONDS."
        )
    filters: dict[str, Any] = {
        "min": at_least,
        "max": at_most,
        "name": name,
        "text": text,
        "corrected": corrected,
        "since": since,
        "until": until,
        "feed": feed,
    }
    of_segments = {"label": label, "min_length": min_length, "max_length": max_length}
    limit = limit or (_TABLE_ROWS if style is Style.TABLE else None)
    end = limit and offset + limit
    with Archive(key=key) as archive:
        if like:
            filters |= of_segments | {"min_similarity": min_similarity}
            hits = archive.similar(
                like, unlike=unlike or (), bundle=bundle, track=track, limit=end, **filters
            )
            _print_segments(hits[offset:], style, Hit)
            anything, more = len(hits) > offset, hits.next_cursor
            if hits.unsearched:
                note(
                    f"{counted(hits.unsearched, 'recording')} could not be searched, for lack of "
                    "vectors from the example's net, or of a sound that the search names. "
                    "`earmark index` with its bundle adds them."
                )
        elif segments:
            filters |= of_segments | {"sort": sort and sort.lower()}
            found = archive.segments(**filters, limit=end)
            if filters["sort"] == "time" and style is Style.TABLE:
                print_cue_sheet(found[offset:])
            else:
                _print_segments(found[offset:], style)
            anything, more = len(found) > offset, found.next_cursor
            note_unsearched(found.unsearched)
        else:
            page = archive.search(**filters, sort=sort, reverse=reverse, limit=end)
            _print_recordings(page[offset:], page.labels, style)
            anything, more = len(page) > offset, page.next_cursor
            note_unsearched(page.unsearched)
        if more:
            note(f"There are more. --offset {end} shows the next, and --limit sets how many.")
        elif not anything:
            note(why_nothing(archive, by_time=bool(since or until)))


def _print_recordings(recordings: Sequence[Recording], labels: list[str], style: Style) -> None:
    if style is Style.JSON:
        print_json(recordings)
    elif style is Style.CSV:
        learnt = [label for label in labels if label != SILENCE]
        print_csv([["id", "name", "source", "duration", *learnt, "date", "corrected", *_ON_AIR]])
        print_csv(
            [r.id, r.name, r.source or "", r.duration, *(r.totals.get(x, "") for x in learnt),
             r.date.isoformat(), str(r.corrected).lower(), r.totals.get(SILENCE, ""),
             clock_text(r.started_at) if r.started_at else "", r.started_from or "", r.feed or ""]
            for r in recordings
        )  # fmt: skip
    elif recordings:
        dated = any(r.started_at for r in recordings)
        rows = (
            [r.id[:SHORT_ID], *[_start_of(r)] * dated,
             format_time(r.duration),
             *(format_time(r.totals[x]) if x in r.totals else "-" for x in labels),
             r.name + " (corrected)" * r.corrected]
            for r in recordings
        )  # fmt: skip
        header = ["id", *["started"] * dated, "duration", *labels, "name"]
        print_table([header, *rows], left=("id", "started", "name"))


def _start_of(recording: Recording) -> str:
    return f"{recording.started_at:%Y-%m-%d %H:%M:%S}" if recording.started_at else "-"


def _print_segments(segments: Iterable[Moment], style: Style, kind: type[Moment] = Moment) -> None:
    if style is Style.JSON:
        print_json(segments)
    elif style is Style.CSV:
        print_csv([list(kind.model_fields)])
        values = (segment.model_dump(mode="json").values() for segment in segments)
        print_csv(["" if value is None else value for value in own] for own in values)
    elif rows := [_table_row(segment) for segment in segments]:
        measure = "similarity" if kind is Hit else "confidence"
        header = ["id", "label", "start", "end", "duration", measure, "name"]
        print_table([header, *rows], left=("id", "label", "name"))


def _table_row(segment: Moment) -> list[str]:
    times = map(format_time, (segment.start, segment.end, segment.duration))
    return [segment.id[:SHORT_ID], segment.label, *times, f"{segment.confidence:.2f}", segment.name]
