import csv
import io
import json
import os
import subprocess
import sys

import pytest
from matplotlib.image import imread

from earmark import Analysis, detect
from support.media import EXAMPLE, RATE, pcm16, programme, wav
from support.serving import earmark, segments_of

# Libraries choose by platform and may have these. Earmark's own modules may not.
LIKE_WINDOWS = """
import builtins, os, signal, socket, subprocess
del os.nice, os.killpg, os.pread, os.setsid, signal.setitimer, socket.send_fds, socket.recv_fds

def guarded(name, globals=None, *rest, load=builtins.__import__, **named):
    ours = (globals or {}).get("__name__", "").startswith("earmark")
    assert not (ours and name in ("fcntl", "grp", "pwd", "resource", "termios")), name
    return load(name, globals, *rest, **named)

def start(self, *arguments, pass_fds=(), start=subprocess.Popen.__init__, **named):
    assert not pass_fds
    start(self, *arguments, **named)

builtins.__import__, subprocess.Popen.__init__ = guarded, start
"""


@pytest.fixture
def folder(tmp_path):
    files = {
        "a.wav": wav(programme()),
        "a.MP3": EXAMPLE.read_bytes(),
        "deep/[bold]b $x$.wav": wav(programme()),
        "deep/no-extension": wav(programme()),
        "broken.mp3": b"<html>",
        "notes.txt": b"not audio",
        ".hidden.wav": b"",
    }
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    return tmp_path / "in"


def test_json_is_what_the_service_gives(server):
    printed = json.loads(
        earmark("detect", EXAMPLE, "--format", "json", "--min-gap", "music:20").stdout
    )
    served = server.detect(EXAMPLE.read_bytes(), "show.mp3", min_gap="music:20").json()
    assert (printed["audio"], segments_of(printed)) == (served["audio"], segments_of(served))


def test_the_default_is_a_table_and_a_terminal_gets_a_timeline_too(folder):
    file = folder / "deep" / "[bold]b $x$.wav"
    plain = earmark("detect", file).stdout
    assert plain.startswith("[bold]b $x$.wav  0:20.0, tcn")
    assert [line.split()[2] for line in plain.splitlines() if line.strip()[:2] == "0:"] == [
        "speech",
        "music",
    ]
    drawn = earmark(
        "detect", file, env={"FORCE_COLOR": "1", "COLUMNS": "80", "PYTHONUTF8": "1"}
    ).stdout
    lanes = {line.split()[0]: line.count("█") for line in drawn.splitlines() if "·" in line}
    assert lanes == {
        "speech": pytest.approx(19, abs=3),
        "music": pytest.approx(26, abs=3),
        "applause": 0,
        "laughter": 0,
    }
    assert "█" not in plain


