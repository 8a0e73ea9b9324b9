"""WebVTT and SRT, as a document of cues, or with each line of a cue as a label."""

import html
import re
from dataclasses import dataclass, field

from webvtt import Caption, WebVTT
from webvtt.errors import MalformedCaptionError
from webvtt.models import Timestamp

from earmark.intervals import Interval
from earmark.labels.captions import refuse_transcript
from earmark.labels.spans import LabelFileError, Labelling, NotLabelsError
from earmark.labels.times import parse_time

# In a cue's text an arrow would begin another cue.
ESCAPED_ARROW = "--&gt;"

_LIKE_TIMING = re.compile(
    r"^\s*[-+]?\d[\d:.,]*\s*-->|-->\s*\d+:\d\d[:.,]\d|^\s*\d+:\d\d[:.,]\d[\d:.,]*\s*(\S?-?>|\u2192)"
)
_TIMING = re.compile(r"([\d:.,+-]*\d)\s*-->\s*(\S+)(.*)")
_HEADER = re.compile(r"\s*WEBVTT\b", re.IGNORECASE)
_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_MARKUP = re.compile(r"<rt>[^<]*|<[^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|[\u200e\u200f]")
_CAPTION = re.compile(r"\[([^\[\]]+)\]|\(([^()]+)\)")
# Earmark's SRT writes these signs at full width, so that players do not obey them.
_SIGNS = str.maketrans("\uff1c\uff1e\uff5b\uff5d", "<>{}")


@dataclass(frozen=True)
class Subtitles:
    """The cues keep the markup of their own format. An SRT cue's box is in its `settings`."""

    document: WebVTT
    is_vtt: bool
    origins: dict[Interval, str]  # file and line, for messages


@dataclass
class _Block:
    """A cue, or lines that are none."""

    lines: list[str] = field(default_factory=list)
    name: str = ""
    timing: Caption | None = None


def parse_subtitles(text: str, source: str) -> Subtitles:
    """The library skips in silence what breaks a format's rules, so that is mended or refused."""
    lines = text.replace("\ufeff", "").rstrip("\0\x1a").split("\n")
    first = next((n for n, line in enumerate(lines) if _LIKE_TIMING.search(line)), len(lines))
    header = next((n for n in range(first) if _HEADER.match(lines[n])), None)
    if header is None and first == len(lines) and text.strip():
        raise NotLabelsError(
            f"{source} holds no cue with a start and an end. Export it as SRT or WebVTT."
        )
    has_commas = any("," in line for line in lines[first : first + 1])
    is_vtt = header is not None or (source.lower().endswith(".vtt") and not has_commas)
    if header is not None:
        lines[: header + 1] = [""] * header + ["WEBVTT" + lines[header].strip()[6:]]
    origins: dict[Interval, str] = {}
    blocks = _blocks(lines, source, origins, is_vtt=is_vtt)
    return Subtitles(_read_vtt(blocks) if is_vtt else _read_srt(blocks), is_vtt, origins)


def times_of(cue: Caption) -> Interval:
    return cue.start_time.in_milliseconds() / 1000, cue.end_time.in_milliseconds() / 1000


def plain_text(line: str) -> str:
    return html.unescape(_MARKUP.sub("", line)).translate(_SIGNS).strip()


def read_subtitles(text: str, source: str) -> list[Labelling]:
    subtitles = parse_subtitles(text, source)
    cues = [
        (times_of(cue), [*filter(None, map(_label, cue.lines))])
        for cue in subtitles.document.captions
    ]
    refuse_transcript((" ".join(labels) for _, labels in cues), source)
    labelling = Labelling("", source)
    for times, labels in cues:
        for label in labels:
            labelling.mark(label, *times, subtitles.origins[times])
    return [labelling]


def _label(line: str) -> str:
    caption = _CAPTION.fullmatch(words := plain_text(line))  # such as [Music]
    return (caption[1] or caption[2]).strip() if caption else words


def _blocks(
    lines: list[str], source: str, origins: dict[Interval, str], *, is_vtt: bool
) -> list[_Block]:
    blocks = [_Block()]
    for number, line in enumerate(lines, 1):
        block = blocks[-1]
        in_note = is_vtt and not block.timing and (block.lines or [line])[0].startswith("NOTE")
        if _LIKE_TIMING.search(line) and not (in_note and not _TIMING.fullmatch(line.strip())):
            origin = f"{source}, line {number}"
            timing = _timing(line, origin)
            origins.setdefault(times_of(timing), origin)
            blocks.append(_Block([], _take_name(blocks, is_vtt=is_vtt), timing))
        # YouTube opens a cue with a line that holds a space.
        elif line.strip() or (line and is_vtt and block.timing and not block.lines):
            block.lines.append(line.replace("-->", ESCAPED_ARROW))
        elif block.lines or block.timing:
            blocks.append(_Block())
    return [block for block in blocks if block.lines or block.timing]


def _take_name(blocks: list[_Block], *, is_vtt: bool) -> str:
    """The number or name before a cue's times, also where empty lines are missing or too many."""
    block = blocks[-1]
    if is_vtt and not block.timing and len(block.lines) == 1 and not _HEADER.match(block.lines[0]):
        return block.lines.pop()
    if not (block.lines or block.timing) and len(blocks) > 1 and not blocks[-2].timing:
        block = blocks[-2]
    return block.lines.pop() if block.lines and block.lines[-1].strip().isdigit() else ""


def _timing(line: str, origin: str) -> Caption:
    if not (match := _TIMING.fullmatch(line.strip())):
        raise LabelFileError(f"{origin}: write the times as 00:00:01.000 --> 00:00:04.000.")
    start, end = (
        parse_time(re.sub(r":(\d{3})$", r".\1", text), what, origin)
        for text, what in ((match[1], "the start"), (match[2], "the end"))
    )
    try:
        times = (str(Timestamp.from_seconds(seconds)) for seconds in (start, end))
        return Caption(next(times), next(times), settings=match[3].replace("-->", ""))
    except MalformedCaptionError as error:
        raise LabelFileError(f"{origin}: the time is too large. Correct it.") from error


def _read_srt(blocks: list[_Block]) -> WebVTT:
    """Text after an empty line belongs to the cue before it, as players have it."""
    lines, boxes = ["0", "00:00:00,000 --> 00:00:00,000", ""], {}
    for block in blocks:
        if timing := block.timing:
            lines += ["", "1", f"{timing.start} --> {timing.end}"]
            boxes[times_of(timing)] = timing.settings
        if boxes:
            lines += block.lines
    document = WebVTT.from_buffer(lines, format="srt")
    for cue in document.captions:
        cue.settings = boxes[times_of(cue)]
    return document


def _read_vtt(blocks: list[_Block]) -> WebVTT:
    """Text that players would skip is kept as a note."""
    has_header = blocks and not blocks[0].timing and _HEADER.match(blocks[0].lines[0])
    lines, has_cue = blocks.pop(0).lines if has_header else ["WEBVTT"], False
    for block in blocks:
        lines.append("")
        if timing := block.timing:
            lines += [block.name] * bool(block.name)
            lines.append(f"{timing.start} --> {timing.end} {timing.settings}")
            has_cue = True
        elif not (kind := _BLOCK.match(block.lines[0])) or (has_cue and kind[1] != "NOTE"):
            lines.append("NOTE")
        elif kind[1] == "STYLE":
            block.lines[0] = "STYLE"
        lines += block.lines
    return WebVTT.from_buffer(lines)
