"""Input at and past each limit, and clients that hog, under a cap on memory and time."""

import json
import socket
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.archive_stores import Store, fill, make_files, random_results
from benchmarks.rig import Server, wait_for, write_audio
from benchmarks.service import EXAMPLE
from earmark.clock import SAMPLE_RATE
from earmark.exports.text import clock_time
from earmark.results import Analysis
from earmark.server.http.openapi import ONLY_JSON

Send = Callable[[], int]  # gives the reply's status
Headers = Mapping[str, str] | None

MEMORY_CAP_MB, TIME_CAP_S = 1024, 60
MANY = 250_000
OTHER = {"X-API-Key": "other"}
_SCORES = b'{"model":"tcn","label":"speech","threshold":0.5,"scores":[%s0]}'


def _started(work: Path) -> Server:
    server = Server(work, cores=(), api_keys="own,other")
    server.http.headers["X-API-Key"] = "own"
    # While the server is busy, it may close a kept connection just as the next request comes.
    server.http.headers["Connection"] = "close"
    server.settle()
    return server


def bounded_inputs(work: Path, containing: Sequence[str] = ("",)) -> list[list[str]]:
    """The reply, its time, the growth in memory, and the slowest /healthz meanwhile."""
    with closing(Server(work)) as server, ThreadPoolExecutor(1) as thread:
        server.http.headers["Connection"] = "close"  # as in `_started`
        server.settle()
        inputs, rows = Inputs(server, work), []
        process = server.family()[0]
        cap = process.memory_info().data + (MEMORY_CAP_MB << 20)
        for member in server.family():
            member.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for name, prepare in inputs.by_name().items():
            if not any(text in name for text in containing):
                continue
            send = prepare()
            health, started = [0.0], time.perf_counter()
            with server.watching_memory() as memory:
                reply = thread.submit(_with_end_time, send)
                while not reply.done():
                    health.append(server.http.get("/healthz").elapsed.total_seconds())
                    time.sleep(0.02)
            status, ended = reply.result()
            growth = max(memory) - memory[0]
            figures = f"{ended - started:.2f}", f"{growth:.0f}", f"{max(health):.2f}"
            rows.append([name, str(status), *figures])
    return rows


def _with_end_time(send: Send) -> tuple[int | str, float]:
    try:
        return send(), time.perf_counter()
    except (httpx.TimeoutException, TimeoutError):
        return "none in time", time.perf_counter()


class Inputs:
    """The heaviest request of each kind. Each is prepared only if it is to be sent."""

    def __init__(self, server: Server, work: Path) -> None:
        self._server, self._work = server, work
        self._analysis = server.http.post("/v1/detect?model=tcn", content=EXAMPLE.read_bytes())

    def by_name(self) -> dict[str, Callable[[], Send]]:
        export, scores, request = self._export, self._scores, self._request
        flicker, quoted = b"1," * 20 + b"0," * 20, {"Accept": ONLY_JSON}
        return {
            "A header of 93 MB": lambda: self._long_head,
            "An export with a name of 100,000 characters": lambda: export(
                "csv", 1000, name="n" * 100_000
            ),
            "8 million scores": lambda: scores(b"2,", 8_000_000),
            "900,000 scores out of range": lambda: scores(b"2,", 900_000),
            "900,000 scores that flicker": lambda: scores(flicker, 22_500),
            "3.6 million scores that flicker": lambda: scores(flicker, 90_000),
            "CSV of 15,000 segments": lambda: export("csv", 15_000),
            "TextGrid of 62,500 segments in 1,000 labels": lambda: export("textgrid", 62_500, 1000),
            "TextGrid of 250,000 segments in 1,000 labels": lambda: export("textgrid", MANY, 1000),
            "CSV of 250,000 segments": lambda: export("csv", MANY),
            "Final Cut XML of 250,000 segments, as a JSON string": lambda: export(
                "fcp7xml", MANY, headers=quoted
            ),
            "1.4 million unknown fields": lambda: request(
                "POST /v1/segments", b"{%s}" % b",".join(b'"%x":0' % n for n in range(1_400_000))
            ),
            "A label file of 200,000 lines": lambda: request(
                "POST /v1/labels?name=a.txt",
                b"".join(b"%d\t%d\tspeech\n" % (n, n + 1) for n in range(200_000)),
            ),
            "Captions of 100,000 cues": self._captions,
            "Two hours with the scores of all labels": lambda: request(
                "POST /v1/detect?model=tcn&label=all&scores=true&end=7200", self._day
            ),
            "A report on 100,000 recordings": lambda: self._on_archive("GET /v1/report"),
            "That report as CSV": lambda: self._on_archive("GET /v1/report?format=csv"),
            "A cue sheet's page of 1,000 rows": lambda: self._on_archive(
                "GET /v1/moments?sort=time&limit=1000"
            ),
            "A day's recording with its scores": lambda: request(
                f"GET {self.recording}?scores=true&peaks=true"
            ),
            "A day's batch item with its scores": lambda: request(f"GET {self.batch}/items/0"),
            "A ZIP of that item": lambda: request(f"GET {self.batch}/results"),
            "Correcting that recording with 100,000 segments": lambda: request(
                f"PUT {self.recording}/segments",
                _compact({"segments": _segments(100_000, length=0.5)}),
                {"If-Match": "*"},
            ),
            "That recording as CSV": lambda: request(f"GET {self.recording}?format=csv"),
            "Submitting 1,000 files": self._large_batch,
        }

    @cached_property
    def batch(self) -> str:
        """It follows the large archive, whose rows bring their own numbers."""
        self._fill_archive()
        batch_id = self._server.submit([self._day], model="tcn", scores="true", keep="true")
        self._server.finish(batch_id)
        return f"/v1/batches/{batch_id}"

    @cached_property
    def recording(self) -> str:
        (item,) = self._server.http.get(self.batch).json()["items"]
        return f"/v1/recordings/{item['recording']}"

    @cached_property
    def _day(self) -> bytes:
        return _day_of_silence(self._work)

    def _fill_archive(self) -> None:
        store, files = Store("SQLite", self._work / "data", None), self._work / "files"
        if not store.count():
            make_files(files, 100_000)
            like = Analysis.model_validate_json(self._analysis.content)
            fill(store, files, random_results(like, 10))

    def _on_archive(self, line: str) -> Send:
        self._fill_archive()
        return self._request(line)

    def _request(self, line: str, body: bytes = b"", headers: Headers = None) -> Send:
        method, path = line.split()
        headers = {"Content-Type": "application/json", **(headers or {})}

        def send() -> int:
            # Never held whole, since that would hold up this process's own timing of /healthz.
            with self._server.http.stream(
                method, path, content=body, headers=headers, timeout=TIME_CAP_S
            ) as reply:
                deque(reply.iter_raw(), 0)
            return reply.status_code

        return send

    def _form(self, path: str, files: Sequence[tuple[str, tuple[str, bytes]]]) -> Send:
        form = httpx.Request("POST", path, files=files)
        headers = {"Content-Type": form.headers["Content-Type"]}
        return self._request(f"POST {path}", form.read(), headers)

    def _export(
        self, format: str, count: int, labels: int = 4, name: str = "a", headers: Headers = None
    ) -> Send:
        body = self._analysis.json()
        body["audio"] |= {"name": name, "duration": count + 1}
        body["results"][0] |= {"segments": _segments(count, labels), "totals": {}}
        return self._request(f"POST /v1/export?format={format}", _compact(body), headers)

    def _scores(self, values: bytes, count: int) -> Send:
        return self._request("POST /v1/segments", _SCORES % (values * count))

    def _captions(self) -> Send:
        cues = (f"\n{clock_time(n)} --> {clock_time(n + 1)}\nWord\n" for n in range(100_000))
        captions = "captions", ("a.vtt", "".join(["WEBVTT\n", *cues]).encode())
        audio = "file", ("a.mp3", EXAMPLE.read_bytes())
        return self._form("/v1/detect?format=vtt", [audio, captions])

    def _large_batch(self) -> Send:
        return self._form("/v1/batches", [("files", (f"{n}.wav", b".")) for n in range(1000)])

    def _long_head(self) -> int:
        with socket.create_connection(("127.0.0.1", self._server.port), TIME_CAP_S) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nX: ")
            for _ in range(93):
                connection.sendall(b"x" * 1_000_000)
            connection.sendall(b"\r\n\r\n")
            return int(connection.recv(100).split()[1])


