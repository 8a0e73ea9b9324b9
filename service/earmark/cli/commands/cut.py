"""`earmark cut`."""

import math
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli import flags
from earmark.cli.flags import like_http
from earmark.cli.output.progress import Shares, progress
from earmark.cli.output.result_names import result_stems
from earmark.cutting.cutter import Cutter
from earmark.cutting.options import CutOptions
from earmark.cutting.output_folder import OutputFolder
from earmark.cutting.plan import NothingMatchesError
from earmark.cutting.selection import Found, detection_options, refuse_detection_options
from earmark.cutting.tasks import CutIntoFolder
from earmark.cutting.time_map import Cut
from earmark.detection.bundle import load_bundle
from earmark.errors import EarmarkError, InvalidOptionError, NotAudioError, NotFoundError
from earmark.exports.text import one_line
from earmark.labels import LabelFileError, spans_by_name
from earmark.processes.pool import ProcessPool, usable_cores
from earmark.processes.runner import run_all
from earmark.sources.files import display_name
from earmark.sources.listing import File, Listing
from earmark.sources.locations import in_bucket, local_path


def cut(
    paths: flags.Sources,
    output_dir: Annotated[Path, typer.Option(help="Write the new files here.")],
    exclude: flags.Exclude = None,
    keep: Annotated[list[str] | None, like_http(CutOptions, "keep", "LABEL")] = None,
    remove: Annotated[list[str] | None, like_http(CutOptions, "remove", "LABEL")] = None,
    split_at: Annotated[list[str] | None, like_http(CutOptions, "split_at", "LABEL")] = None,
    unless: Annotated[list[str] | None, like_http(CutOptions, "unless", "LABEL")] = None,
    clips: Annotated[bool, like_http(CutOptions, "clips")] = False,
    longest: Annotated[int | None, like_http(CutOptions, "longest", "N")] = None,
    lead: Annotated[float | None, like_http(CutOptions, "lead", "SECONDS")] = None,
    label_file: Annotated[
        Path | None, typer.Option("--from", help="Use the segments in this file. Do not detect.")
    ] = None,
    from_archive: Annotated[
        bool,
        typer.Option(
            "--from-archive",
            help="Use the archive's corrected segments. A recording's id or name will do too.",
        ),
    ] = False,
    key: flags.Key = None,
    format: Annotated[str | None, like_http(CutOptions, "format", "FORMAT")] = None,
    copy: Annotated[bool, like_http(CutOptions, "copy")] = False,
    frame_rate: Annotated[float | None, like_http(CutOptions, "frame_rate", "FPS")] = None,
    sample_rate: Annotated[int | None, like_http(CutOptions, "sample_rate", "HZ")] = None,
    mono: Annotated[bool, like_http(CutOptions, "mono")] = False,
    manifest: Annotated[bool, like_http(CutOptions, "manifest")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier results.")] = False,
    pad: flags.Pad = None,
    threshold: flags.Threshold = None,
    sustain: flags.Sustain = None,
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
    """Keep or remove a label, write clips, or split into songs: as audio, video or a timeline.

    Prints the path of each new file. Ends with status 1 if a file failed or nothing was written.
    """
    options = CutOptions.checked(
        keep=keep,
        remove=remove,
        split_at=split_at,
        unless=unless,
        clips=clips,
        longest=longest,
        lead=lead,
        format=format,
        copy=copy,
        frame_rate=frame_rate,
        sample_rate=sample_rate,
        mono=mono,
        manifest=manifest,
        pad=pad,
        threshold=threshold,
        sustain=sustain,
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
    if from_archive and label_file:
        raise InvalidOptionError("--from and --from-archive both give segments. Leave one out.")
    archived = _Archived(key, paths) if from_archive else None
    paths = archived.paths if archived else paths
    listing = Listing(paths, exclude=exclude or ())
    inputs = _outside(output_dir, listing.entries, paths)
    saved = {}
    if label_file:
        refuse_detection_options(options)
        saved = spans_by_name(label_file, inputs)
    elif not archived:
        detection_options(loaded.manifest, options)
    stems = result_stems(inputs)
    sources = [*(Path(item.location) for item in inputs), *filter(None, [label_file])]
    folder = OutputFolder(output_dir, options, force=force, sources=sources)
    jobs = jobs or usable_cores()
    pool = ProcessPool(loaded, size=jobs)

    def cut_one(item: File, abandoned: Callable[[], bool]) -> Cut:
        stem = Path(stems[item])
        segments, own = archived.of(item, options) if archived else (saved.get(item.name), options)
        if isinstance(segments, LabelFileError):
            raise segments
        cutter = Cutter(
            display_name(item.name),
            display_name(stem.name),
            own,
            segments,
            max_duration_s=max_duration or math.inf,
            location=item.location,
            is_one_of_several=bool(listing.roots or inputs[1:]),
        )
        with (
            shares.of() as on_progress,
            local_path(item.location) as path,
            folder.staging(stem.parent) as staging,
            pool.lease() as process,
        ):
            task = CutIntoFolder(cutter, staging)
            made = process.run(task, path, abandoned=abandoned, on_progress=on_progress)
            return folder.publish(staging, made, display_name(item.location))

    _stop_cleanly_on_signals()
    with folder, closing(pool), progress("Cutting", len(inputs)) as show:
        shares = Shares(show)
        with closing(run_all(inputs, cut_one, jobs=jobs)) as outcomes:
            _report(outcomes)


class _Archived:
    """The archive's recordings, as files to list. Its libraries load only when it is used."""

    def __init__(self, key: str | None, references: Sequence[str]) -> None:
        from earmark.archive.archive import Archive

        self._archive = Archive(key=key)
        self._ids: dict[str, str] = {}  # by location, which several recordings may share
        self.paths = [x for x in references if os.path.exists(x) or in_bucket(x)]
        for reference in [x for x in references if x not in self.paths]:
            for recording in self._archive.find(reference):
                with self._archive.audio(recording.id):  # or it says why there is none
                    self._ids[str(recording.source)] = recording.id
        self.paths += self._ids

    def of(self, file: File, options: CutOptions) -> tuple[Found, CutOptions]:
        from earmark.archive.cuts import stored_cut

        try:
            with stored_cut(
                self._archive, self._ids.get(file.location, file.location), options
            ) as cut:
                return cut.found, cut.options
        except NotFoundError as error:
            raise NotFoundError(
                "It is not in the archive. Run `earmark index` on it, check --key, or leave out "
                "--from-archive."
            ) from error


def _stop_cleanly_on_signals() -> None:
    """As after Ctrl-C, unfinished files are then removed. `nohup` is obeyed."""

    def stop(*_: object) -> None:
        # A closing terminal sends several, and the second must not cut the cleaning short.
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    names = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def _outside(output_dir: Path, inputs: list[File], paths: Sequence[str]) -> list[File]:
    """Earlier results within a searched folder are not cut again."""
    results = output_dir.resolve()
    if any(Path(path).resolve().is_relative_to(results) for path in paths):
        return inputs
    return [item for item in inputs if not Path(item.location).is_relative_to(results)]


def _report(outcomes: Iterable[tuple[File, Cut | EarmarkError]]) -> None:

    def say(text: object, *, err: bool = True) -> None:
        print(one_line(display_name(str(text))), file=sys.stderr if err else sys.stdout, flush=True)

    counts: Counter[str] = Counter()
    for item, outcome in outcomes:
        if (
            isinstance(outcome, NotAudioError | LabelFileError | NotFoundError)
            and not item.expected
        ):
            continue
        if isinstance(outcome, EarmarkError):
            say(f"{item.path}: {outcome}")
            counts["without a match" if isinstance(outcome, NothingMatchesError) else "failed"] += 1
            continue
        if outcome.resumed:
            counts["done before"] += 1
            continue
        for warning in outcome.warnings:
            say(f"{item.path}: {warning.detail}")
        for path in outcome.paths:
            say(path, err=False)
        counts["cut"] += 1
    if not counts:
        raise InvalidOptionError("No audio or video file was found there. Check the path.")
    if counts.total() > 1 or counts["done before"]:
        say(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    if counts["failed"] or not (counts["cut"] or counts["done before"]):
        raise typer.Exit(1)
