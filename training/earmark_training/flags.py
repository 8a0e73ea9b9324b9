"""Arguments and flags that the trainer's commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earmark.options import Options


def _rule(name: str, unit: str) -> Any:
    """A flag of `earmark detect`, with the same help."""
    described = Options.model_fields[name].description
    return typer.Option(help=described, metavar=f"[LABEL:]{unit}", show_default=False)


Corpora = Annotated[
    list[Path],
    typer.Argument(metavar="CORPUS...", help="Folders of labelled audio, or tables of labels."),
]
Output = Annotated[Path, typer.Option(help="The bundle to write, or to replace.")]
Split = Annotated[str, typer.Option(help="Which rows, where the corpus has a split column.")]

Threshold = Annotated[list[str] | None, _rule("threshold", "SCORE")]
Sustain = Annotated[list[str] | None, _rule("sustain", "SCORE")]
MinDuration = Annotated[list[str] | None, _rule("min_duration", "SECONDS")]
MinGap = Annotated[list[str] | None, _rule("min_gap", "SECONDS")]
Pad = Annotated[list[str] | None, _rule("pad", "SECONDS")]
MaxSegment = Annotated[list[str] | None, _rule("max_segment", "SECONDS")]
