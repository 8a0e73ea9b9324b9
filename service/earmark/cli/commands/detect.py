"""`earmark detect`."""

import math
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from earmark.captions.options import refuse_without_captions
from earmark.cli import flags
from earmark.cli.output.results import Outputs
from earmark.clock import MAX_SOURCE_RATE, MIN_SOURCE_RATE
from earmark.detection.bundle import load_bundle
from earmark.detection.plan import labels_of, options_for
from earmark.errors import EarmarkError, InvalidOptionError, NotAudioError
from earmark.exports import Format
from earmark.exports.chapters import NotExportableError
from earmark.exports.result_folder import NotWrittenError
from earmark.exports.text import one_line
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options
from earmark.processes.messages import Job
from earmark.processes.pool import ProcessPool, usable_cores
from earmark.processes.runner import run_all
from earmark.results import Analysis
from earmark.sources.files import display_name
from earmark.sources.listing import File, Listing
from earmark.sources.locations import local_path

_TABLE = "table"
_FORMATS = ", ".join([_TABLE, *Format])


def detect(
    paths: Annotated[
        list[str],
        typer.Argument(help="Files, folders, s3://bucket/prefix, or - to follow a pipe."),
    ],
    exclude: flags.Exclude = None,
    model: flags.Models = None,
    label: flags.Labels = None,
    threshold: flags.Threshold = None,
    sustain: flags.Sustain = None,
    min_duration: flags.MinDuration = None,
    min_gap: flags.MinGap = None,
    pad: flags.Pad = None,
    max_segment: flags.MaxSegment = None,
    start: flags.Start = 0.0,
    end: flags.End = None,
    track: flags.Track = None,
    channel: flags.Channel = None,
    scores: flags.Scores = False,
    peaks: flags.Peaks = False,
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {_FORMATS}. Default: table, or json with --output-dir."),
    ] = None,
    frame_rate: flags.FrameRate = None,
    timecode: flags.Timecode = None,
    captions: Annotated[
        Path | None,
        typer.Option(
            help="SRT or WebVTT subtitles, to be given back with cues such as \\[music] added.",
            readable=False,
        ),
    ] = None,
    caption_text: flags.CaptionText = None,
    output_dir: Annotated[
        Path | None, typer.Option(help="Write one file per recording here.")
    ] = None,
    force: flags.Force = False,
    plot: Annotated[
        bool, typer.Option("--plot", help="Also write NAME.png: the spectrogram with the lanes.")
    ] = False,
    sample_rate: Annotated[
        int | None,
        typer.Option(
            min=MIN_SOURCE_RATE,
            max=MAX_SOURCE_RATE,
            help="The pipe holds raw 16-bit mono PCM at this rate.",
        ),
    ] = None,
    jobs: flags.Jobs = None,
    bundle: flags.BundleFolder = None,
    max_duration: flags.MaxDuration = None,
) -> None:
    """Find the segments of files and folders. Ends with status 1 if any file failed."""
    options = Options.checked(
        model=model,
        label=label,
        threshold=threshold,
        sustain=sustain,
        min_duration=min_duration,
        min_gap=min_gap,
        pad=pad,
        max_segment=max_segment,
        start=start,
        end=end,
        track=track,
        channel=channel,
        scores=scores,
        peaks=peaks,
    )
    clock = TimecodeOptions.checked(frame_rate=frame_rate, timecode=timecode)
    chosen = _format(format, output_dir)
    loaded = load_bundle(bundle)
    export = None
    if captions:
        from earmark.captions.merge import Captions

        labels = labels_of(loaded.manifest)
        if format and not chosen:
            raise InvalidOptionError("Captions are no table. Choose the format srt or vtt.")
        given = Captions.load(captions, chosen if format else None, caption_text or (), labels)
        chosen, export = given.format, given.export
    else:
        refuse_without_captions(caption_text)
    if "-" in paths:
        if (
            len(paths) > 1
            or output_dir
            or plot
            or scores
            or peaks
            or chosen not in (None, Format.JSON)
        ):
            raise InvalidOptionError(
                "A pipe gives only events, as text or JSON. For more, save it to a file."
            )
        from earmark.cli.pipe import follow_pipe

        follow_pipe(
            loaded,
            options,
            sample_rate=sample_rate,
            as_json=bool(chosen),
            max_duration_s=max_duration or math.inf,
        )
        return
    if sample_rate:
        raise InvalidOptionError(
            "--sample-rate is for raw PCM from a pipe. Leave it out for files."
        )
    options = options_for(loaded.manifest, options, chosen)
    inputs = Listing(paths, exclude=exclude or ()).entries
    if captions and len(inputs) > 1:
        raise InvalidOptionError("--captions belongs to one recording. Give only that file.")
    outputs = Outputs(
        inputs, chosen, output_dir, plot=options if plot else None, force=force, export=export
    )
    jobs = jobs or usable_cores()
    pool = ProcessPool(loaded, size=jobs)
    ahead = 2 * len(inputs) <= jobs

    def analyse(item: File, abandoned: Callable[[], bool]) -> Analysis:
        job = Job(display_name(item.name), options, max_duration or math.inf, ahead=ahead)
        with local_path(item.location) as path, pool.lease() as process:
            found = process.run(job, path, abandoned=abandoned)
        return clock.applied_to(found)

    with closing(pool), closing(run_all(inputs, analyse, jobs=jobs)) as outcomes:
        _report(
            outcomes, len(inputs), outputs, show_bar=bool(output_dir) or not sys.stdout.isatty()
        )


def _format(name: str | None, output_dir: Path | None) -> Format | None:
    if name is None:
        return Format.JSON if output_dir else None
    if name.lower() == _TABLE:
        if output_dir:
            raise InvalidOptionError(
                "A table is for the screen. With --output-dir, use --format csv."
            )
        return None
    try:
        return Format(name)
    except ValueError as error:
        raise InvalidOptionError(f"There is no format {name!r}. Choose from {_FORMATS}.") from error


def _report(
    outcomes: Iterable[tuple[File, Analysis | EarmarkError]],
    total: int,
    outputs: Outputs,
    *,
    show_bar: bool,
) -> None:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True, emoji=False)
    done = failed = skipped = 0
    # Results on the screen show progress themselves, and a bar would tear them.
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (show_bar and console.is_terminal),
    ) as progress:
        for item, outcome in progress.track(outcomes, total, description="Analysing"):
            path = one_line(display_name(item.path))
            if isinstance(outcome, NotAudioError) and not item.expected:
                skipped += 1
                continue
            if isinstance(outcome, EarmarkError):
                outputs.fail(item)
            else:
                for warning in outcome.warnings:
                    console.print(f"{path}: {warning.detail}", style="yellow")
                try:
                    outputs.write(item, outcome)
                    done += 1
                    continue
                except (NotExportableError, NotWrittenError) as error:
                    outcome = error
            console.print(f"{path}: {one_line(display_name(str(outcome)))}", style="red")
            failed += 1
    outputs.close()
    if not done + failed:
        raise InvalidOptionError("No audio or video file was found there. Check the path.")
    if total > 1:
        console.print(
            f"{done} analysed, {failed} failed"
            + f", {skipped} skipped as not audio" * bool(skipped)
        )
    if failed:
        raise typer.Exit(1)
