"""Flags that several commands share. Their help is that of the same option over HTTP."""

from typing import Annotated, Any

import typer
from pydantic import BaseModel

from earmark.captions.options import CaptionOptions
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options


def like_http(options: type[BaseModel], name: str, metavar: str | None = None) -> Any:
    help = next(f.description for n, f in options.model_fields.items() if name in (n, f.alias))
    return typer.Option(
        f"--{name.replace('_', '-')}", help=help, metavar=metavar, show_default=False
    )


Models = Annotated[list[str] | None, like_http(Options, "model")]
Labels = Annotated[list[str] | None, like_http(Options, "label")]
Threshold = Annotated[list[str] | None, like_http(Options, "threshold", "[LABEL:]SCORE")]
Sustain = Annotated[list[str] | None, like_http(Options, "sustain", "[LABEL:]SCORE")]
MinDuration = Annotated[list[str] | None, like_http(Options, "min_duration", "[LABEL:]SECONDS")]
MinGap = Annotated[list[str] | None, like_http(Options, "min_gap", "[LABEL:]SECONDS")]
Pad = Annotated[list[str] | None, like_http(Options, "pad", "[LABEL:]SECONDS")]
MaxSegment = Annotated[list[str] | None, like_http(Options, "max_segment", "[LABEL:]SECONDS")]
Start = Annotated[float, like_http(Options, "start")]
End = Annotated[float | None, like_http(Options, "end")]
Track = Annotated[str | None, like_http(Options, "track", "N|all")]
Channel = Annotated[int | None, like_http(Options, "channel")]
Scores = Annotated[bool, like_http(Options, "scores")]
Peaks = Annotated[bool, like_http(Options, "peaks")]
FrameRate = Annotated[float | None, like_http(TimecodeOptions, "frame_rate")]
Timecode = Annotated[str | None, like_http(TimecodeOptions, "timecode")]
CaptionText = Annotated[list[str] | None, like_http(CaptionOptions, "caption_text", "LABEL:WORDS")]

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
