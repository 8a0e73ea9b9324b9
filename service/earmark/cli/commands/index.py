"""`earmark index`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from earmark.archive.archive import Archive
from earmark.archive.schemas import SKIPPED, Summary
from earmark.cli import flags
from earmark.cli.output.progress import tracked
from earmark.cli.output.tables import note
from earmark.sources.files import display_name

# A listing is a few objects per file, and no garbage. Python would search it after every 700.
_OBJECTS_PER_COLLECTION = 500_000
_REMEMBERED = "It holds for later runs over these sources, until you give `default`."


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
    bundle: Annotated[Path | None, typer.Option(help=f"Your own models. {_REMEMBERED}")] = None,
    track: Annotated[
        str | None, typer.Option(metavar="N|all", help=f"The audio track. {_REMEMBERED}")
    ] = None,
    key: Annotated[
        str | None, typer.Option(envvar="EARMARK_KEY", help="Give the recordings to this API key.")
    ] = None,
) -> None:
    """Analyse what is new or changed, and keep the results. Ends with status 1 if a file failed."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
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
                jobs=jobs,
                progress=tracked,
                summary=summary,
            )
        except BaseException:
            if set(+summary.counts) - {SKIPPED} or summary.failures:
                summary.remarks.append("The index stopped early. Run it again to go on from here.")
                _show(summary)
            raise
    _show(summary)
    if summary.failures:
        raise typer.Exit(1)


def _show(summary: Summary) -> None:
    failures = [f"{location}: {reason}" for location, reason in sorted(summary.failures.items())]
    for line in [*summary.remarks, *failures]:
        note(display_name(line))
    counts = [f"{count:,} {what}" for what, count in (+summary.counts).items()]
    note(", ".join([*counts, f"{len(failures):,} failed"]))
