"""What the archive's commands share."""

from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.archive.schemas import Filters
from earmark.cli import flags
from earmark.cli.flags import like_http
from earmark.cli.output.tables import counted, note

AtLeast = Annotated[list[str] | None, like_http(Filters, "min", "LABEL:AMOUNT")]
AtMost = Annotated[list[str] | None, like_http(Filters, "max", "LABEL:AMOUNT")]
Name = Annotated[str | None, like_http(Filters, "name", "GLOB")]
Text = Annotated[str | None, like_http(Filters, "text")]
Since = Annotated[str | None, like_http(Filters, "since", "TIME")]
Until = Annotated[str | None, like_http(Filters, "until", "TIME")]
Feed = Annotated[str | None, like_http(Filters, "feed", "NAME")]
Corrected = Annotated[
    bool | None,
    typer.Option("--corrected/--uncorrected", help=Filters.model_fields["corrected"].description),
]
Key = flags.Key


def note_unsearched(count: int) -> None:
    if count:
        note(
            f"Nothing is known of that sound in {counted(count, 'recording')}, whose bundle did "
            "not listen for it. Run `earmark index` on their folders with a bundle that does."
        )


def why_nothing(archive: Archive, *, by_time: bool = False) -> str:
    if archive.search(limit=1):
        if by_time and not archive.search(sort="time", limit=1)[0].started_at:
            return "No recording has a known start. `earmark index --clock` reads it from the path."
        return "Nothing matches."
    return (
        "This archive is empty. Fill it with `earmark index FOLDER`. "
        "If it should not be, check EARMARK_DATA_DIR and --key."
    )
