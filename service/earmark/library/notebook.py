"""An analysis as a notebook shows it: one lane per label, for the best model."""

import math
from html import escape

from earmark.clock import format_time
from earmark.exports.text import one_line
from earmark.intervals import bridged
from earmark.results import Analysis, Segment

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_LEFT, _WIDTH, _RIGHT, _ROW = 100, 640, 70, 24
_TICKS = 4
# Past this many segments, those that share a pixel are drawn as one, to keep a notebook small.
_MOST_BARS = 400


def timeline_svg(analysis: Analysis) -> str:
    audio, result = analysis.audio, analysis.results[0]

    def x(seconds: float) -> float:
        return _LEFT + _WIDTH * (seconds - audio.start) / max(audio.duration, 0.001)

    parts = [_text(0, 0, f"{audio.name} ({result.model})", 'font-weight="bold"')]
    for row, (label, total_s) in enumerate(result.totals.items(), 1):
        own = [segment for segment in result.segments if segment.label == label]
        colour = _COLOURS[(row - 1) % len(_COLOURS)]
        parts += [
            _text(_LEFT - 8, row, label, 'text-anchor="end"'),
            _bar(_LEFT, _LEFT + _WIDTH, row, 'opacity=".08"', label),
            *(
                _bar(x(start), x(end), row, f'fill="{colour}"', _span(start, end))
                for start, end in _spans(own, pixel_s=audio.duration / _WIDTH)
            ),
            _text(_LEFT + _WIDTH + 8, row, format_time(total_s)),
        ]
    rows = len(result.totals) + 2
    for tick in range(_TICKS + 1):
        seconds = audio.start + audio.duration * tick / _TICKS
        parts.append(_text(x(seconds), rows - 1, format_time(seconds), 'text-anchor="middle"'))
    width = _LEFT + _WIDTH + _RIGHT
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {width} {rows * _ROW}" '
        f'width="{width}" style="max-width:100%;font:13px sans-serif" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _spans(segments: list[Segment], *, pixel_s: float) -> list[tuple[float, float]]:
    unseen_s = pixel_s if len(segments) > _MOST_BARS else -math.inf
    return bridged(((s.start, s.end) for s in segments), unseen_s)


def _span(start: float, end: float) -> str:
    return f"{format_time(start)} to {format_time(end)}"


def _text(x: float, row: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{row * _ROW + 16}" {style}>{escape(one_line(text))}</text>'


def _bar(left: float, right: float, row: int, style: str, title: str) -> str:
    return (
        f'<rect x="{left:.1f}" y="{row * _ROW + 3}" width="{max(right - left - 0.5, 0.7):.1f}" '
        f'height="{_ROW - 6}" {style}><title>{escape(one_line(title))}</title></rect>'
    )
