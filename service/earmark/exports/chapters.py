"""Chapter lists: FFmpeg's metadata, a YouTube description and a cue sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from earmark.errors import EarmarkError
from earmark.exports.outline import Chapter, outline
from earmark.exports.text import one_line, stem
from earmark.intervals import overlap
from earmark.results import Analysis

_SHORTEST_CHAPTER_S = 5
_MOST_CHAPTERS = 255  # what the tables of contents in MP3 and M4A can count

_YOUTUBE_SHORTEST_S, _YOUTUBE_FEWEST, _YOUTUBE_MOST = 10, 3, 100
_YOUTUBE_BYTES, _YOUTUBE_TITLE_LENGTH = 5000, 70
# A description may not hold < and >, and a time within a title would count as a chapter.
_YOUTUBE_SIGNS = str.maketrans("<>:", "\uff1c\uff1e\uff1a")

_CD_SHORTEST_S, _CD_MOST, _CD_FRAME_RATE, _CD_TITLE_LENGTH = 4, 99, 75, 80
_CUE_FILE_TYPES = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}


class NotExportableError(EarmarkError):
    """The format's own rules leave no way to write this analysis."""

    code = "not_exportable"


def write_ffmetadata(analysis: Analysis) -> str:
    chapters = outline(
        analysis, shortest_s=_SHORTEST_CHAPTER_S, fits=lambda found: len(found) <= _MOST_CHAPTERS
    )
    return ";FFMETADATA1\n" + "".join(
        f"\n[CHAPTER]\nTIMEBASE=1/1000\nSTART={c.start}\nEND={c.end}\ntitle={_escaped(c.title)}\n"
        for c in chapters
    )


def _escaped(title: str) -> str:
    # FFmpeg takes a backslash before a line's end for a continuation, even if it is escaped.
    return re.sub(r"[=;#\\]", r"\\\g<0>", one_line(title)) + " " * title.endswith("\\")


def write_youtube(analysis: Analysis) -> str:
    def fits(found: Sequence[Chapter]) -> bool:
        return len(found) <= _YOUTUBE_MOST and len(_description(found).encode()) <= _YOUTUBE_BYTES

    chapters = outline(analysis, shortest_s=_YOUTUBE_SHORTEST_S, fits=fits)
    if chapters[-1].end < _YOUTUBE_FEWEST * _YOUTUBE_SHORTEST_S * 1000:
        raise NotExportableError(
            f"YouTube needs {_YOUTUBE_FEWEST} chapters of {_YOUTUBE_SHORTEST_S} s each, and this "
            f"recording lasts only {chapters[-1].end / 1000:g} s. Choose another format."
        )
    if len(chapters) < _YOUTUBE_FEWEST:
        chapters = _as_three(chapters, finer=outline(analysis, shortest_s=1))
    return _description(chapters)


def _as_three(chapters: Sequence[Chapter], *, finer: Sequence[Chapter]) -> list[Chapter]:
    """Halve the longer of two chapters, or else take equal thirds."""
    longest, end = max(chapters, key=lambda chapter: chapter.length), chapters[-1].end
    if len(chapters) == 2 and longest.length >= 2 * _YOUTUBE_SHORTEST_S * 1000:
        edges = sorted([0, chapters[1].start, longest.start + longest.length // 2, end])
    else:
        edges = [0, end // 3, 2 * end // 3, end]
    return [Chapter(_main_title(finer, a, b), a, b) for a, b in pairwise(edges)]


def _main_title(chapters: Sequence[Chapter], start: int, end: int) -> str:
    covered: Counter[str] = Counter()
    for chapter in chapters:
        covered[chapter.title] += round(overlap((start, end), (chapter.start, chapter.end)))
    return covered.most_common(1)[0][0]


def _description(chapters: Sequence[Chapter]) -> str:
    lines = []
    for chapter in chapters:
        minutes, seconds = divmod(chapter.start // 1000, 60)
        time = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else f"{minutes:02}"
        title = one_line(chapter.title)[:_YOUTUBE_TITLE_LENGTH].translate(_YOUTUBE_SIGNS)
        lines.append(f"{time}:{seconds:02} {title}\n")
    return "".join(lines)


def write_cue(analysis: Analysis) -> str:
    """CDRWIN's syntax, within the limits of an audio CD."""
    tracks = outline(
        analysis,
        shortest_s=_CD_SHORTEST_S,
        fits=lambda found: len(found) <= _CD_MOST,
        applause_apart=False,
    )
    file = PurePosixPath(analysis.audio.name)
    lines = [
        f"TITLE {_quoted(stem(file.name)[:_CD_TITLE_LENGTH])}",
        f"FILE {_quoted(file.name)} {_CUE_FILE_TYPES.get(file.suffix.lower(), 'WAVE')}",
    ]
    for number, track in enumerate(tracks, 1):
        seconds, frames = divmod(track.start * _CD_FRAME_RATE // 1000, _CD_FRAME_RATE)
        lines += [
            f"  TRACK {number:02} AUDIO",
            f"    TITLE {_quoted(track.title[:_CD_TITLE_LENGTH])}",
            f"    INDEX 01 {seconds // 60:02}:{seconds % 60:02}:{frames:02}",
        ]
    return "\r\n".join(lines) + "\r\n"


def _quoted(text: str) -> str:
    # A cue sheet has no escapes, though some readers take a backslash for one.
    return '"' + one_line(text).replace('"', "'").replace("\\", "/") + '"'
