"""An analysis for the store, which takes its scores and peaks as arrays."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.detection.findings import Findings
from earmark.detection.spool import Spool, temporary_file
from earmark.processes.messages import Job
from earmark.progress import Report

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser
    from earmark.processes.process import AnalysisProcess


@dataclass(frozen=True)
class FindingsJob:
    job: Job
    keep: bool  # with all the arrays that the archive holds of a recording

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report) -> Findings:
        """The arrays come back in memory."""
        return self.find(analyser, files[0], on_progress, None)

    def run_in(
        self, process: "AnalysisProcess", file: Path | BinaryIO, *, abandoned: Callable[[], bool]
    ) -> Findings:
        """The arrays come back in a temporary file, if a child can be handed one."""
        if not (hasattr(socket, "send_fds") and (self.keep or self.job.options.scores)):
            return process.run(self, file, abandoned=abandoned)
        with temporary_file() as shared:
            findings, spool = process.run(_Spooling(self), file, shared, abandoned=abandoned)
            if spool.written:
                spool.attach(shared)
        return findings

    def find(
        self, analyser: "Analyser", file: BinaryIO, on_progress: Report, spool: Spool | None
    ) -> Findings:
        source, job = self.job.source(file, on_progress), self.job
        return analyser.find(
            source, name=job.name, options=job.options, keep=self.keep, spool=spool
        )


@dataclass(frozen=True)
class _Spooling:
    task: FindingsJob

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report
    ) -> tuple[Findings, Spool]:
        spool = Spool()
        spool.attach(files[1])
        return self.task.find(analyser, files[0], on_progress, spool), spool
