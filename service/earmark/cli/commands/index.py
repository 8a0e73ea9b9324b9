"""`earmark index`."""

import gc
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from earmark.archive.schemas import SKIPPED, Summary
from earmark.cli.flags import Exclude
from earmark.cli.output.progress import tracked
from earmark.errors import InvalidOptionError
from earmark.processes.pool import usable_cores
from earmark.sources.files import display_name
from earmark.sources.listing import Listing

# A listing is a few objects per file, and no garbage. Python would search it after every 700.
_OBJECTS_PER_COLLECTION = 500_000


def index(
    sources: Annotated[list[str], typer.Argument(help="Folders, files or s3://bucket/prefix.")],
    exclude: Exclude = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Analyses at once. Default: one per core.")
    ] = None,
    pruning: Annotated[
        bool, typer.Option("--prune", help="Forget the recordings whose files are gone.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try again the files that held no usable sound.")
    ] = False,
    bundle: Annotated[
        Path | None, typer.Option(help="Your own models. What others analysed is analysed again.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(envvar="EARMARK_KEY", help="Give the recordings to this API key.")
    ] = None,
) -> None:
    """Analyse what is new or changed, and keep the results. Ends with status 1 if a file failed."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    with ExitStack() as held:
        listed = Listing(sources, exclude=exclude or ())

        from earmark.archive.index.run import IndexRun
        from earmark.cli.archive_flags import opened_archive
        from earmark.detection.bundle import load_bundle
        from earmark.processes.pool import ProcessPool
        from earmark.settings import read_settings

        settings, jobs = read_settings(), jobs or usable_cores()
        loaded = load_bundle(bundle or settings.bundle)
        pool = ProcessPool(loaded, size=jobs, stall_timeout_s=settings.stall_timeout_s)
        held.callback(pool.close)
        archive = held.enter_context(opened_archive(key, settings))
        run = IndexRun(archive, pool, jobs, settings.max_duration_s, tracked)
        summary = run.summary
        if settings.api_keys and not key:
            summary.remarks.append("No API key will see these recordings. --key gives them to one.")
        try:
            run.index(listed, pruning=pruning, retry=retry)
        except BaseException:
            if +summary.counts or summary.failures:
                summary.remarks.append("The index stopped early. Run it again to go on from here.")
                _show(summary)
            raise
    if set(+summary.counts) <= {SKIPPED} and not summary.failures:
        raise InvalidOptionError("No audio or video file was found there. Check the path.")
    _show(summary)
    if summary.failures:
        raise typer.Exit(1)


def _show(summary: Summary) -> None:
    from earmark.cli.output.tables import note

    failures = [f"{location}: {reason}" for location, reason in sorted(summary.failures.items())]
    for line in [*summary.remarks, *failures]:
        note(display_name(line))
    counts = [f"{count:,} {what}" for what, count in (+summary.counts).items()]
    note(", ".join([*counts, f"{len(failures):,} failed"]))
