"""The recipe of docs/broadcasts.md, run as it is printed, but with files of two seconds."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.media import ROOT, encode, programme
from support.serving import need

PAGE = (ROOT / "docs" / "broadcasts.md").read_text(encoding="utf-8")
SECONDS = 20


class Station(BaseHTTPRequestHandler):
    def do_GET(self):
        content = encode(programme(), format="mp3", codec="libmp3lame")
        self.send_response(200)
        self.send_header("Content-Type", "audio/mpeg")
        self.end_headers()
        size = len(content) // (10 * SECONDS)
        with suppress(OSError):
            for first in range(0, len(content), size):
                self.wfile.write(content[first : first + size])
                time.sleep(0.1)


@pytest.mark.slow
def test_a_recorded_stream_is_indexed_while_it_is_on_air(tmp_path):
    need(shutil.which("ffmpeg"), "the ffmpeg command")
    recipe = re.search(r"# Record a stream\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    env = os.environ | {"no_proxy": "*", "TZ": "America/New_York"}
    env["EARMARK_DATA_DIR"] = str(tmp_path / "store")
    watch = [sys.executable, "-m", "earmark", "index", "logs", "--watch", "--format", "json"]
    with ThreadingHTTPServer(("127.0.0.1", 0), Station) as station:
        threading.Thread(target=station.serve_forever, daemon=True).start()
        recipe = recipe.replace("radio.example", f"127.0.0.1:{station.server_port}")
        options = {"cwd": tmp_path, "env": env, "start_new_session": True}
        logger = subprocess.Popen(["sh", "-c", recipe.replace("3600", "2")], **options)
        with subprocess.Popen([*watch, "--settle", "1"], stdout=subprocess.PIPE, **options) as own:
            (guard := threading.Timer(120, own.kill)).start()
            try:
                lines = [json.loads(own.stdout.readline()) for _ in range(3)]
            finally:
                guard.cancel()
                own.terminate()
                os.killpg(logger.pid, signal.SIGKILL)
                logger.wait()
                station.shutdown()
    assert own.returncode == 0
    assert {(line["feed"], line["started_from"]) for line in lines} == {
        (str(tmp_path.resolve() / "logs" / "fm1"), "path")
    }
    assert all(line["duration"] > 0 and "silence" in line["totals"] for line in lines)