def test_one_bad_file_shows_in_the_status_and_stops_nothing(folder, tmp_path):
    ended = earmark("detect", folder, "--output-dir", tmp_path / "out", "--jobs", 2, "--plot")
    written = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/*.json")}
    assert written == {
        "a.wav.json",
        "a.MP3.json",
        "deep/[bold]b $x$.json",
        "deep/no-extension.json",
    }
    assert ended.returncode == 1
    assert "broken.mp3: This is not an audio" in ended.stderr
    assert "4 analysed, 1 failed, 1 skipped" in ended.stderr
    assert imread(tmp_path / "out" / "deep" / "[bold]b $x$.png").std() > 0.1


def test_several_files_share_one_csv_header(folder):
    rows = list(
        csv.DictReader(io.StringIO(earmark("detect", folder / "deep", "--format", "csv").stdout))
    )
    assert [(row["file"], row["label"]) for row in rows] == [
        (name, label)
        for name in ("[bold]b $x$.wav", "no-extension")
        for label in ("speech", "music")
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_a_name_that_is_not_utf8_does_no_harm(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.wav")).write_bytes(wav(programme()))
    assert (
        json.loads(earmark("detect", tmp_path, "--format", "json").stdout)["audio"]["name"]
        == "caf\ufffd.wav"
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--format", "srt"], 2, "Add --output-dir"),
        (["--format", "xml"], 2, "no format 'xml'"),
        (["--model", "big"], 2, "no model 'big'"),
        (["--end", "-1"], 2, "end=-1.0 is not valid"),
        (["missing.wav"], 1, "missing.wav: No such file"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(folder, arguments, status, message):
    ended = earmark("detect", folder / "deep", *arguments)
    assert (ended.returncode, message in ended.stderr, "Traceback" in ended.stderr) == (
        status,
        True,
        False,
    )


@pytest.mark.parametrize("raw", [False, True], ids=["wav", "raw"])
def test_a_pipe_reports_events_while_it_is_still_open(programme_file, raw):
    command = [sys.executable, "-m", "earmark", "detect", "-", "--format", "json"]
    data = pcm16(programme()) if raw else wav(programme())
    command += ["--sample-rate", str(RATE)] if raw else []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(data[: 2 * 6 * RATE])
        process.stdin.flush()
        first = json.loads(process.stdout.readline())
        process.stdin.write(data[2 * 6 * RATE :])
        process.stdin.close()
        events = [json.loads(line) for line in process.stdout]
    assert (first["type"], first["label"]) == ("open", "speech")
    whole = segments_of(json.loads(earmark("detect", programme_file, "--format", "json").stdout))[
        "tcn"
    ]
    assert [e for e in events if e["type"] == "close"] == [
        {"type": "close", "model": "tcn"} | s for s in whole
    ]


@pytest.mark.slow
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(("flag", "status"), [("--max-duration", 2), ("--end", 0)])
def test_a_pipe_stops_at_its_limit_and_ends_the_open_segment(raw, flag, status):
    data, rate = (pcm16(programme()), ["--sample-rate", RATE]) if raw else (wav(programme()), [])
    done = earmark("detect", "-", "--format", "json", flag, 6, *rate, input=data, text=False)
    opened, closed, end = map(json.loads, done.stdout.splitlines())
    assert (opened["label"], closed["label"], done.returncode) == ("speech", "speech", status)
    assert 3.9 < end["duration"] <= 6
    assert (b"longer than the limit of 6 s" in done.stderr) == bool(status)


def test_no_library_starts_its_telemetry(tmp_path):
    # A bare environment, because ONNX Runtime holds back by itself where it sees a CI variable.
    command = [sys.executable, "-m", "earmark", "detect", EXAMPLE]
    subprocess.run(command, env={"HOME": tmp_path, "TMPDIR": tmp_path}, check=True)
    assert list(tmp_path.iterdir()) == []


def test_pad_and_max_segment_are_the_same_in_python_over_http_and_here(server, programme_file):
    flags = ["--model", "tcn", "--format", "json", "--pad", "0.5", "--max-segment", "music:4"]
    printed = Analysis.from_json(earmark("detect", programme_file, *flags).stdout)
    served = server.detect(wav(programme()), model="tcn", pad=0.5, max_segment="music:4")
    called = detect(programme_file, model="tcn", pad=0.5, max_segment={"music": 4})
    assert printed.segments == Analysis.from_json(served.text).segments == called.segments
    speech, *music = called.segments
    assert speech.start == pytest.approx(detect(programme_file).segments[0].start - 0.5)
    assert len(music) > 2
    assert max(piece.end - piece.start for piece in music) <= 4


def test_the_command_needs_nothing_that_windows_lacks(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(LIKE_WINDOWS)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    environment = {"PYTHONPATH": path, "EARMARK_DATA_DIR": str(tmp_path / "data")}
    for command in (
        ["detect", EXAMPLE, "--output-dir", tmp_path / "found"],
        ["cut", EXAMPLE, "--keep", "speech", "--output-dir", tmp_path / "cut"],
        ["index", EXAMPLE],
        ["search"],
    ):
        ended = earmark(*command, env=environment)
        assert ended.returncode == 0, ended.stderr
