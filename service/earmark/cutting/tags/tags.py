"""A source's tags, covers and chapters, as they change with a cut and go into a new file."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import accumulate
from typing import TYPE_CHECKING, BinaryIO, Self

from av.container import OutputContainer

from earmark.cutting.containers import Container
from earmark.cutting.tags import id3, mp4, riff, vorbis
from earmark.cutting.tags.covers import Cover, add_cover
from earmark.exports.text import clock_time
from earmark.exports.timecode import FrameClock
from earmark.intervals import Interval
from earmark.results import AudioInfo

if TYPE_CHECKING:
    from av.container.core import Chapter

_MILLISECOND = Fraction(1, 1000)


@dataclass(frozen=True)
class Tags:
    text: dict[str, list[str]] = field(default_factory=dict)  # by FFmpeg's names
    frames: Sequence[id3.Frame] = ()  # those of an ID3 tag that FFmpeg cannot write
    covers: Sequence[Cover] = ()
    chapters: Sequence[tuple[Interval, dict[str, str]]] = ()
    recorder: riff.RecorderNotes | None = None
    timecode: str | None = None

    def for_joined(self, pieces: Sequence[Interval]) -> Self:
        """Chapters move with their sound, and go if none of it is left."""
        offsets = [0.0, *accumulate(end - start for start, end in pieces)]

        def moved(time: float) -> float:
            index = max(0, bisect_right(pieces, time, key=lambda piece: piece[0]) - 1)
            start, end = pieces[index]
            return offsets[index] + min(max(time, start), end) - start

        chapters = [((moved(a), moved(b)), tags) for (a, b), tags in self.chapters if pieces]
        return replace(self, chapters=[c for c in chapters if c[0][1] - c[0][0] >= _MILLISECOND])

    def for_part(self, number: int, count: int) -> Self:
        """Players order an album by its track numbers."""
        text = {key: values for key, values in self.text.items() if key.lower() != "track"}
        return replace(self, text=text | {"track": [f"{number}/{count}"]}, chapters=())

    def for_clip(self) -> Self:
        """A cover would often outweigh the clip."""
        return replace(self, covers=(), chapters=())

    def from_time(self, start_s: float, source: AudioInfo) -> Self:
        """The new file's first moment keeps its time of day."""
        clock = FrameClock.of(source)
        return replace(
            self,
            recorder=self.recorder and replace(self.recorder, start_s=start_s),
            timecode=clock.timecode(clock.frame_at(start_s)) if source.timecode else None,
        )

    def write_header(
        self, output: OutputContainer, container: Container
    ) -> Callable[[BinaryIO], None]:
        """FFmpeg writes one value per tag. What is returned adds the rest to the closed file."""
        output.metadata.update({key: "; ".join(values) for key, values in self.text.items()})
        if self.timecode and output.streams.video:
            output.metadata["timecode"] = self.timecode
        if self.recorder and container.tags in ("id3", "vorbis"):
            output.metadata.update(self.recorder.as_tags(output.streams.audio[0].rate))
        if self.covers and container.covers == "tag":
            output.metadata["METADATA_BLOCK_PICTURE"] = self.covers[0].as_vorbis_comment()
        if container.tags == "vorbis":
            output.metadata.update(self._chapter_comments())
        else:
            output.set_chapters(list(self._chapter_entries()))
        amend = self._prepare(output, container)
        covers = [add_cover(output, cover) for cover in self.covers if container.covers == "stream"]
        output.start_encoding()
        output.mux(covers)
        return amend

    def _prepare(self, output: OutputContainer, container: Container) -> Callable[[BinaryIO], None]:
        match container.tags:
            case "id3":
                return id3.prepare(output, self.text, self.frames)
            case "vorbis":
                return vorbis.prepare(output, self.text)
            case "mp4":
                return mp4.prepare(output, self.text)
            case "riff":
                return riff.prepare(output, self.recorder, id3.tag_for(self.text, self.frames))
        return lambda _: None

    def _chapter_entries(self) -> Iterator["Chapter"]:
        for number, ((start, end), tags) in enumerate(self.chapters, 1):
            first, last = round(start / _MILLISECOND), round(end / _MILLISECOND)
            yield {
                "id": number,
                "start": first,
                "end": last,
                "time_base": _MILLISECOND,
                "metadata": tags,
            }

    def _chapter_comments(self) -> Iterator[tuple[str, str]]:
        """FFmpeg's own writer of these rounds the seconds up, and still adds the fraction."""
        for number, ((start, _), tags) in enumerate(self.chapters):
            yield f"CHAPTER{number:03}", clock_time(start)
            yield f"CHAPTER{number:03}NAME", tags.get("title", "")
