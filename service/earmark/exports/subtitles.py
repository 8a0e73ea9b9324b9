"""One cue per segment: WebVTT and SRT. Cues of different labels may overlap."""

import html

from earmark.exports.text import captioned, clock_time
from earmark.results import Analysis, Segment

# SRT has no escapes, and players obey <tags> and {\codes}. Full-width signs stay text.
_SRT_SIGNS = str.maketrans("<>{}", "\uff1c\uff1e\uff5b\uff5d")


def vtt_line(text: str) -> str:
    return html.escape(text, quote=False)


def srt_line(text: str) -> str:
    return text.translate(_SRT_SIGNS)


def write_vtt(analysis: Analysis) -> str:
    cues = (f"\n{_times(s, '.')}\n{text}\n" for s, text in captioned(analysis, vtt_line))
    return "WEBVTT\n" + ("".join(cues) or "\n")


def write_srt(analysis: Analysis) -> str:
    return "".join(
        f"{number}\n{_times(segment, ',')}\n{text}\n\n"
        for number, (segment, text) in enumerate(captioned(analysis, srt_line), 1)
    )


def _times(segment: Segment, decimal_mark: str) -> str:
    return f"{clock_time(segment.start)} --> {clock_time(segment.end)}".replace(".", decimal_mark)