def _segments(count: int, labels: int = 4, length: float = 1) -> list[dict[str, object]]:
    return [
        {"label": f"{n % labels}", "start": n * length, "end": (n + 1) * length, "confidence": 1}
        for n in range(count)
    ]


def _compact(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def _day_of_silence(work: Path) -> bytes:
    silence = np.zeros(600 * SAMPLE_RATE, np.float32)
    return write_audio(work / "day.flac", silence, repeats=143).read_bytes()


def hogs(work: Path, batch_files: int) -> list[list[str]]:
    """How long one short file takes while another client hogs the server."""
    work.mkdir()
    day = _day_of_silence(work)
    short = write_audio(work / "short.flac", np.zeros(SAMPLE_RATE, np.float32)).read_bytes()
    with closing(_started(work)) as server:

        def detect() -> bool:
            return server.http.post("/v1/detect?model=tcn", content=short).is_success

        def batch() -> bool:
            reply = server.http.post("/v1/batches?model=tcn&wait=30", files={"files": short})
            return bool(reply.json()["counts"]["done"])

        def timed(request: Callable[[], bool]) -> str:
            started = time.perf_counter()
            wait_for(request, seconds=TIME_CAP_S, every_s=0.25)
            return f"{time.perf_counter() - started:.2f}"

        def uploading(key: str, length: int, sent: bytes) -> socket.socket:
            connection = socket.create_connection(("127.0.0.1", server.port))
            head = f"POST /v1/detect HTTP/1.1\r\nX-API-Key: {key}\r\nContent-Length: {length}"
            with suppress(OSError):  # it was refused
                connection.sendall(f"{head}\r\n\r\n".encode() + sent)
            return connection

        wait_for(lambda: detect() and batch())  # starts the processes
        rows = [["Nothing, as a request", timed(detect)], ["Nothing, as a batch", timed(batch)]]
        for name, key, count, length, sent in (
            ("32 trickling uploads of another key", "other", 32, 10**6, b"."),
            ("32 trickling uploads of the same key", "own", 32, 10**6, b"."),
            ("Six day-long requests", "own", 6, len(day), day),
        ):
            with ExitStack() as held:
                for _ in range(count):
                    held.enter_context(uploading(key, length, sent))
                time.sleep(1)
                rows.append([name, timed(detect)])
        files = [("files", short)] * batch_files
        large = server.http.post("/v1/batches", files=files, headers=OTHER)
        rows.append([f"Another key's batch of {batch_files:,} files", timed(batch)])
        server.http.delete(large.headers["location"], headers=OTHER).raise_for_status()
        rows.append(["That batch, just deleted", timed(batch)])
    return rows
