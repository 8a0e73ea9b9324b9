"""Long recordings, and Earmark processes on loopback, for the benchmarks."""

import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import httpx
import numpy as np
import psutil
import soxr

from benchmarks.material import recordings
from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE

EARMARK = [sys.executable, "-m", "earmark"]
CODECS = {".wav": "pcm_s16le", ".mp3": "libmp3lame", ".flac": "flac"}


def shows(material: Path, minutes: int) -> Floats:
    """The first minutes of the benchmark's two-minute shows, end to end."""
    return np.concatenate([read_samples(p) for p in recordings(material, "shows")[: minutes // 2]])


def write_audio(
    path: Path, samples: Floats, *, stereo_rate: int | None = None, repeats: int = 1
) -> Path:
    """16 kHz mono, or stereo at `stereo_rate`. MP3 is 128 kbit/s."""
    channels, rate, layout = samples[None], SAMPLE_RATE, "mono"
    if stereo_rate:
        left = soxr.resample(samples, SAMPLE_RATE, stereo_rate)
        channels, rate, layout = np.stack([left, np.roll(left, 9)]), stereo_rate, "stereo"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            CODECS[path.suffix], rate, {"compression_level": "7"}, layout=layout
        )
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 128_000
        for _ in range(repeats):
            frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def in_turns(actions: Mapping[str, Callable[[], object]], *, rounds: int) -> dict[str, float]:
    """Each action's median seconds. They take turns, so that a slow spell falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(own) for name, own in times.items()}


def _pinned_to(cores: Sequence[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores))] if cores else []


def run(*command: object, cores: Sequence[int] = ()) -> str:
    words = [*_pinned_to(cores), *map(str, command)]
    done = subprocess.run(words, check=False, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def wait_for(
    condition: Callable[[], object], *, seconds: float = 900, every_s: float = 0.01
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened for {seconds} s")
        time.sleep(every_s)


class Node:
    """One `earmark` process that can be killed and started again. Settings are keywords."""

    def __init__(
        self, folder: Path, *arguments: object, cores: Sequence[int] = (), **settings: object
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        self._command = [*_pinned_to(cores), *EARMARK, *map(str, arguments)]
        settings = {"data_dir": folder / "data", **settings}
        self._environment = os.environ | {
            f"EARMARK_{k.upper()}": str(v) for k, v in settings.items()
        }
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self._environment, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def memory_mb(self) -> float:
        """Resident memory of the process and its children, with shared pages counted in each."""
        total = 0
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
        return total / 2**20

    @contextmanager
    def watching_memory(self) -> Iterator[list[float]]:
        readings, done = [self.memory_mb()], threading.Event()

        def watch() -> None:
            while not done.wait(0.05):
                readings.append(self.memory_mb())

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield readings
        finally:
            done.set()

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


class Server(Node):
    def __init__(self, folder: Path, *, cores: Sequence[int] = (), **settings: object) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._cores = cores
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=900, trust_env=False)
        super().__init__(folder, "serve", "--port", self.port, cores=cores, **settings)

    def start(self) -> None:
        super().start()
        wait_for(self._answers, seconds=60)

    def _answers(self) -> bool:
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success
        return False

    def settle(self) -> None:
        """Wait until the batch store has opened too, so that it disturbs no timing."""
        self.http.get("/v1/batches").raise_for_status()

    def curl(self, file: Path, query: str = "") -> str:
        """Through curl, on the server's cores."""
        return run(
            "curl",
            "-sS",
            "--noproxy",
            "*",
            "--fail-with-body",
            "-F",
            f"file=@{file}",
            f"{self.url}/v1/detect?{query}",
            cores=self._cores,
        )

    def submit(self, contents: Sequence[bytes], **options: str) -> str:
        files = [("files", (str(index), content)) for index, content in enumerate(contents)]
        return str(
            self.http.post("/v1/batches", files=files, params=options)
            .raise_for_status()
            .json()["id"]
        )

    def summary(self, batch_id: str) -> Any:
        return self.http.get(f"/v1/batches/{batch_id}?limit=0").json()

    def finish(self, batch_id: str) -> None:
        wait_for(lambda: self.summary(batch_id)["state"] == "done", every_s=0.1)
