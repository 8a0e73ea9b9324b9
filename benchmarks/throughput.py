"""Batches against `earmark detect`, and two workers against one."""

import statistics
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import psutil

from benchmarks.material import parser_with_material
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import EARMARK, Node, Server, in_turns, run, shows, wait_for, write_audio

FILES, FEW, ROUNDS = 64, 4, 3
FILE_S = 120
DAILY_HOURS = 100_000


def run_batch(server: Server, file: Path, count: int, **options: str) -> None:
    """From the first byte of the upload to the last result."""
    server.finish(server.submit([file.read_bytes()] * count, **options))


def cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def against_command(work: Path, file: Path) -> list[list[str]]:
    """Each side's time for a few files is taken off its time for many, and its start with it."""
    files = [work / f"{number}.mp3" for number in range(FILES)]
    for copy in files:
        copy.hardlink_to(file)
    rows = []
    with closing(Server(work / "sqlite")) as server:
        run_batch(server, file, FEW)
        for name, options in (("all models", {}), ("`tcn`", {"model": "tcn"})):
            flags = [f"--{key}={value}" for key, value in options.items()]
            detect = partial(run, *EARMARK, "detect", "--output-dir", work / "out", *flags)
            times = in_turns(
                {
                    "command": partial(detect, *files),
                    "batch": partial(run_batch, server, file, FILES, **options),
                    "short command": partial(detect, *files[:FEW]),
                    "short batch": partial(run_batch, server, file, FEW, **options),
                },
                rounds=ROUNDS,
            )
            command_s, batch_s = (
                times[way] - times[f"short {way}"] for way in ("command", "batch")
            )
            measure = f"A batch's speed on SQLite against that of `earmark detect`, {name}"
            rows.append([measure, f"{command_s / batch_s:.0%}"])
    return rows


def capacity(worker_speed: float, database_s: float, api_s: float) -> str:
    """Cores for DAILY_HOURS, from a worker's times real time and the processor time per item."""
    speed = DAILY_HOURS / 24
    cores = {
        "Workers": speed / worker_speed,
        "PostgreSQL": speed / FILE_S * database_s,
        "Servers": speed / FILE_S * api_s,
    }
    return table(["Part", "Busy cores"], [[part, f"{n:.1f}"] for part, n in cores.items()])


def scaling(work: Path, file: Path, url: str) -> tuple[list[list[str]], str]:
    """One worker and two take turns. Each has had a short batch before it is timed."""
    shared = {"database_url": url, "batch_concurrency": 0}
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(work / "postgres", cores=(), **shared)))

        def start_worker(core: int) -> Node:
            worker = Node(work / "postgres", "worker", "--jobs", 1, cores=[core], **shared)
            wait_for(lambda: "worker started" in worker.log.read_text())
            return worker

        batch = partial(run_batch, server, file, FILES, model="tcn")
        stack.enter_context(closing(start_worker(0)))
        alone, together, in_database, in_api = [], [], [], []
        for _ in range(ROUNDS):
            run_batch(server, file, FEW, model="tcn")
            alone.append(in_turns({"batch": batch}, rounds=1)["batch"])
            with closing(start_worker(1)):
                run_batch(server, file, 2 * FEW, model="tcn")
                database = [
                    p for p in psutil.process_iter(["name"]) if p.info["name"] == "postgres"
                ]
                before = cpu_s(database), cpu_s(server.family())
                together.append(in_turns({"batch": batch}, rounds=1)["batch"])
                in_database.append(cpu_s([p for p in database if p.is_running()]) - before[0])
                in_api.append(cpu_s(server.family()) - before[1])
    one_s, two_s, database_s, api_s = map(statistics.median, (alone, together, in_database, in_api))
    speed = FILES * FILE_S / one_s
    rows = [
        ["One worker on one core, PostgreSQL, `tcn`", f"{speed:.0f} times real time"],
        ["Two such workers against one", f"{one_s / two_s:.2f} times as fast"],
        [
            "Processor time per item in PostgreSQL, and in the API with polling",
            f"{1000 * database_s / FILES:.0f} ms and {1000 * api_s / FILES:.0f} ms",
        ],
    ]
    return rows, capacity(speed, database_s / FILES, api_s / FILES)


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database on this machine")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        samples = shows(args.material, FILE_S // 60)
        file = write_audio(work / "show.mp3", samples, stereo_rate=44_100)
        rows = against_command(work, file)
        scaled, cores = scaling(work, file, args.database_url)
    publish("benchmarks.md", "throughput", with_machine(table(["Measure", "Found"], rows + scaled)))
    publish("benchmarks.md", "capacity", cores)


if __name__ == "__main__":
    main()
