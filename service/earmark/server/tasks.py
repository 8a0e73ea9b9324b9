"""What a request has a child do, so that only the reply's bytes reach the server's process."""

import gc
import io
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Generic, TypeVar

from earmark.detection.plan import labels_of
from earmark.detection.usage import usage_of
from earmark.errors import EarmarkError
from earmark.exports import EXPORTS, Export, Format
from earmark.exports.timecode import TimecodeOptions
from earmark.processes.messages import Job
from earmark.progress import Report

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser
    from earmark.detection.bundle import Manifest

Result = TypeVar("Result")

_ALIVE_EVERY_S = 0.3


class BugError(EarmarkError):
    """Carries a traceback to the server's log, since no file is to blame."""


@dataclass(frozen=True)
class Call(Generic[Result]):
    """A function that decodes no audio. It is given the task's files."""

    function: Callable[..., Result]

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report) -> Result:
        with _without_decoder(on_progress):
            return self.function(*files)


@dataclass(frozen=True)
class CaptionFile:
    name: str
    content: bytes
    words: Sequence[str]


@dataclass(frozen=True)
class Output:
    """How an analysis is to be written."""

    format: Format
    timeline: TimecodeOptions
    captions: CaptionFile | None = None

    def export(self, manifest: "Manifest") -> Export:
        if not (own := self.captions):
            return EXPORTS[self.format]
        from earmark.captions.merge import Captions

        file = io.BytesIO(own.content)
        return Captions(file, own.name, self.format, own.words, labels_of(manifest)).export


@dataclass(frozen=True)
class Detection:
    """Analyses one file. Gives the written result, and what the analysis consumed."""

    job: Job
    output: Output

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report
    ) -> tuple[bytes, dict[tuple[str, str], float]]:
        with _without_decoder(on_progress):  # first, so that bad captions cost no analysis
            export = self.output.export(analyser.bundle.manifest)
        analysis = self.job.run(analyser, files, on_progress)
        with _without_decoder(on_progress):
            text = export.write(self.output.timeline.applied_to(analysis))
        return text.encode(), usage_of(analysis)


@contextmanager
def _without_decoder(on_progress: Report) -> Iterator[None]:
    """Work that cannot hang as a decoder can, so a thread vouches for its progress."""
    ended = threading.Event()

    def vouch() -> None:
        while not ended.wait(_ALIVE_EVERY_S):
            on_progress()

    (thread := threading.Thread(target=vouch, daemon=True)).start()
    gc.disable()  # it would search a million new objects again and again, and find nothing
    try:
        yield
    except EarmarkError as error:
        plain = EarmarkError(str(error))  # not every subclass can be unpickled
        plain.code = error.code
        raise plain from None
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise BugError(traceback.format_exc()) from error
    finally:
        gc.enable()
        ended.set()
        thread.join()
