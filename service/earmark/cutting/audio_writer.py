"""A cut as audio files."""

import math
import os
from pathlib import PurePosixPath
from typing import BinaryIO

from earmark.audio.reader import Reader
from earmark.cutting.options import CutOptions
from earmark.cutting.render import render
from earmark.cutting.sound_feed import SoundFeed
from earmark.cutting.tags.source import tags_of
from earmark.cutting.time_map import CutFile, placed
from earmark.cutting.tracks import Tracks
from earmark.cutting.writer import Job, files_of, orders_for
from earmark.results import Notice

_COPY_BYTES = 1 << 20


class AudioWriter:
    def __init__(self, file: BinaryIO, name: str, options: CutOptions) -> None:
        self._file, self._options = file, options
        self._tracks = tracks = Tracks(file, options, options.format, in_order=False)
        self.suffix = tracks.container.suffix_like(name)
        self.media_type = tracks.container.media_type
        self.notices = list(tracks.notices)
        if tracks.picture is not None:
            detail = (
                "This is a video. Only its sound is cut, and written as "
                f"{tracks.new[0].encoding}. To keep the picture, add --format mp4, mkv or mov."
            )
            self.notices.insert(0, Notice(code="video_left_out", detail=detail))
        if self.media_type.startswith("video/"):
            detail = f"This recording has no picture, so the {self.suffix} file holds only sound."
            self.notices.insert(0, Notice(code="no_video", detail=detail))
        self._keeps_format = (
            PurePosixPath(name).suffix.lower() == self.suffix
            and options.format is None
            and not (options.converts or self.notices)
        )

    def write(self, job: Job) -> list[CutFile]:
        if self._changes_nothing(job):
            return self._copy(job)
        tracks = self._tracks
        orders = orders_for(job, self._options, tags_of(self._file, tracks.main), self.suffix)
        from_s, on_progress = self._options.start, job.on_progress
        with tracks.open(from_s=from_s, has_picture=False, on_progress=on_progress) as sounds:
            feeds = [SoundFeed(s, new.encoding) for s, new in zip(sounds, tracks.new, strict=True)]
            written = render(
                feeds,
                tracks.container,
                orders,
                max_bytes=job.max_bytes,
                end_s=job.found.extent[1],
                on_progress=on_progress,
            )
        return files_of(job, written, self.suffix)

    def _changes_nothing(self, job: Job) -> bool:
        is_whole = self._options.joins and job.planned[0].pieces == [(0, math.inf)]
        fits = self._file.seek(0, os.SEEK_END) <= job.max_bytes
        return is_whole and fits and self._keeps_format and not job.found.warnings

    def _copy(self, job: Job) -> list[CutFile]:
        """Encoding it again would only make it worse."""
        source = Reader(self._file)
        with job.destination.create(job.planned[0].stem + self.suffix) as target:
            while data := source.read(_COPY_BYTES):
                target.write(data)
                job.on_progress()
        return files_of(job, [placed([job.found.extent])], self.suffix)
