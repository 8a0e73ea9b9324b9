"""What parent and child tell each other, as pickles over the child's standard input and output."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO, Literal, Protocol, TypeVar

from earmark.options import Options
from earmark.progress import Progress, Report
from earmark.results import Analysis

if TYPE_CHECKING:
    from earmark.audio.file_source import FileSource
    from earmark.detection.analyser import Analyser

Result_co = TypeVar("Result_co", covariant=True)
# A path that the child opens, the mode of an open file that travels beside the message, or the
# size of a file that the parent reads for the child.
FileNote = Path | Literal["rb", "r+b"] | int


@dataclass(frozen=True)
class Alive:
    """The child has started, or its task is making progress."""

    done: float | None = None  # the share, where the task knows it
    reached_s: float | None = None  # the time in the recording


@dataclass(frozen=True)
class Read:
    """The child waits for bytes of one of its task's files."""

    file: int
    start: int
    most: int


class Task(Protocol[Result_co]):
    """Work for a child. It must call `on_progress` often, or the child is taken to hang."""

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report
    ) -> Result_co: ...


@dataclass(frozen=True)
class Job:
    """Analyses one file."""

    name: str
    options: Options
    max_duration_s: float
    ahead: bool = False  # a second core is idle, and may decode

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report) -> Analysis:
        source = self.source(files[0], on_progress)
        return analyser.analyse(source, name=self.name, options=self.options)

    def source(self, file: BinaryIO, on_progress: Report) -> "FileSource":
        from earmark.audio.file_source import FileSource  # only children hold FFmpeg

        source: FileSource = FileSource(
            file,
            self.options,
            ahead=self.ahead,
            max_duration_s=self.max_duration_s,
            on_progress=lambda: on_progress(*source.progress()),
        )
        return source


@dataclass(frozen=True)
class Proof:
    """Loads and tries every graph."""

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Progress) -> None:
        analyser.prove()


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
