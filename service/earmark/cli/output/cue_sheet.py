"""Segments by the wall clock, for people."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from earmark.archive.schemas import SHORT_ID, Moment
from earmark.cli.output.tables import print_table
from earmark.clock import format_time

_HEADER = ("date", "start", "end", "length", "label", "id", "name")
_HALF_A_TENTH = timedelta(milliseconds=50)


def print_cue_sheet(cues: Sequence[Moment]) -> None:
    if cues:
        print_table([_HEADER, *map(_row, cues)], left=("date", "label", "id", "name"))


def _row(cue: Moment) -> list[str]:
    times = ["undated", format_time(cue.start), format_time(cue.end)]
    if cue.started_at and cue.ended_at:
        start, end = cue.started_at + _HALF_A_TENTH, cue.ended_at + _HALF_A_TENTH
        times = [f"{start:%Y-%m-%d}", _time_of_day(start), _time_of_day(end)]
    return [*times, format_time(cue.duration), cue.label, cue.id[:SHORT_ID], cue.name]


def _time_of_day(moment: datetime) -> str:
    return f"{moment:%H:%M:%S}.{moment.microsecond // 100_000}"
