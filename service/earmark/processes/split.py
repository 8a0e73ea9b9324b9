"""One long file on several cores, where some are idle."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.detection.parts import Part, ScoredPart
from earmark.errors import DecoderFailedError, EarmarkError, InvalidOptionError, ProcessError
from earmark.processes.messages import Job
from earmark.processes.pool import ProcessPool
from earmark.processes.process import AnalysisProcess
from earmark.progress import Report, unheeded
from earmark.results import Analysis

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

# Each further part has more to skip, and a process of its own.
_MOST_PARTS = 4
# Twenty minutes of the thinnest ordinary audio.
_SMALLEST_BYTES = 2_000_000


@dataclass(frozen=True)
class _Plan:
    job: Job
    most: int

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> list[Part]:
        from earmark.detection.part_scores import plan_parts

        job = self.job
        return plan_parts(files[0], job.options, max_duration_s=job.max_duration_s, most=self.most)


@dataclass(frozen=True)
class _Score:
    job: Job
    part: Part

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Report
    ) -> ScoredPart:
        from earmark.detection.part_scores import score_part

        return score_part(
            analyser,
            files[0],
            self.part,
            name=self.job.name,
            options=self.job.options,
            max_duration_s=self.job.max_duration_s,
            on_progress=on_progress,
        )


@dataclass(frozen=True)
class _Join:
    job: Job
    parts: list[ScoredPart]
    total_s: float

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> Analysis | None:
        from earmark.detection.part_scores import join_parts

        return join_parts(analyser, self.parts, self.job.options, total_s=self.total_s)


def analyse_on_idle_cores(
    pool: ProcessPool,
    job: Job,
    file: Path | BinaryIO,
    *,
    abandoned: Callable[[], bool],
    cores: int,
    most: int = _MOST_PARTS,
    on_progress: Report = unheeded,
) -> Analysis:
    """The same segments as from one process, which does the work where parts cannot."""
    with _read_only(file) as file, pool.lease() as process:
        most = min(most, _MOST_PARTS, 1 + cores - pool.busy)
        if most > 1 and _size(file) >= _SMALLEST_BYTES:
            parts = process.run(_Plan(job, most), file, abandoned=abandoned)
            # A header may claim more than there is, and a part then begins after the end.
            with pool.spares(len(parts) - 1) as spares, suppress(InvalidOptionError):
                team = [process, *spares]
                if spares and (found := _in_parts(team, parts, job, file, abandoned, on_progress)):
                    return found
        return process.run(job, file, abandoned=abandoned, on_progress=on_progress)


def _in_parts(
    processes: Sequence[AnalysisProcess],
    parts: Sequence[Part],
    job: Job,
    file: Path | BinaryIO,
    abandoned: Callable[[], bool],
    on_progress: Report,
) -> Analysis | None:
    faults: list[EarmarkError] = []
    shares: dict[Part, float | None] = dict.fromkeys(parts, 0.0)
    last_reached_s: float | None = None

    def report(part: Part, done: float | None = None, reached_s: float | None = None) -> None:
        """The parts take about equally long. Only the last can outrun the header's length."""
        nonlocal last_reached_s
        shares[part] = done
        if part is parts[-1] and reached_s:
            last_reached_s = reached_s
        if len(known := [share for share in shares.values() if share is not None]) == len(parts):
            on_progress(sum(known) / len(parts))
        else:
            on_progress(None, last_reached_s)

    def score(process: AnalysisProcess, part: Part) -> ScoredPart:
        try:
            scored = process.run(
                _Score(job, part),
                file,
                abandoned=lambda: bool(faults) or abandoned(),
                on_progress=partial(report, part),
            )
        except (DecoderFailedError, ProcessError) as fault:
            faults.append(fault)  # the other parts are now in vain, and may have minutes to go
            raise
        report(part, 1.0)
        return scored

    started = time.perf_counter()
    with ThreadPoolExecutor(len(parts)) as threads:
        outcomes = threads.map(score, processes, parts)
    if faults:
        raise faults[0]
    scored = list(outcomes)
    return processes[0].run(_Join(job, scored, time.perf_counter() - started), abandoned=abandoned)


def _read_only(file: Path | BinaryIO) -> AbstractContextManager[Path | BinaryIO]:
    """Children share the position of a file that they may write, and would read past each other."""
    if isinstance(file, Path):
        return nullcontext(file)
    return open(file.fileno(), "rb", closefd=False)


def _size(file: Path | BinaryIO) -> int:
    try:
        return os.stat(file if isinstance(file, Path) else file.fileno()).st_size
    except (OSError, ValueError):  # opening it fails too, with a message
        return 0
