"""Batches against `earmark detect`, and two workers against one."""

import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import psutil

from benchmarks.material import parser_with_material
from benchmarks.records import publish, table, verdict
from benchmarks.rig import EARMARK, Node, Server, fastest_s, run, shows, wait_for, write_audio

FILES = 100


def batch_s(server: Server, contents: list[bytes], **options: str) -> float:
    """From the first byte of the upload to the last result."""
    return fastest_s(lambda: server.finish(server.submit(contents, **options)), tries=1)


def cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def against_command(work: Path, file: Path) -> list[list[str]]:
    (work / "folder").mkdir()
    for number in range(FILES):
        (work / "folder" / f"{number}.mp3").hardlink_to(file)
    rows = []
    with closing(Server(work / "sqlite")) as server:
        batch_s(server, [file.read_bytes()] * 4)
        for name, options in (("all models", {}), ("`tcn`", {"model": "tcn"})):
            flags = [f"--{key}={value}" for key, value in options.items()]
            command = partial(
                run, *EARMARK, "detect", work / "folder", "--output-dir", work / "out", *flags
            )
            share = fastest_s(command, tries=1) / batch_s(
                server, [file.read_bytes()] * FILES, **options
            )
            measure = f"A batch on SQLite against `earmark detect`, {name}"
            rows.append([measure, f"{share:.0%}", "at least 80%", verdict(share >= 0.8)])
    return rows


def scaling(work: Path, file: Path, url: str) -> list[list[str]]:
    contents, shared = [file.read_bytes()] * FILES, {"database_url": url, "batch_concurrency": 0}
    seconds = []
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(work / "postgres", cores=(), **shared)))
        for core in (0, 1):
            worker = Node(work / "postgres", "worker", "--jobs", 1, cores=[core], **shared)
            stack.enter_context(closing(worker))
            wait_for(lambda worker=worker: "worker started" in worker.log.read_text())  # type: ignore[misc]
            time.sleep(1)
            batch_s(server, contents[:6], model="tcn")
            database = [p for p in psutil.process_iter(["name"]) if p.info["name"] == "postgres"]
            before = cpu_s(database), cpu_s(server.family())
            seconds.append(batch_s(server, contents, model="tcn"))
        database_ms, api_ms = (
            1000 * (cpu_s([p for p in part if p.is_running()]) - spent) / FILES
            for part, spent in zip((database, server.family()), before, strict=True)
        )
    gain = seconds[0] / seconds[1]
    return [
        [
            "Two one-core workers against one, PostgreSQL, `tcn`",
            f"{gain:.2f} times",
            "1.8 times",
            verdict(gain >= 1.8),
        ],
        ["One such worker", f"{FILES * 120 / seconds[0]:.0f} times real time", "", ""],
        [
            "CPU per item in PostgreSQL, and in the API with polling",
            f"{database_ms:.0f} ms and {api_ms:.0f} ms",
            "",
            "",
        ],
    ]


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database on this machine")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        file = write_audio(work / "show.mp3", shows(args.material, 2), stereo_rate=44_100)
        rows = [*against_command(work, file), *scaling(work, file, args.database_url)]
    publish("benchmarks.md", "throughput", table(["Measure", "Found", "Target", ""], rows))


if __name__ == "__main__":
    main()
