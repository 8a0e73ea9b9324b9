"""`--plot`: the spectrogram, with a lane per label."""

import io
import math
import warnings

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.clock import FRAME_RATE, format_time
from earmark.exports.text import caption, one_line
from earmark.features.level import RANGE_DB
from earmark.features.spectrum import MEL_BANDS
from earmark.features.stream import FeatureStream
from earmark.options import Options
from earmark.results import Analysis
from earmark.sources.locations import open_location

_MOST_COLUMNS = 4000
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "++")


def draw_plot(location: str, analysis: Analysis, options: Options) -> bytes:
    """A PNG."""
    audio = analysis.audio
    lanes = [(result, label) for result in analysis.results for label in result.totals]
    figure = Figure(figsize=(14, 3.2 + 0.32 * len(lanes)), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2.4, 0.32 * len(lanes)])
    extent = (audio.start, audio.start + max(audio.duration, 0.001), 0, MEL_BANDS)
    image = _spectrogram(location, options, audio.duration).T
    above.imshow(
        image, "magma", aspect="auto", origin="lower", extent=extent, vmin=-RANGE_DB, vmax=0
    )
    above.set(yticks=[], ylabel="60 Hz to 7.6 kHz, mel")
    above.set_title(one_line(audio.name), loc="left", parse_math=False)
    for row, (result, label) in enumerate(lanes):
        style = list(result.totals).index(label)
        bars = [(s.start, s.end - s.start) for s in result.segments if s.label == label]
        hatch = _HATCHES[style % len(_HATCHES)]
        below.broken_barh(
            bars,
            (row - 0.35, 0.7),
            facecolor=f"C{style}",
            edgecolor="white",
            linewidth=0,
            hatch=hatch,
        )
    below.set_yticks(
        range(len(lanes)), [caption(analysis, *lane) for lane in lanes], parse_math=False
    )
    below.set_ylim(len(lanes) - 0.5, -0.5)
    below.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: format_time(max(0, seconds))))
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # letters the font lacks
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _spectrogram(location: str, options: Options, duration_s: float) -> Floats:
    """(columns, bands). Frames are merged as they come, so memory does not grow with length."""
    merged = max(1, math.ceil(duration_s * FRAME_RATE / _MOST_COLUMNS))
    columns = np.full(
        (math.ceil(duration_s * FRAME_RATE / merged) + 1, MEL_BANDS), -RANGE_DB, np.float32
    )
    stream, position = FeatureStream(["log_mel"], batch_steps=1), 0
    with open_location(location) as file:
        recording = FileSource(file, options)
        for block in recording.blocks():
            if (steps := stream.push(block)["log_mel"]) is not None:
                frames = steps.reshape(-1, MEL_BANDS)
                np.maximum.at(columns, (position + np.arange(len(frames))) // merged, frames)
                position += len(frames)
    return columns
