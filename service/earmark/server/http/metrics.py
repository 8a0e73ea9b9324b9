"""Prometheus metrics that stay right with several server processes and workers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPMethod
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.registry import Collector

from earmark.detection.usage import AUDIO, STAGES
from earmark.server.batches.schemas import UNFINISHED, ItemState, QueueStatus

Usage = Mapping[tuple[str, str], float]

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS_S = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "earmark_requests", "HTTP requests.", ["method", "route", "status"], registry=registry
        )
        self._latency = Histogram(
            "earmark_request_seconds",
            "Time to answer.",
            ["route"],
            registry=registry,
            buckets=_BUCKETS_S,
        )
        self._audio = Counter(
            "earmark_audio_seconds", "Audio analysed by detect and streams.", registry=registry
        )
        self._stages = Counter(
            "earmark_stage_seconds",
            "Time per stage of detect.",
            ["stage", "model"],
            registry=registry,
        )
        self.under_way = Gauge(
            "earmark_requests_under_way",
            "Uploads, analyses and streams that hold a slot.",
            ["kind"],
            registry=registry,
            multiprocess_mode="livesum",
        )

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        known = method if method in HTTPMethod.__members__ else "other"
        self._requests.labels(known, route, status).inc()
        self._latency.labels(route).observe(seconds)

    def count_usage(self, usage: Usage) -> None:
        for (measure, model), seconds in usage.items():
            (self._audio if measure == AUDIO else self._stages.labels(measure, model)).inc(seconds)

    def render(self, status: QueueStatus | None, *, ready: bool) -> bytes:
        if folder := os.environ.get(_SHARED_FOLDER):
            _forget_dead_processes(Path(folder))
        text = generate_latest(MultiProcessCollector(None) if folder else self._registry)  # type: ignore[no-untyped-call]
        return text + generate_latest(_BatchMetrics(status, ready))


def _forget_dead_processes(folder: Path) -> None:
    """One that was killed could not take back its gauges."""
    for file in folder.glob("gauge_live*.db"):
        try:
            os.kill(pid := int(file.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            with suppress(FileNotFoundError):  # another scrape was quicker
                mark_process_dead(pid)  # type: ignore[no-untyped-call]


@dataclass
class _BatchMetrics(Collector):
    """From the store, so every server reports the work of all workers."""

    status: QueueStatus | None
    ready: bool

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "earmark_batches_ready", "1 if this server's store and worker are sound.", self.ready
        )
        if self.status:
            yield from _progress(self.status.totals)
            yield GaugeMetricFamily("earmark_workers", "Live workers.", self.status.workers)
            for name, meaning, counts in (
                (
                    "earmark_waiting_items",
                    "Items that a fault holds up.",
                    self.status.waiting_items,
                ),
                ("earmark_faulty_workers", "Workers that cannot work.", self.status.faulty_workers),
            ):
                family = GaugeMetricFamily(name, meaning, labels=["fault"])
                for code, count in counts.items():
                    family.add_metric([code], count)
                yield family


def _progress(totals: Usage) -> Iterator[Metric]:
    depth = GaugeMetricFamily("earmark_queue_depth", "Unfinished items.", labels=["state"])
    ended = CounterMetricFamily("earmark_batch_items", "Ended items.", labels=["state"])
    for state in ItemState:
        family = depth if state in UNFINISHED else ended
        family.add_metric([state], totals.get((state, ""), 0))
    stages = CounterMetricFamily(
        "earmark_batch_stage_seconds", "Time per stage of items.", labels=["stage", "model"]
    )
    for (measure, model), seconds in totals.items():
        if measure in STAGES:
            stages.add_metric([measure, model], seconds)
    yield from (depth, ended, stages)
    yield CounterMetricFamily(
        "earmark_batch_audio_seconds", "Audio analysed in batches.", totals.get((AUDIO, ""), 0)
    )
