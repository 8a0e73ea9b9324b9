"""`earmark index`."""

import gc
import signal
import sys
from typing import Annotated, Any, Literal

import typer
from pydantic_core import to_json

from earmark.archive.archive import Archive
from earmark.archive.schemas import SETTLE_S, SKIPPED, Change, Recording, Summary
from earmark.cli import flags
from earmark.cli.output.progress import tracked
from earmark.cli.output.tables import note
from earmark.sources.files import display_name
from earmark.sources.starts import ClockOptions

# A listing is a few objects per file, and no garbage. Python would search it after every 700.
_OBJECTS_PER_COLLECTION = 500_000
_REMEMBERED = "It holds for later runs over these sources, until you give `default`."


def _remembered(name: str, metavar: str) -> Any:
    description = ClockOptions.model_fields[name].description
    return typer.Option(metavar=metavar, help=f"{description} {_REMEMBERED}")


def index(
    sources: flags.Sources,
    exclude: flags.Exclude = None,
    jobs: flags.Jobs = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Forget the recordings whose files are gone.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try again the files that held no usable sound.")
    ] = False,
    bundle: Annotated[
        str | None, typer.Option(metavar="FOLDER|open", help=f"{flags.BUNDLE_HELP} {_REMEMBERED}")
    ] = None,
    track: Annotated[
        str | None, typer.Option(metavar="N|all", help=f"The audio track. {_REMEMBERED}")
    ] = None,
    clock: Annotated[str | None, _remembered("clock", "PATTERN")] = None,
    timezone: Annotated[str | None, _remembered("timezone", "ZONE")] = None,
    feed: Annotated[str | None, _remembered("feed", "NAME")] = None,
    started_at: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"When the one file began. {_REMEMBERED}")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="silence:DB", help=f"The level of silence. {_REMEMBERED}"),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay running, and take each file when it is finished.")
    ] = False,
    settle: Annotated[
        float,
        typer.Option(min=0, help="With --watch: a file is finished after so many still seconds."),
    ] = SETTLE_S,
    format: Annotated[
        Literal["text", "json"],
        typer.Option(case_sensitive=False, help="json prints a line for each analysed recording."),
    ] = "text",
    key: Annotated[
        str | None, typer.Option(envvar="EARMARK_KEY", help="Give the recordings to this API key.")
    ] = None,
) -> None:
    """Analyse what is new or changed, and keep the results. Ends with status 1 if a file failed."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if watch:  # how a service is asked to end
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    summary = Summary()
    with Archive(key=key) as archive:
        try:
            archive.index(
                sources,
                exclude=exclude or (),
                prune=prune,
                retry=retry,
                bundle=bundle,
                track=track,
                clock=clock,
                timezone=timezone,
                feed=feed,
                started_at=started_at,
                threshold=threshold,
                watch=watch,
                settle=settle,
                on_recording=_print_line if format == "json" else None,
                on_summary=_show,
                jobs=jobs,
                progress=tracked,
                summary=summary,
            )
        except BaseException:
            if not watch and (set(+summary.counts) - {SKIPPED} or summary.failures):
                summary.remarks.append("The index stopped early. Run it again to go on from here.")
                _show(summary)
            raise
    _show(summary)
    if summary.failures:
        raise typer.Exit(1)


def _print_line(recording: Recording, change: Change) -> None:
    line = to_json(recording.model_dump(mode="json") | {"change": change})
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _show(summary: Summary) -> None:
    failures = [f"{location}: {reason}" for location, reason in sorted(summary.failures.items())]
    for line in [*summary.remarks, *failures]:
        note(display_name(line))
    counts = [f"{count:,} {what}" for what, count in (+summary.counts).items()]
    if counts or failures:
        note(", ".join([*counts, f"{len(failures):,} failed"]))
