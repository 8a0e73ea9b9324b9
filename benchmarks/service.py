"""Whole requests: start-up, speed, memory, and a folder on two cores. Needs curl and ffmpeg."""

import json
import operator
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.material import parser_with_material
from benchmarks.records import publish, table, verdict
from benchmarks.rig import EARMARK, Server, fastest_s, run, shows, write_audio

EXAMPLE = Path(__file__).parent.parent / "examples" / "show.mp3"
FOLDER_FILES = 16
Row = tuple[str, str, str, str]


def start_up(work: Path) -> Row:
    times = []
    for attempt in range(3):
        started = time.perf_counter()
        with closing(Server(work / f"start-{attempt}")) as server:
            server.curl(EXAMPLE)
            times.append(time.perf_counter() - started)
    median = sorted(times)[1]
    return (
        "Start to first answer, all models, median of 3",
        f"{median:.1f} s",
        "under 3 s",
        verdict(median < 3),
    )


def requests(work: Path, wav: Path, mp3: Path) -> Iterator[Row]:
    with closing(Server(work / "requests")) as server:
        server.settle()
        replies: list[str] = []
        whole_s = fastest_s(lambda: replies.append(server.curl(wav, "model=tcn")), tries=9)
        best = max(
            json.loads(reply)["results"][0]["timing"]["times_real_time"] for reply in replies
        )
        share = json.loads(replies[0])["audio"]["duration"] / whole_s / best
        found = f"{1000 * whole_s:.0f} ms, {share:.2f} of the speed of features plus inference"
        yield (
            "A request for `tcn`, 18 minutes of 16 kHz WAV",
            found,
            "at least 0.6",
            verdict(share >= 0.6),
        )
        ffmpeg = (
            "ffmpeg",
            "-v",
            "error",
            "-threads",
            1,
            "-i",
            mp3,
            "-ac",
            1,
            "-ar",
            16_000,
            "-f",
            "null",
            "-",
        )
        ffmpeg_s = fastest_s(partial(run, *ffmpeg), tries=4)
        whole_s = fastest_s(partial(server.curl, mp3, "model=tcn"), tries=4)
        found = f"{whole_s:.2f} s, {whole_s / ffmpeg_s:.2f} times ffmpeg's {ffmpeg_s:.2f} s"
        yield (
            "The same as 44.1 kHz stereo MP3",
            found,
            "at most 1.5",
            verdict(whole_s <= 1.5 * ffmpeg_s),
        )


def memory(work: Path, short: Path, long: Path) -> Row:
    peaks = []
    for file in (short, long):
        with closing(Server(work / "memory")) as server:
            server.settle()
            with server.watching_memory() as readings:
                server.curl(file)
        peaks.append(max(readings))
    found = f"{peaks[1]:.0f} MB, against {peaks[0]:.0f} MB for 18 minutes"
    met = peaks[1] < 500 and peaks[1] - peaks[0] <= 60
    return (
        "Peak memory of all server processes, 3-hour upload, all models",
        found,
        "under 500 MB, and within 60 MB",
        verdict(met),
    )


def folder(work: Path, mp3: Path) -> Row:
    (work / "folder").mkdir()
    for number in range(FOLDER_FILES):
        (work / "folder" / f"{number}.mp3").hardlink_to(mp3)
    command = partial(run, *EARMARK, "detect", work / "folder", "--format", "csv")
    one_s, two_s = (fastest_s(partial(command, cores=cores), tries=1) for cores in ([0], [0, 1]))
    found = f"{one_s / two_s:.2f} times ({one_s:.1f} s against {two_s:.1f} s)"
    # Two commands that share nothing show what this machine's second core can give at all.
    halves = [
        partial(
            run,
            *EARMARK,
            "detect",
            *sorted((work / "folder").iterdir())[core::2],
            "--format",
            "csv",
            cores=[core],
        )
        for core in (0, 1)
    ]
    with ThreadPoolExecutor() as threads:
        apart_s = fastest_s(lambda: list(threads.map(operator.call, halves)), tries=1)
    found += f"; two separate commands reach {one_s / apart_s:.2f}"
    return (
        f"A folder of {FOLDER_FILES} such MP3s, two cores against one",
        found,
        "1.8 times",
        verdict(one_s >= 1.8 * two_s),
    )


def main() -> None:
    samples = shows(parser_with_material(__doc__).parse_args().material, 18)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        wav = write_audio(work / "short.wav", samples)
        mp3 = write_audio(work / "short.mp3", samples, stereo_rate=44_100)
        rows = [start_up(work), *requests(work, wav, mp3), folder(work, mp3)]
        rows.append(memory(work, wav, write_audio(work / "long.wav", samples, repeats=10)))
    publish("benchmarks.md", "service", table(["Measure", "Found", "Target", ""], rows))


if __name__ == "__main__":
    main()
