"""`earmark export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earmark.archive.archive import Archive
from earmark.cli import archive_flags, flags
from earmark.cli.archive_flags import note_unsearched, why_nothing
from earmark.cli.output.result_names import stored_file
from earmark.cli.output.results import Outputs
from earmark.cli.output.tables import counted, note
from earmark.detection.bundle import shipped_sounds
from earmark.detection.plan import check_labels, with_extras
from earmark.errors import InvalidOptionError, NotFoundError
from earmark.exports import Format
from earmark.exports.chapters import NotExportableError
from earmark.exports.result_folder import NotWrittenError
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options

_TABLE, _CORPUS = "table", "corpus"
_OF_ONE_RECORDING = (InvalidOptionError, NotExportableError, NotFoundError, NotWrittenError)
_FORMATS = ", ".join([_TABLE, *Format, _CORPUS])


def export(
    recordings: Annotated[
        list[str] | None,
        typer.Argument(help="Ids, or the paths of indexed files or folders. Default: all."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {_FORMATS}. Default: table, or json with --output-dir."),
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option(help="Write one file per recording, or the corpus, here.")
    ] = None,
    at_least: archive_flags.AtLeast = None,
    at_most: archive_flags.AtMost = None,
    name: archive_flags.Name = None,
    text: archive_flags.Text = None,
    corrected: archive_flags.Corrected = None,
    since: archive_flags.Since = None,
    until: archive_flags.Until = None,
    feed: archive_flags.Feed = None,
    corrections: Annotated[bool, typer.Option(help="Apply the corrections.")] = True,
    label: flags.Labels = None,
    threshold: flags.Threshold = None,
    sustain: flags.Sustain = None,
    min_duration: flags.MinDuration = None,
    min_gap: flags.MinGap = None,
    pad: flags.Pad = None,
    max_segment: flags.MaxSegment = None,
    scores: flags.Scores = False,
    peaks: flags.Peaks = False,
    frame_rate: flags.FrameRate = None,
    timecode: flags.Timecode = None,
    force: flags.Force = False,
    key: archive_flags.Key = None,
) -> None:
    """Write stored recordings in any format and under other rules, without a new analysis."""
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
    options = Options.checked(
        label=label,
        threshold=threshold,
        sustain=sustain,
        min_duration=min_duration,
        min_gap=min_gap,
        pad=pad,
        max_segment=max_segment,
        scores=scores,
        peaks=peaks,
    )
    timeline = TimecodeOptions.checked(frame_rate=frame_rate, timecode=timecode)
    format = (format or (Format.JSON if output_dir else _TABLE)).strip().lower()
    if format not in (_CORPUS, *Format) and (format != _TABLE or output_dir):
        raise InvalidOptionError(
            f"There is no format {format!r} for files. Choose from {_FORMATS}; a table is for the "
            "screen."
        )
    with Archive(key=key) as archive:
        picked = archive.find(*recordings or [], **filters)
        overview = archive.search(limit=1, **filters)
        note_unsearched(0 if recordings else overview.unsearched)
        if not picked:
            raise NotFoundError(why_nothing(archive))
        if format == _CORPUS:
            if options != Options() or not corrections or not output_dir:
                raise InvalidOptionError(
                    "A corpus holds the corrections as they are. Give --output-dir, and no rules."
                )
            corpus = archive.export_corpus(output_dir, *recordings or [], force=force, **filters)
            if corpus.recordings:
                note(f"{counted(corpus.recordings, 'corrected recording')} in {corpus.table}")
            failures = corpus.left_out
        else:
            usual = (label for recording in picked for label in recording.totals)
            check_labels(options, with_extras(usual, overview.sounds or shipped_sounds()))
            inputs = [stored_file(recording.id, recording.name) for recording in picked]
            chosen = None if format == _TABLE else Format(format)
            outputs, failures = Outputs(inputs, chosen, output_dir, plot=None, force=force), []
            for recording, item in zip(picked, inputs, strict=True):
                try:
                    analysis = archive.get(recording.id, corrections=corrections, **dict(options))
                    outputs.write(item, timeline.applied_to(analysis))
                except _OF_ONE_RECORDING as error:
                    outputs.fail(item)
                    failures.append((recording.name, str(error)))
            outputs.close()
    for failed, reason in failures:
        note(f"{failed}: {reason}")
    if failures:
        raise typer.Exit(1)
