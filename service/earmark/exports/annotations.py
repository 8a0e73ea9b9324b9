"""Files for annotation tools: Praat TextGrid and Label Studio predictions."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from statistics import fmean

from earmark.exports.text import caption, confidence_of, model_name
from earmark.results import Analysis, ModelResult, Segment


def write_textgrid(analysis: Analysis) -> str:
    """Praat's long text format, with an interval tier per label."""
    tiers = [
        (caption(analysis, result, label), segments)
        for result in analysis.results
        for label, segments in _by_label(result).items()
    ]
    ends = [segment.end for _, segments in tiers for segment in segments]
    # Praat refuses a grid of no length.
    end = max(0.001, round(analysis.audio.start + analysis.audio.duration, 3), *ends)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {end}", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    quoted = cache(_quoted)
    for number, (name, segments) in enumerate(tiers, 1):
        intervals = list(_tiling(segments, end))
        tier = ['class = "IntervalTier"', f"name = {_quoted(name)}", "xmin = 0", f"xmax = {end}"]
        tier.append(f"intervals: size = {len(intervals)}")
        lines += [f"    item [{number}]:", *(f"        {line}" for line in tier)]
        lines += [
            f"        intervals [{index}]:\n"
            f"            xmin = {start}\n"
            f"            xmax = {stop}\n"
            f"            text = {quoted(text)}"
            for index, (start, stop, text) in enumerate(intervals, 1)
        ]
    return "\n".join(lines) + "\n"


def _by_label(result: ModelResult) -> dict[str, list[Segment]]:
    found: dict[str, list[Segment]] = {label: [] for label in result.totals}
    for segment in result.segments:
        found.setdefault(segment.label, []).append(segment)
    return found


def _tiling(segments: Sequence[Segment], end: float) -> Iterator[tuple[float, float, str]]:
    """A tier must cover the whole grid, so gaps become empty intervals."""
    position = 0.0
    for segment in segments:
        if segment.start > position:
            yield position, segment.start, ""
        yield segment.start, segment.end, segment.label
        position = segment.end
    if position < end:
        yield position, end, ""


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def write_label_studio(analysis: Analysis) -> str:
    """A list of one task, for `<Audio name="audio">` with `<Labels name="label">`."""
    predictions = [_prediction(analysis, result) for result in analysis.results]
    task = {"data": {"audio": analysis.audio.name}, "predictions": predictions}
    return json.dumps([task], ensure_ascii=False, check_circular=False) + "\n"


def _prediction(analysis: Analysis, result: ModelResult) -> dict[str, object]:
    model, length = model_name(result), analysis.audio.start + analysis.audio.duration
    return {
        "model_version": f"earmark-{result.model}",
        "score": round(fmean([confidence_of(s) for s in result.segments] or [0]), 3),
        "result": [
            {
                "id": f"{model}-{index}",
                "from_name": "label",
                "to_name": "audio",
                "type": "labels",
                "original_length": length,
                "value": {"start": s.start, "end": s.end, "channel": 0, "labels": [s.label]},
                "score": confidence_of(s),
            }
            for index, s in enumerate(result.segments)
        ],
    }
