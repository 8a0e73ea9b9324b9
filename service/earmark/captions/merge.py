"""A user's subtitles, with the sounds of an analysis added."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import BinaryIO, Self

from webvtt import Caption

from earmark.captions.markup import srt_text, srt_to_vtt, vtt_to_srt
from earmark.captions.placement import GivenCue, new_cues
from earmark.captions.words import Words
from earmark.clock import format_time
from earmark.errors import InvalidOptionError
from earmark.exports import EXPORTS, Export, Format
from earmark.exports.chapters import NotExportableError
from earmark.exports.subtitles import srt_line, vtt_line
from earmark.exports.text import clock_time
from earmark.labels.files import read_text
from earmark.labels.spans import LabelFileError
from earmark.labels.subtitles import parse_subtitles, plain_text, times_of
from earmark.results import Analysis
from earmark.sources.files import display_name, open_file

MAX_BYTES = 5_000_000
_MAX_CUE_CHARACTERS = 4000
# Subtitles that were timed on a broadcaster's timeline start at 01:00:00 or at 10:00:00.
_TIMECODE_START_S = 3600


class Captions:
    """Read before the analysis, so that a bad file or option is refused at once.

    `caption_text` gives other words for some of `labels`. Without `format`, the file keeps its own.
    """

    def __init__(
        self,
        file: BinaryIO,
        name: str,
        format: Format | None,
        caption_text: Mapping[str, str] | Iterable[str] = (),
        labels: Iterable[str] = (),
    ) -> None:
        if format not in (None, Format.SRT, Format.VTT):
            raise InvalidOptionError(
                f"Captions are written as subtitles, not as {format}. Choose the format srt or vtt."
            )
        self._name = name
        self._words = Words(caption_text, labels)
        if not (text := read_text(file, name, most_bytes=MAX_BYTES)).strip():
            raise LabelFileError(
                f"{name} is empty. Give the subtitles that the sounds are to join."
            )
        subtitles = parse_subtitles(text, name)
        self._document = subtitles.document
        for cue in self._document.captions:
            if len(cue.raw_text) > _MAX_CUE_CHARACTERS:
                raise LabelFileError(
                    f"{subtitles.origins[times_of(cue)]}: the cue has over "
                    f"{_MAX_CUE_CHARACTERS:,} characters. Split it."
                )
        self._given = [
            GivenCue(times_of(cue), "\n".join(map(plain_text, cue.lines)))
            for cue in self._document.captions
        ]
        own = Format.VTT if subtitles.is_vtt else Format.SRT
        self.format = format or own
        if self.format is not own:
            (vtt_to_srt if subtitles.is_vtt else srt_to_vtt)(self._document)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        format: Format | None,
        caption_text: Mapping[str, str] | Iterable[str] = (),
        labels: Iterable[str] = (),
    ) -> Self:
        with open_file(path) as file:
            return cls(file, display_name(os.fspath(path)), format, caption_text, labels)

    @property
    def export(self) -> Export:
        """Takes the place of the format's own."""
        return replace(EXPORTS[self.format], writer=self._merged_with)

    def _merged_with(self, analysis: Analysis) -> str:
        """The sounds are those of the analysis's best model."""
        extent = analysis.audio.start, analysis.audio.start + analysis.audio.duration
        self._check_clock(extent[1])
        escape = vtt_line if self.format is Format.VTT else srt_line
        added = [
            Caption(clock_time(cue.start), clock_time(cue.end), [*map(escape, cue.lines)])
            for cue in new_cues(analysis.segments, self._given, self._words, extent)
        ]
        document = copy.copy(self._document)
        document.captions = sorted(document.captions + added, key=lambda cue: times_of(cue)[0])
        return document.content if self.format is Format.VTT else srt_text(document.captions)

    def _check_clock(self, end_s: float) -> None:
        first_s = min((cue.times[0] for cue in self._given), default=0)
        if first_s >= max(end_s, _TIMECODE_START_S):
            raise NotExportableError(
                f"The first cue of {self._name} is at {format_time(first_s)}, and the sound ends "
                f"at {format_time(end_s)}. Export the subtitles with times that start at zero."
            )
