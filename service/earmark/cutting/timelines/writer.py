"""A cut as one timeline. Clips and parts follow each other on it."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import quote

import av

from earmark.audio.container import has_sound, open_container
from earmark.audio.repairs import Repairs
from earmark.audio.track import Track
from earmark.cutting.options import AudioFormat, CutOptions
from earmark.cutting.render import too_large
from earmark.cutting.time_map import CutFile, placed
from earmark.cutting.timelines.fcp7 import write_fcp7xml
from earmark.cutting.timelines.otio import write_otio
from earmark.cutting.timelines.sequence import AudioTrack, Clip, Frame, Media, Sequence
from earmark.cutting.video.packets import open_picture
from earmark.cutting.video.picture import Picture
from earmark.cutting.writer import Job
from earmark.errors import TooLargeError, UndecodableError
from earmark.exports.text import one_line
from earmark.exports.timecode import FrameClock
from earmark.results import Notice

_FORMATS = {
    AudioFormat.OTIO: (".otio", write_otio),
    AudioFormat.FCP7XML: (".xml", write_fcp7xml),
}
# Clips times channels. It keeps a timeline within a few hundred MB of memory.
_MOST_ITEMS = 100_000


class TimelineWriter:
    def __init__(
        self, file: BinaryIO, name: str, location: str | None, stem: str, options: CutOptions
    ) -> None:
        """Without a `location`, the clips point at a file of this name beside the timeline."""
        assert options.format
        self.suffix, self._as_text = _FORMATS[options.format]
        # A generated client would parse what calls itself JSON, instead of saving it.
        self.media_type = "application/octet-stream"
        self.notices: list[Notice] = []
        self._stem, self._options = stem, options
        self._name = one_line(PurePosixPath(name).name)
        is_path = location and Path(location).is_absolute()
        self._url = Path(location or "").as_uri() if is_path else quote(self._name)
        with Track(file, options.track, Repairs()) as track:
            picture = track.video.index if track.video else None
        self._frame = None if picture is None else _frame_of(file, picture)
        with open_container(file) as container:
            sounds = filter(has_sound, container.streams.audio)
            self._tracks = [AudioTrack(stream.channels, stream.rate) for stream in sounds]
            self._claimed_s = (container.duration or 0) / av.time_base

    def write(self, job: Job) -> list[CutFile]:
        audio, end_s = job.found.audio, job.found.extent[1]
        rate = self._options.frame_rate or audio.frame_rate
        clock = FrameClock.of(audio.model_copy(update={"frame_rate": rate}))
        # Only the start may have been decoded.
        length = max(1, clock.frame_at(max(self._claimed_s, end_s)))
        clips: list[Clip] = []
        for file in job.planned:
            for start_s, stop_s in file.pieces:
                start = min(clock.frame_at(start_s), length - 1)
                end = max(start + 1, min(clock.frame_at(min(stop_s, end_s)), length))
                if clips and self._options.joins and start <= clips[-1].end:
                    start = clips.pop().start
                clips.append(Clip(one_line(file.label or self._name), start, end))
        if len(clips) * sum(track.channels for track in self._tracks) > _MOST_ITEMS:
            raise TooLargeError(
                f"This timeline has {len(clips)} clips, and the limit is {_MOST_ITEMS} over all "
                "channels. Join or drop short segments with min_gap or min_duration."
            )
        media = Media(self._name, self._url, length, self._frame, self._tracks)
        sequence = Sequence(self._stem, clock, media, clips)
        if len(content := self._as_text(sequence).encode()) > job.max_bytes:
            raise too_large(job.max_bytes)
        name = self._stem + self.suffix
        with job.destination.create(name) as target:
            target.write(content)
        pieces = placed((c.start / sequence.frame_rate, c.end / sequence.frame_rate) for c in clips)
        return [CutFile(name=name, duration=pieces[-1].end, pieces=pieces)]


def _frame_of(file: BinaryIO, index: int) -> Frame:
    with open_picture(file, index) as track:
        stream, rotation = track.stream, 0
        # An editor may know a codec that Earmark does not.
        size = (stream.width, stream.height) if stream.codec_context else (1920, 1080)
        with suppress(UndecodableError):
            rotation = Picture.of(track).sample.rotation
        return Frame(*size, stream.sample_aspect_ratio or Fraction(1), abs(rotation) == 90)
