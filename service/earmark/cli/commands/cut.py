"""`earmark cut`."""

import math
import signal
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from earmark.cli import flags
from earmark.cli.output.result_names import result_stems
from earmark.cutting.cutter import Cutter
from earmark.cutting.options import AudioFormat, CutOptions
from earmark.cutting.output_folder import OutputFolder
from earmark.cutting.plan import NothingMatchesError
from earmark.cutting.selection import detection_options, refuse_detection_options
from earmark.cutting.tasks import CutIntoFolder
from earmark.cutting.time_map import Cut
from earmark.detection.bundle import load_bundle
from earmark.errors import EarmarkError, InvalidOptionError, NotAudioError
from earmark.exports.text import one_line
from earmark.labels import LabelFileError, spans_by_name
from earmark.processes.pool import ProcessPool, usable_cores
from earmark.processes.runner import run_all
from earmark.sources.files import display_name
from earmark.sources.listing import File, Listing
from earmark.sources.locations import local_path


def _like_http(name: str, metavar: str | None = None) -> Any:
    help = CutOptions.model_fields[name].description
    return typer.Option(f"--{name.replace('_', '-')}", help=help, metavar=metavar)


def cut(
    paths: flags.Sources,
    output_dir: Annotated[Path, typer.Option(help="Write the new files here.")],
    exclude: flags.Exclude = None,
    keep: Annotated[list[str] | None, _like_http("keep", "LABEL")] = None,
    remove: Annotated[list[str] | None, _like_http("remove", "LABEL")] = None,
    split_at: Annotated[list[str] | None, _like_http("split_at", "LABEL")] = None,
    unless: Annotated[list[str] | None, _like_http("unless", "LABEL")] = None,
    clips: Annotated[bool, _like_http("clips")] = False,
    label_file: Annotated[
        Path | None, typer.Option("--from", help="Use the segments in this file. Do not detect.")
    ] = None,
    format: Annotated[str | None, _like_http("format", "|".join(AudioFormat))] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier results.")] = False,
    pad: flags.Pad = None,
    threshold: flags.Threshold = None,
    min_duration: flags.MinDuration = None,
    min_gap: flags.MinGap = None,
    max_segment: flags.MaxSegment = None,
    model: flags.Models = None,
    start: flags.Start = 0.0,
    end: flags.End = None,
    track: flags.Track = None,
    channel: flags.Channel = None,
    jobs: flags.Jobs = None,
    bundle: flags.BundleFolder = None,
    max_duration: flags.MaxDuration = None,
) -> None:
    """Write new audio: with a label kept or removed, as clips, or split into songs.

    Prints the path of each new file. Ends with status 1 if a file failed or nothing was written.
    """
    options = CutOptions.checked(
        keep=keep,
        remove=remove,
        split_at=split_at,
        unless=unless,
        clips=clips,
        format=format,
        pad=pad,
        threshold=threshold,
        min_duration=min_duration,
        min_gap=min_gap,
        max_segment=max_segment,
        model=model,
        start=start,
        end=end,
        track=track,
        channel=channel,
    )
    loaded = load_bundle(bundle)
    inputs = _outside(output_dir, Listing(paths, exclude=exclude or ()).entries, paths)
    saved = {}
    if label_file:
        refuse_detection_options(options)
        saved = spans_by_name(label_file, inputs)
    else:
        detection_options(loaded.manifest, options)
    stems = result_stems(inputs)
    sources = [*(Path(item.location) for item in inputs), *filter(None, [label_file])]
    folder = OutputFolder(output_dir, force=force, sources=sources)
    jobs = jobs or usable_cores()
    pool = ProcessPool(loaded, size=jobs)

    def cut_one(item: File, abandoned: Callable[[], bool]) -> Cut:
        stem = Path(stems[item])
        spans = saved.get(item.name)
        if isinstance(spans, LabelFileError):
            raise spans
        name, limit_s = display_name(item.name), max_duration or math.inf
        cutter = Cutter(name, display_name(stem.name), options, spans, limit_s)
        with (
            local_path(item.location) as path,
            folder.staging(stem.parent) as staging,
            pool.lease() as process,
        ):
            made = process.run(CutIntoFolder(cutter, staging), path, abandoned=abandoned)
            return folder.publish(staging, made)

    # As after Ctrl-C, unfinished files are then removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with folder, closing(pool), closing(run_all(inputs, cut_one, jobs=jobs)) as outcomes:
        _report(outcomes)


def _outside(output_dir: Path, inputs: list[File], paths: Sequence[str]) -> list[File]:
    """Earlier results within a searched folder are not cut again."""
    results = output_dir.resolve()
    if any(Path(path).resolve().is_relative_to(results) for path in paths):
        return inputs
    return [item for item in inputs if not Path(item.location).is_relative_to(results)]


def _report(outcomes: Iterable[tuple[File, Cut | EarmarkError]]) -> None:

    def say(text: object, *, err: bool = True) -> None:
        typer.echo(one_line(display_name(str(text))), err=err)

    counts: Counter[str] = Counter()
    for item, outcome in outcomes:
        if isinstance(outcome, NotAudioError | LabelFileError) and not item.expected:
            continue
        if isinstance(outcome, EarmarkError):
            say(f"{item.path}: {outcome}")
            counts["without a match" if isinstance(outcome, NothingMatchesError) else "failed"] += 1
            continue
        for warning in outcome.warnings:
            say(f"{item.path}: {warning.detail}")
        for path in outcome.paths:
            say(path, err=False)
        counts["cut"] += 1
    if not counts:
        raise InvalidOptionError("No audio or video file was found there. Check the path.")
    if counts.total() > 1:
        say(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    if counts["failed"] or not counts["cut"]:
        raise typer.Exit(1)
