"""A cut as video files."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from earmark.audio.container import open_container
from earmark.cutting.options import AudioFormat, CutOptions
from earmark.cutting.plan import PlannedFile
from earmark.cutting.render import Feed, Order, render
from earmark.cutting.sound import Sound
from earmark.cutting.sound_feed import SoundFeed
from earmark.cutting.tags.source import tags_of
from earmark.cutting.time_map import CutFile, Piece
from earmark.cutting.tracks import NewTrack, Tracks
from earmark.cutting.video.clock import SoundClock
from earmark.cutting.video.copy_feeds import PictureCopy, SoundCopy, add_copy
from earmark.cutting.video.frame_feed import FrameFeed
from earmark.cutting.video.frames import FrameIndex
from earmark.cutting.video.packets import PictureTrack, open_picture
from earmark.cutting.video.picture import Picture
from earmark.cutting.writer import Job, files_of, orders_for
from earmark.errors import InvalidOptionError
from earmark.exports.text import one_line
from earmark.intervals import Interval, seconds_in, union
from earmark.results import Notice

# Lossless sound loses nothing by being encoded again, and is then cut to the sample.
_COPIED_SOUND = ("aac", "ac3", "eac3", "mp2", "mp3", "opus")
# A key frame this long after the last piece still finds the sound's clock.
_BEYOND_S = 60.0
# An encoder holds dozens of frames, so clips that overlap take turns.
_MOST_AT_ONCE = 3
_MOST_NAMED = 8
_NOTICEABLE_S = 1.0


class VideoWriter:
    def __init__(self, file: BinaryIO, options: CutOptions, format: AudioFormat) -> None:
        self._file, self._options = file, options
        self._tracks = Tracks(file, options, format, in_order=True)
        self._container = self._tracks.container
        self.suffix, self.media_type = self._container.suffixes[0], self._container.media_type
        with self._source() as source:
            self._picture = Picture.of(source)
            self._encoder = self._picture.encoder_in(self._container)
            self._check(source.container, source.stream)
            lost = _other_streams(source.container, source.stream)
        lost += [] if options.stream_copy else self._picture.lost_in(self._encoder)
        self.notices = list(self._tracks.notices)
        if lost:
            named = ", ".join(lost[:_MOST_NAMED]) + ", ..." * (len(lost) > _MOST_NAMED)
            self.notices.append(Notice(code="left_out", detail=f"The cut leaves out {named}."))

    def write(self, job: Job) -> list[CutFile]:
        until_s = max(file.pieces[-1][1] for file in job.planned)
        clock = SoundClock.of(self._file, self._options.track, until_s + _BEYOND_S, job.on_progress)
        with self._source() as source:
            index = FrameIndex.of(source, clock, until_s, job.on_progress)
        end_s = max(clock.end_s, job.found.extent[1], index.end / index.scale)
        job = replace(job, planned=self._snapped(job.planned, index, end_s))
        orders = orders_for(job, self._options, tags_of(self._file, self._tracks.main), self.suffix)
        written: dict[int, list[Piece]] = {}
        turns = _in_turns(orders)
        for turn, numbers in enumerate(turns):

            def on_progress(done: float | None = None, turn: int = turn) -> None:
                job.on_progress(None if done is None else (turn + done) / len(turns))

            own = [orders[number] for number in numbers]
            wanted = union(piece for order in own for piece in order.pieces)
            with self._feeds(wanted, clock, index, job) as feeds:
                most = job.max_bytes / len(turns)
                pieces = render(
                    feeds, self._container, own, max_bytes=most, on_progress=on_progress
                )
            written.update(zip(numbers, pieces, strict=True))
        return files_of(job, [written[number] for number in range(len(orders))], self.suffix)

    def _source(self) -> AbstractContextManager[PictureTrack]:
        return open_picture(self._file, self._tracks.picture or 0)

    def _check(self, source: InputContainer, stream: av.VideoStream) -> None:
        """Only FFmpeg knows every limit of its encoders and containers, so it is asked."""
        copies, picture = self._options.stream_copy, self._picture
        if copies and source.format.name == "avi" and stream.codec_context.has_b_frames:
            raise InvalidOptionError(
                "This AVI does not say in which order its frames are shown, so it cannot be "
                "copied. Leave out the option copy."
            )
        try:
            with av.open(io.BytesIO(), "w", self._container.muxer) as output:
                if copies:
                    add_copy(output, stream, picture)
                else:
                    picture.add_to(output, self._encoder, Fraction(25), 25)
                output.start_encoding()
        except (av.FFmpegError, ValueError) as error:
            size = f"{picture.sample.width}x{picture.sample.height}"
            remedy = "leave out the option copy" if copies else "add the option copy"
            raise InvalidOptionError(
                f"This {picture.codec} picture of {size} cannot be written as {self.suffix}. "
                f"Choose another of the formats mkv, mov and mp4, or {remedy}."
            ) from error

    def _snapped(
        self, planned: Sequence[PlannedFile], index: FrameIndex, end_s: float
    ) -> list[PlannedFile]:
        snap = index.on_key_frames if self._options.stream_copy else index.on_frames
        asked = [[(start, min(end, end_s)) for start, end in file.pieces] for file in planned]
        made = [union(map(snap, pieces)) for pieces in asked]
        if made[-1][-1][1] > (last_s := index.end / index.scale) + _NOTICEABLE_S:
            detail = f"The picture ends at {last_s:.1f} s. Its last frame stays after that."
            self.notices.append(Notice(code="picture_ends", detail=detail))
        added_s = sum(map(seconds_in, made)) - sum(map(seconds_in, asked))
        if self._options.stream_copy and added_s > 0.1:
            detail = (
                f"The cuts were moved outwards to key frames, which keeps {added_s:.1f} s more. "
                "The time map has the real times. Without the option copy, cuts fall on the frame."
            )
            self.notices.append(Notice(code="key_frames", detail=detail))
        return [replace(file, pieces=pieces) for file, pieces in zip(planned, made, strict=True)]

    @contextmanager
    def _feeds(
        self, wanted: list[Interval], clock: SoundClock, index: FrameIndex, job: Job
    ) -> Iterator[list[Feed]]:
        with ExitStack() as opened:
            source = opened.enter_context(self._source())
            feeds: list[Feed] = [
                PictureCopy(source, index, self._picture)
                if self._options.stream_copy
                else FrameFeed(source, index, self._picture, self._encoder, wanted, job.on_progress)
            ]
            sounds = self._tracks.open(from_s=0, has_picture=True, on_progress=job.on_progress)
            for sound, track in zip(opened.enter_context(sounds), self._tracks.new, strict=True):
                if clock.is_one_stream and self._copies(sound, track, index):
                    own = opened.enter_context(open_container(self._file))
                    feeds.append(SoundCopy(own, own.streams.audio[track.numbers[0]], sound, clock))
                else:
                    feeds.append(SoundFeed(sound, track.encoding, picture_end_s=wanted[-1][1]))
            yield feeds

    def _copies(self, sound: Sound, track: NewTrack, index: FrameIndex) -> bool:
        if not self._options.stream_copy or self._options.converts:
            return False
        fits = track.encoding.codec == sound.codec or sound.codec == "mp3"
        # Copied sound may be half a packet early or late.
        keeps_step = sound.packet_s / 2 < 1 / index.rate
        return sound.codec in _COPIED_SOUND and fits and keeps_step


def _other_streams(source: InputContainer, picture: av.VideoStream) -> list[str]:
    """A timecode track is written anew, and a QuickTime file's chapters are a track too."""
    names = []
    for stream in source.streams:
        is_rewritten = stream.type == "data" and (
            "timecode" in stream.metadata or (source.chapters() and "mov" in source.format.name)
        )
        if stream is picture or stream.type == "audio" or is_rewritten:
            continue
        kind = "cover" if stream.disposition & Disposition.attached_pic else f"{stream.type} stream"
        language = one_line(stream.language or "und")[:8]
        names.append(f"{kind} {stream.index}" + f" ({language})" * (language != "und"))
    return names


def _in_turns(orders: Sequence[Order]) -> list[list[int]]:
    """The orders' numbers, in as few passes as keep few files open at once."""
    turns: list[list[int]] = []
    open_until: list[list[float]] = []
    for number, order in enumerate(orders):
        start, end = order.pieces[0][0], order.pieces[-1][1]
        turn = next((n for n, ends in enumerate(open_until) if min(ends) <= start), len(turns))
        if turn == len(turns):
            turns.append([])
            open_until.append([-math.inf] * _MOST_AT_ONCE)
        turns[turn].append(number)
        ends = open_until[turn]
        ends[ends.index(min(ends))] = end
    return turns
