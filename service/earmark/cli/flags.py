"""Flags that several commands share. Their help is that of the same option over HTTP."""

from typing import Annotated, Any

import typer
from pydantic import BaseModel

from earmark.captions.options import CaptionOptions
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options


def _like_http(name: str, metavar: str | None = None, *, of: type[BaseModel] = Options) -> Any:
    return typer.Option(
        f"--{name.replace('_', '-')}",
        help=of.model_fields[name].description,
        metavar=metavar,
        show_default=False,
    )


Models = Annotated[list[str] | None, _like_http("model")]
Labels = Annotated[list[str] | None, _like_http("label")]
Threshold = Annotated[list[str] | None, _like_http("threshold", "[LABEL:]SCORE")]
Sustain = Annotated[list[str] | None, _like_http("sustain", "[LABEL:]SCORE")]
MinDuration = Annotated[list[str] | None, _like_http("min_duration", "[LABEL:]SECONDS")]
MinGap = Annotated[list[str] | None, _like_http("min_gap", "[LABEL:]SECONDS")]
Pad = Annotated[list[str] | None, _like_http("pad", "[LABEL:]SECONDS")]
MaxSegment = Annotated[list[str] | None, _like_http("max_segment", "[LABEL:]SECONDS")]
Start = Annotated[float, _like_http("start")]
End = Annotated[float | None, _like_http("end")]
Track = Annotated[str | None, _like_http("track", "N|all")]
Channel = Annotated[int | None, _like_http("channel")]
Scores = Annotated[bool, _like_http("scores")]
Peaks = Annotated[bool, _like_http("peaks")]
FrameRate = Annotated[float | None, _like_http("frame_rate", of=TimecodeOptions)]
Timecode = Annotated[str | None, _like_http("timecode", of=TimecodeOptions)]
CaptionText = Annotated[
    list[str] | None, _like_http("caption_text", "LABEL:WORDS", of=CaptionOptions)
]

Force = Annotated[
    bool, typer.Option("--force", help="Also replace files in the folder that have been edited.")
]
Sources = Annotated[list[str], typer.Argument(help="Files, folders or s3://bucket/prefix.")]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Leave out these files and folders. Repeatable."),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Files at once. Default: one per core.")]
BUNDLE_HELP = "Your own models, or `open` for Earmark's openly licensed ones."
# As text, since a path would not tell `./open` from `open`.
BundleFolder = Annotated[
    str | None, typer.Option(envvar="EARMARK_BUNDLE", metavar="FOLDER|open", help=BUNDLE_HELP)
]
MaxDuration = Annotated[
    float | None,
    typer.Option(envvar="EARMARK_MAX_DURATION_S", min=0, help="Refuse longer recordings."),
]
Key = Annotated[
    str | None,
    typer.Option(
        envvar="EARMARK_KEY", help="Work in this API key's archive. Default: that of no key."
    ),
]
