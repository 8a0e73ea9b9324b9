"""An analysis as the store holds it. These layouts are part of the store's format.

Each column is compressed with zlib, and numbers are little-endian.

document   a `Document`, as JSON
scores     thousandths as 16-bit numbers, label after label: all low bytes, then all high bytes
peaks      hundredths, a byte each
segments   four 64-bit numbers each: the label's place in the totals, the start and the end in
           milliseconds, and the confidence in thousandths
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from earmark.arrays import Floats
from earmark.detection.bundle import Manifest
from earmark.detection.plan import plan_models
from earmark.detection.segments import Rule, find_segments, in_order, totals_of
from earmark.options import Options
from earmark.processes.messages import Job
from earmark.results import Analysis, Peaks, Segment

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

_QUICKEST = 1


class Document(BaseModel):
    analysis: Analysis  # of one model, without scores and peaks
    rules: dict[str, Rule]  # kept, since the bundle may be gone when they are needed
    peaks_hop: float


@dataclass(frozen=True)
class Packed:
    bundle: str
    standard: bool  # by the bundle's best model, under its own rules
    document: bytes
    scores: bytes
    peaks: bytes


@dataclass(frozen=True)
class PackingJob:
    """Packs in the child, so that long lists of numbers never reach the one parent."""

    job: Job

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Callable[[], None]
    ) -> Packed:
        analysis = self.job.run(analyser, files, on_progress)
        return pack(analysis, self.job.options, analyser.bundle.manifest)


def pack(analysis: Analysis, options: Options, manifest: Manifest) -> Packed:
    """The best of its models. The analysis needs its scores and peaks."""
    plan, result, audio = plan_models(manifest, options)[0], analysis.results[0], analysis.audio
    assert result.scores
    assert analysis.peaks
    assert analysis.bundle
    scores = np.array([result.scores.values[label] for label in plan.rules], np.float32)
    segments = result.segments
    if options.pad or options.max_segment:  # they belong to an export, and would bend the totals
        segments = in_order(
            segment
            for row, (label, rule) in zip(scores, plan.rules.items(), strict=True)
            for segment in find_segments(
                row, label, rule, duration_s=audio.duration, start_s=audio.start
            )
        )
    totals = totals_of(segments, plan.rules)
    bare = result.model_copy(update={"scores": None, "segments": segments, "totals": totals})
    document = Document(
        analysis=analysis.model_copy(update={"results": [bare], "peaks": None}),
        rules=plan.rules,
        peaks_hop=analysis.peaks.hop,
    )
    best = manifest.models[0]
    score_bytes = np.rint(scores.ravel() * 1000).astype("<u2").view(np.uint8).reshape(-1, 2).T
    peak_bytes = np.rint(np.array(analysis.peaks.values) * 100).astype(np.uint8)
    return Packed(
        analysis.bundle,
        plan.entry == best and plan.rules == best.rules,
        zlib.compress(document.model_dump_json().encode(), _QUICKEST),
        zlib.compress(score_bytes.tobytes(), _QUICKEST),
        zlib.compress(peak_bytes.tobytes(), _QUICKEST),
    )


def unpack_document(packed: bytes) -> Document:
    return Document.model_validate_json(zlib.decompress(packed))


def unpack_scores(packed: bytes, document: Document) -> dict[str, Floats]:
    low, high = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(2, -1)
    scores = (low + 256 * high.astype(np.float32)) / 1000
    return dict(zip(document.rules, np.split(scores, len(document.rules)), strict=True))


def unpack_peaks(packed: bytes, document: Document) -> Peaks:
    values = np.frombuffer(zlib.decompress(packed), np.uint8) / 100
    return Peaks(hop=document.peaks_hop, values=values.tolist())


def segment_table(segments: Sequence[Segment], labels: Sequence[str]) -> NDArray[np.int64]:
    """Shape (segments, 4), in the layout of the column `segments`."""
    rows = [(labels.index(s.label), s.start, s.end, s.confidence) for s in segments]
    table: NDArray[np.int64] = np.rint(np.reshape(rows, (-1, 4)) * [1, 1000, 1000, 1000])
    return table.astype(np.int64)


def pack_segments(table: NDArray[np.int64]) -> bytes:
    return zlib.compress(table.astype("<i8").tobytes(), _QUICKEST)


def unpack_segments(packed: bytes) -> NDArray[np.int64]:
    return np.frombuffer(zlib.decompress(packed), "<i8").reshape(-1, 4)
