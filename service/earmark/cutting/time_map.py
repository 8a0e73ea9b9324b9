"""What a cut wrote, and where in the source each moment of it came from."""

from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from earmark.intervals import Interval
from earmark.results import Notice


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Piece(_Value):
    """An unbroken stretch: `start` to `end` in the new file, in seconds."""

    start: float
    end: float
    source_start: float
    source_end: float


def placed(stretches: Iterable[Interval]) -> list[Piece]:
    """Stretches of the source, one after the other."""
    pieces, offset = [], 0.0
    for start, end in stretches:
        times = {
            "start": offset,
            "end": offset + end - start,
            "source_start": start,
            "source_end": end,
        }
        pieces.append(Piece(**{name: round(time, 6) for name, time in times.items()}))
        offset += end - start
    return pieces


class CutFile(_Value):
    name: str
    label: str | None = Field(None, exclude_if=lambda label: label is None)
    duration: float
    pieces: list[Piece]

    def source_time(self, seconds: float) -> float:
        """The source's time for a time in this file. A join belongs to the piece after it."""
        index = bisect_right(self.pieces, seconds, key=lambda piece: piece.start)
        piece = self.pieces[max(0, index - 1)]
        return piece.source_start + seconds - piece.start


class Cut(_Value):
    """As JSON, this is the time map."""

    version: int = 1
    source: str
    files: list[CutFile]
    warnings: list[Notice]
    recipe: str | None = Field(None, exclude_if=lambda recipe: recipe is None)
    """With a manifest: an id of the source's content and of all that decided the cut."""
    resumed: bool = Field(False, exclude=True)
    """An earlier run has written these files already."""
    folder: Path = Field(Path(), exclude=True)
    map_name: str = Field("", exclude=True)

    @property
    def paths(self) -> list[Path]:
        """The new files, without the time map."""
        return [self.folder / file.name for file in self.files]

    @property
    def map_path(self) -> Path:
        return self.folder / self.map_name
