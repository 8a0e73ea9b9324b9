"""One cut, from the source to its new files and their time map."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

import xxhash

from earmark.audio.repairs import Repairs
from earmark.audio.track import Track
from earmark.cutting.audio_writer import AudioWriter
from earmark.cutting.destinations import Destination, full_disk_named
from earmark.cutting.options import TIMELINE_FORMATS, VIDEO_FORMATS, AudioFormat, CutOptions
from earmark.cutting.plan import (
    NothingMatchesError,
    cut_stem,
    plan_files,
    refuse_if_empty,
    why_unmatched,
)
from earmark.cutting.selection import Found, detected, saved
from earmark.cutting.time_map import Cut, CutFile
from earmark.cutting.timelines.writer import TimelineWriter
from earmark.cutting.video.writer import VideoWriter
from earmark.cutting.writer import Job, Writer
from earmark.errors import InvalidOptionError, TooLargeError
from earmark.exports.text import one_line, safe_name
from earmark.labels import Span
from earmark.progress import Progress
from earmark.results import Notice
from earmark.sources.origins import hash_of

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

MAP_SUFFIX = ".map.json"
_COPIED_AS = {".mp4": AudioFormat.MP4, ".m4v": AudioFormat.MP4, ".mov": AudioFormat.MOV}


@dataclass(frozen=True)
class Cutter:
    name: str  # the source's
    stem: str  # what the new names begin with
    options: CutOptions
    segments: Sequence[Span] | Found | None = None  # saved or archived, instead of detection
    max_duration_s: float = math.inf
    max_bytes: float = math.inf
    max_files: float = math.inf
    location: str | None = None  # where a timeline's clips find the source
    # Among several, a recording with nothing to remove is written whole instead of refused.
    is_one_of_several: bool = False

    def cut(
        self,
        file: BinaryIO,
        destination: Destination,
        analyser: "Analyser",
        on_progress: Progress = lambda done=None: None,
    ) -> tuple[Cut, str]:
        """With the media type of its files."""
        stem = cut_stem(safe_name(self.stem), self.options)
        # What can be refused is refused before the long work.
        writer = self._writer(file, stem)
        map_name = stem + writer.suffix + MAP_SUFFIX
        recipe = self._recipe(file, analyser, on_progress) if self.options.manifest else None
        if finished := destination.begin(map_name, recipe):
            return finished, writer.media_type
        found = self._find(file, analyser, on_progress)
        with full_disk_named():
            files, notices = self._write(writer, found, destination, on_progress)
            cut = Cut(
                source=self.name,
                files=files,
                warnings=found.warnings + notices,
                recipe=recipe,
                map_name=map_name,
            )
            if not self.options.manifest:  # a dataset records it, so that a rerun need not look
                refuse_if_empty(cut)
            destination.add_text(map_name, cut.model_dump_json(indent=1) + "\n")
        return cut, writer.media_type

    def _writer(self, file: BinaryIO, stem: str) -> Writer:
        options, format = self.options, self.options.format
        if format in TIMELINE_FORMATS:
            return TimelineWriter(file, self.name, self.location, stem, options)
        if format is None and options.stream_copy:
            format = _COPIED_AS.get(PurePosixPath(self.name).suffix.lower(), AudioFormat.MKV)
        if format and format in VIDEO_FORMATS:
            with Track(file, options.track, Repairs()) as track:
                has_picture = track.video is not None
            if has_picture:
                return VideoWriter(file, options, format)
            if options.stream_copy:
                raise InvalidOptionError(
                    "The option copy cuts a video, and this recording has no picture. Leave it out."
                )
        return AudioWriter(file, self.name, options)

    def _recipe(self, file: BinaryIO, analyser: "Analyser", on_progress: Progress) -> str:
        options = self.options.model_dump(mode="json", exclude_defaults=True, exclude={"clips"})
        segments: object = analyser.bundle.id
        if isinstance(self.segments, Found):
            segments = self.segments.by_label
        elif self.segments is not None:
            segments = [(span.label, span.start, span.end) for span in self.segments]
        text = json.dumps([hash_of(file, on_progress), options, segments], sort_keys=True)
        return xxhash.xxh3_128_hexdigest(text.encode())

    def _find(self, file: BinaryIO, analyser: "Analyser", on_progress: Progress) -> Found:
        limit_s = self.max_duration_s
        if isinstance(self.segments, Found):
            return self.segments
        if self.segments is None:
            return detected(
                file, self.options, analyser, max_duration_s=limit_s, on_progress=on_progress
            )
        return saved(
            file,
            self.options,
            self.segments,
            manifest=analyser.bundle.manifest,
            max_duration_s=limit_s,
            on_progress=on_progress,
        )

    def _write(
        self, writer: Writer, found: Found, destination: Destination, on_progress: Progress
    ) -> tuple[list[CutFile], list[Notice]]:
        options, notices = self.options, []
        if reason := why_unmatched(found, options):
            if options.keep or not (self.is_one_of_several or options.manifest):
                return [], [_nothing(reason)]
            notices = [Notice(code="nothing_removed", detail=f"{reason}, so all of it is kept.")]
        if not (planned := plan_files(found, options, safe_name(self.stem))):
            what = one_line(" or ".join(found.names(options.labels)))
            short = " and what is too short" * bool(options.min_duration and not options.joins)
            return [], [_nothing(f"There is nothing but {what}{short}")]
        if options.writes_several and len(planned) > self.max_files:
            raise TooLargeError(
                f"This cut has {len(planned)} files, and the limit is {self.max_files}. "
                "Join or drop short segments with min_gap or min_duration."
            )
        stems = [file.stem for file in planned] if options.writes_several else []
        for stem in stems or [cut_stem(safe_name(self.stem), options)]:
            destination.check(stem + writer.suffix)
        files = writer.write(Job(planned, found, destination, self.max_bytes, on_progress))
        return files, notices + writer.notices


def _nothing(reason: str) -> Notice:
    return Notice(code=NothingMatchesError.code, detail=f"{reason}, so nothing was written.")
