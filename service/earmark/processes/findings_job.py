"""An analysis for the store, which takes its scores and peaks as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from earmark.detection.findings import Findings
from earmark.processes.messages import Job
from earmark.progress import Report

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser


@dataclass(frozen=True)
class FindingsJob:
    job: Job
    keep: bool  # with all the arrays that the archive holds of a recording

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report) -> Findings:
        source = self.job.source(files[0], on_progress)
        return analyser.find(source, name=self.job.name, options=self.job.options, keep=self.keep)
