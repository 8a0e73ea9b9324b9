"""An analysis for the store, which takes its scores and peaks as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from earmark.detection.findings import Findings
from earmark.processes.messages import Job

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser


@dataclass(frozen=True)
class FindingsJob:
    job: Job
    keep: bool  # with all the arrays that the archive holds of a recording

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> Findings:
        from earmark.audio.file_source import FileSource  # only children hold FFmpeg

        name, options, limit = self.job.name, self.job.options, self.job.max_duration_s
        source = FileSource(files[0], options, max_duration_s=limit, on_progress=on_progress)
        return analyser.find(source, name=name, options=options, keep=self.keep)
