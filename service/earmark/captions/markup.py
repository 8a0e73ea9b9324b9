"""A cue's styling, from one format's way of writing it to the other's."""

import html
import io
import re

from webvtt import Caption, WebVTT
from webvtt.models import Style

from earmark.labels.subtitles import ESCAPED_ARROW

_SRT_CODE = re.compile(
    r"(</?(?:[biusv]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}|\{/?[biu]\})", re.IGNORECASE
)
_COLOUR = re.compile(r"""color\s*=\s*["']?(#?\w+)""", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")
# SRT borrows its places from SubStation, which numbers them like a keypad.
_ROWS = {0: "", 1: "line:50%", 2: "line:0"}
_COLUMNS = {0: "align:left", 1: "", 2: "align:right"}
_AT_TOP = re.compile(r"[0-3]|[12]?[0-9](\.[0-9]+)?%")


def srt_to_vtt(document: WebVTT) -> None:
    colours: dict[str, str] = {}
    for cue in document.captions:
        place = re.search(r"\{[^{}]*\\an([1-9])", cue.raw_text)
        row, column = divmod(int(place[1]) - 1 if place else 1, 3)
        cue.settings = f"{_ROWS[row]} {_COLUMNS[column]}"
        parts = _SRT_CODE.split(cue.raw_text)
        parts[::2] = (_BARE_AMPERSAND.sub("&amp;", x).replace("<", "&lt;") for x in parts[::2])
        parts[1::2] = (_vtt_tags(code.lower(), colours) for code in parts[1::2])
        cue.lines = [line for line in "".join(parts).split("\n") if line.strip()]
    if colours:
        rules = [f"::cue(.{name}) {{ color: {colour}; }}" for name, colour in colours.items()]
        document.styles.append(Style(rules))


def _vtt_tags(code: str, colours: dict[str, str]) -> str:
    if code.startswith("{\\"):
        switches = re.findall(r"\\([biu])([01])", code)
        return "".join(f"<{'/' * (on == '0')}{name}>" for name, on in switches)
    if code.startswith("<font"):
        if not (colour := _COLOUR.search(code)):
            return "<c>"
        name = colour[1].replace("#", "colour-")
        colours[name] = colour[1]
        return f"<c.{name}>"
    tag = code[1:-1].split()[0]
    return "</c>" if tag == "/font" else "" if tag.endswith("s") else f"<{code[1:-1]}>"


def vtt_to_srt(document: WebVTT) -> None:
    written = io.StringIO()
    document.write(written, format="srt", keep_formatting=True)
    for cue, block in zip(document.captions, written.getvalue().split("\n\n"), strict=False):
        # What was escaped must not turn into a tag.
        text = re.sub(r"&lt;(?=/?[A-Za-z][^&\n]{0,80}(&gt;|>))", "\uff1c", block)
        cue.lines = [html.unescape(line) for line in text.split("\n")[2:]]
        if cue.lines and _AT_TOP.fullmatch((cue.settings.line or "").partition(",")[0]):
            cue.lines[0] = r"{\an8}" + cue.lines[0]
        cue.settings = None


def srt_text(cues: list[Caption]) -> str:
    """The library's writer would drop the box after a cue's times, and unknown tags."""
    return "".join(
        f"{number}\n"
        + f"{cue.start} --> {cue.end}".replace(".", ",")
        + f" {cue.settings}".rstrip()
        + f"\n{cue.raw_text.replace(ESCAPED_ARROW, '-->')}\n\n"
        for number, cue in enumerate((cue for cue in cues if cue.lines), 1)
    )
