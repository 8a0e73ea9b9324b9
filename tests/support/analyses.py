"""Analyses with given segments, which no model had to find."""

from earmark.exports import EXPORTS, Format
from earmark.results import Analysis


def analysis(name, segments, models=("tcn",), **audio):
    """`segments` are (label, start, end). Keywords replace fields of `audio`."""
    results = [
        {
            "model": model,
            "segments": [
                {"label": x, "start": a, "end": b, "confidence": 0.9} for x, a, b in segments
            ],
            "totals": dict.fromkeys(["music", "speech", *(s[0] for s in segments)], 0),
            "timing": {"inference_ms": 1, "segmentation_ms": 1, "times_real_time": 1},
        }
        for model in models
    ]
    usual = {"name": name, "duration": 36_001, "sample_rate": 16_000, "channels": 1, "codec": "mp3"}
    timing = {"decode_ms": 1, "features_ms": 1, "total_ms": 3}
    return Analysis(audio=usual | audio, timing=timing, results=results, warnings=[])


def export(format, *arguments, **options):
    return EXPORTS[Format(format)].write(analysis(*arguments, **options))
