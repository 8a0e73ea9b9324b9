"""`earmark.cut`."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.cutting.time_map import Cut
from earmark.errors import InvalidOptionError
from earmark.library.arguments import Folder, Names, Numbers, options_from
from earmark.options import TrackChoice
from earmark.results import Analysis, Segment
from earmark.sources.files import display_name

if TYPE_CHECKING:
    from earmark.archive.archive import Archive
    from earmark.cutting.selection import Found
    from earmark.labels import Span

Segments = str | os.PathLike[str] | Analysis | Iterable[Segment]


def cut(
    path: str | os.PathLike[str] | bytes | BinaryIO,
    output_dir: str | os.PathLike[str],
    *,
    keep: Names = (),
    remove: Names = (),
    split_at: Names = (),
    unless: Names = (),
    clips: bool = False,
    longest: int | None = None,
    lead: float = 0.0,
    segments: Segments | None = None,
    from_archive: "bool | Archive" = False,
    format: str | None = None,
    copy: bool = False,
    frame_rate: float | None = None,
    sample_rate: int | None = None,
    mono: bool = False,
    manifest: bool = False,
    force: bool = False,
    model: Names = (),
    threshold: Numbers = None,
    sustain: Numbers = None,
    min_duration: Numbers = None,
    min_gap: Numbers = None,
    pad: Numbers = None,
    max_segment: Numbers = None,
    start: float = 0.0,
    end: float | None = None,
    track: TrackChoice | None = None,
    channel: int | None = None,
    bundle: Folder = None,
    on_progress: Callable[[float], None] | None = None,
) -> Cut:
    """Cut one file, as `earmark cut` does, on the calling thread.

    `path` may also be the file's bytes, or the open file.
    `segments` replaces detection: an analysis, a list of segments, or the path of a label file.
    `from_archive` takes them from the commands' archive or from the one given, and `path` may then
    be a recording's id or name.
    `on_progress` is told the share that is written, from 0 to 1.
    The result has the new `paths`, and `files` that lead from their times back to the source's.
    Bad input raises `EarmarkError`, whose `code` is `nothing_matches` if there is nothing to cut.
    """
    # Imported here, so that `import earmark` and the command line start quickly.
    from earmark.cutting.cutter import Cutter
    from earmark.cutting.options import CutOptions
    from earmark.cutting.output_folder import OutputFolder
    from earmark.library.bundles import analyser_for
    from earmark.library.inputs import file_of, name_of

    rules = options_from(
        model=model,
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
    )
    labels = {"keep": keep, "remove": remove, "split_at": split_at, "unless": unless}
    options = CutOptions.checked(
        clips=clips,
        longest=longest,
        lead=lead,
        format=format,
        copy=copy,
        frame_rate=frame_rate,
        sample_rate=sample_rate,
        mono=mono,
        manifest=manifest,
        **{name: [given] if isinstance(given, str) else given for name, given in labels.items()},
        **rules.model_dump(include=set(CutOptions.model_fields)),
    )
    is_file = isinstance(path, str | os.PathLike | bytes) or hasattr(path, "read")
    if not (is_file and isinstance(output_dir, str | os.PathLike)):
        raise InvalidOptionError(
            "`cut` takes a file (its path, its bytes or the open file), and the path of a folder."
        )
    if from_archive and (segments is not None or not isinstance(path, str | os.PathLike)):
        raise InvalidOptionError("from_archive takes a recording's path or id, and no segments.")

    def report(done: float | None = None) -> None:
        if on_progress and done is not None:
            on_progress(done)

    with ExitStack() as opened:
        found: Found | list[Span] | None
        if from_archive and isinstance(path, str | os.PathLike):
            from earmark.archive.archive import Archive
            from earmark.archive.cuts import stored_cut

            archive = opened.enter_context(Archive()) if from_archive is True else from_archive
            source = opened.enter_context(stored_cut(archive, path, options))
            file, found, options = source.file, source.found, source.options
            location = source.recording.source
            name = Path(source.recording.name).name
        else:
            name, file = name_of(path), opened.enter_context(file_of(path))
            given = os.fspath(path) if isinstance(path, str | os.PathLike) else None
            location = given and os.path.realpath(given)
            found = None if segments is None else _spans(segments, Path(given or name))
        sources = [Path(x) for x in (location, segments) if isinstance(x, str | os.PathLike)]
        folder = OutputFolder(Path(output_dir), options, force=force, sources=sources)
        staging = opened.enter_context(opened.enter_context(folder).staging())
        cutter = Cutter(name, Path(name).stem, options, found, location=location)
        made, _ = cutter.cut(file, staging, analyser_for(bundle), report)
        return folder.publish(staging, made, display_name(location or name))


def _spans(segments: Segments, source: Path) -> "list[Span]":
    from earmark.labels import Span, spans_for

    if isinstance(segments, str | os.PathLike):
        return spans_for(Path(segments), source)
    try:
        listed = segments.segments if isinstance(segments, Analysis) else segments
        return [Span(s.label, s.start, s.end, origin="segments") for s in listed]
    except (AttributeError, TypeError) as error:
        raise InvalidOptionError(
            "segments is not valid. Give an analysis, a list of earmark.Segment, or a path."
        ) from error
