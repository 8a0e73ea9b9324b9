"""Real Earmark processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest

from support.media import long_silence


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=300):
    """The condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def need(found, what):
    """Skip where an optional program is missing, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(f"needs {what}")
    return found


def earmark(*arguments, env=None, **options):
    command = [sys.executable, "-m", "earmark", *map(str, arguments)]
    options.setdefault("text", True)
    return subprocess.run(command, capture_output=True, env=os.environ | (env or {}), **options)


class Process:
    """`earmark` with its data, temporary files and log under `folder`. Settings are keywords."""

    def __init__(self, folder, *arguments, env=None, **settings):
        self.folder, self.temporary = folder, folder / "tmp"
        self.temporary.mkdir(parents=True, exist_ok=True)
        self.log_file = folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        settings = {
            "data_dir": folder / "data",
            "concurrency": 2,
            "batch_concurrency": 1,
        } | settings
        own = {f"EARMARK_{name.upper()}": str(value) for name, value in settings.items()}
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "earmark", *map(str, arguments)],
                stderr=log,
                env=os.environ | own | {"TMPDIR": str(self.temporary)} | (env or {}),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = self.children() if self.process.poll() is None else []
        self.kill()
        for child in family:
            if child.is_running():
                try:  # noqa: SIM105
                    child.kill()
                except psutil.NoSuchProcess:
                    pass

    def kill(self):
        self.process.kill()
        self.process.wait()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def busy_child(self, file=None):
        return next(iter(self.busy_children(file)), None)

    def busy_children(self, file=None):
        """Those that hold this file open, or else any upload or item's audio."""
        busy = []
        for child in self.children():
            try:
                links = [
                    os.readlink(f"/proc/{child.pid}/fd/{n}")
                    for n in os.listdir(f"/proc/{child.pid}/fd")
                    if int(n) > 2
                ]
            except OSError:
                continue
            if any(link.startswith(str(file or self.folder)) for link in links):
                busy.append(child)
        return busy

    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]


class Server(Process):
    def __init__(self, folder, *arguments, key=None, **settings):
        self.port = free_port()
        super().__init__(folder, "serve", "--port", self.port, *arguments, **settings)
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"X-API-Key": key} if key else {}
        self.http = httpx.Client(base_url=self.url, timeout=120, headers=headers, trust_env=False)
        eventually(self._answers)

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()

    def _answers(self):
        assert self.process.poll() is None, self.log_file.read_text()
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def detect(self, content, name="audio.wav", **params):
        return self.http.post("/v1/detect", files={"file": (name, content)}, params=params)

    def submit(self, files, headers=None, **params):
        parts = [("files", file) for file in files]
        return self.http.post("/v1/batches", files=parts, params=params, headers=headers)

    def batch(self, batch_id):
        return self.http.get(f"/v1/batches/{batch_id}").json()

    def finished(self, batch_id):
        def ended():
            batch = self.http.get(f"/v1/batches/{batch_id}?wait=30").json()
            return batch["state"] == "done" and batch

        return eventually(ended)

    def metric(self, series):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{series} "))

    def begin_upload(self, length, path="/v1/detect", content_type="audio/wav", key=""):
        """A socket on which only a request's head has been sent."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Type: {content_type}\r\n"
        connection.sendall(f"{head}X-API-Key: {key}\r\nContent-Length: {length}\r\n\r\n".encode())
        return connection


@contextmanager
def recording_server(answer):
    """Notes each request. `answer(request)` gives the reply's status, headers and body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@cache
def endless_audio():
    """It keeps a process busy for as long as any test needs."""
    return long_silence(10)


def states(batch):
    return [item["state"] for item in batch["items"]]


def status_of(connection):
    with connection:
        return int(connection.recv(100).split()[1])


def assert_problem(response, status, code, *words):
    assert (response.status_code, response.json()["code"]) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    for word in words:
        assert word in response.json()["detail"]


def segments_of(analysis):
    return {result["model"]: result["segments"] for result in analysis["results"]}


needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
