"""Batches against `earmark detect`, and two workers against one."""

import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import psutil
import psycopg

from benchmarks.material import parser_with_material
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import EARMARK, Node, Server, in_turns, run, shows, wait_for, write_audio

FILES, FEW, ROUNDS = 64, 4, 3
FILE_S = 120
DAILY_HOURS = 100_000
CORES = (0, 1)


def run_batch(server: Server, file: Path, count: int, **options: str) -> None:
    """From the first byte of the upload to the last result."""
    server.finish(server.submit([file.read_bytes()] * count, **options))


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cpu_s(processes: Iterable[psutil.Process]) -> float:
    """With that of their children who have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def postmaster(url: str) -> psutil.Process:
    with psycopg.connect(url) as connection:
        return psutil.Process(psutil.Process(connection.info.backend_pid).ppid())


def against_command(work: Path, files: Sequence[Path], rounds: int) -> list[list[str]]:
    """Each side's time for a few files is taken off its time for many, and its start with it."""
    rows, file = [], files[0]
    with closing(Server(work / "sqlite")) as server:
        run_batch(server, file, FEW)
        for name, options in (("all models", {}), ("`tcn`", {"model": "tcn"})):
            flags = [f"--{key}={value}" for key, value in options.items()]
            detect = partial(run, *EARMARK, "detect", "--output-dir", work / "out", *flags)
            times = in_turns(
                {
                    "command": partial(detect, *files),
                    "batch": partial(run_batch, server, file, len(files), **options),
                    "short command": partial(detect, *files[:FEW]),
                    "short batch": partial(run_batch, server, file, FEW, **options),
                },
                rounds=rounds,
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


def run_commands(work: Path, files: Sequence[Path], cores: Sequence[int]) -> None:
    """A command on each core, and each with all the files, so that starts weigh alike."""

    def detect(core: int) -> None:
        out = work / f"out-{core}"
        run(*EARMARK, "detect", "--model=tcn", "--output-dir", out, *files, cores=[core])

    with ThreadPoolExecutor() as threads:
        list(threads.map(detect, cores))


def scaling(work: Path, files: Sequence[Path], rounds: int, url: str) -> dict[str, float]:
    """Median seconds per file: on the clock with one and two of each, and of each part's processor.

    A worker has had a short batch before it is timed. None runs while the commands are timed.
    """
    folder, shared = work / "postgres", {"database_url": url, "batch_concurrency": 0}
    found: defaultdict[str, list[float]] = defaultdict(list)
    database, half = postmaster(url), files[: len(files) // 2]

    def spent(server: Server, workers: Sequence[Node]) -> dict[str, float]:
        return {
            "database": cpu_s([database, *database.children()]),
            "API": cpu_s(server.family()),
            "worker": cpu_s(worker.family()[0] for worker in workers),
            "analysis": cpu_s(child for worker in workers for child in worker.family()[1:]),
        }

    with closing(Server(folder, cores=(), **shared)) as server:
        server.settle()
        batch = partial(run_batch, server, files[0], model="tcn")
        for _ in range(rounds):
            with ExitStack() as running:
                workers = []
                for core, name in zip(CORES, ("one worker", "two workers"), strict=True):
                    worker = Node(folder, "worker", "--jobs", 1, cores=[core], **shared)
                    workers.append(running.enter_context(closing(worker)))
                    wait_for(lambda: "worker started" in workers[-1].log.read_text())  # noqa: B023
                    batch(FEW * len(workers))
                    before = spent(server, workers)
                    found[name].append(seconds_of(partial(batch, len(files))) / len(files))
                for part, after in spent(server, workers).items():
                    found[part].append((after - before[part]) / len(files))
            for cores, name in ((CORES[:1], "one command"), (CORES, "two commands")):
                seconds = seconds_of(partial(run_commands, work, half, cores))
                found[name].append(seconds / len(half) / len(cores))
            print({name: round(1000 * own[-1], 1) for name, own in found.items()}, flush=True)
    return {name: statistics.median(own) for name, own in found.items()}


def scaling_rows(seconds: dict[str, float]) -> list[list[str]]:
    workers, commands = (seconds[f"one {x}"] / seconds[f"two {x}s"] for x in ("worker", "command"))
    speed = FILE_S / seconds["one worker"]
    ms = {part: f"{1000 * own:.0f} ms" for part, own in seconds.items()}
    return [
        ["One worker on one core, PostgreSQL, `tcn`", f"{speed:.0f} times real time"],
        ["Two such workers against one", f"{workers:.2f} times as fast"],
        ["Two separate commands on a core each against one", f"{commands:.2f} times as fast"],
        ["The workers' gain as a share of the commands'", f"{workers / commands:.0%}"],
        [
            "Processor time per item in PostgreSQL, and in the API with polling",
            f"{ms['database']} and {ms['API']}",
        ],
        [
            "Processor time per item in the analysis, and in the rest of the worker",
            f"{ms['analysis']} and {ms['worker']}",
        ],
    ]


def use_checkout(checkout: Path) -> None:
    """Every process started from now on runs that checkout's code, with its own libraries."""
    checkout = checkout.resolve()
    if not (python := checkout / ".venv" / "bin" / "python").exists():
        raise SystemExit(f"There is no {python}. Run `uv sync --frozen` in that checkout.")
    EARMARK[0] = str(python)
    packages = (str(checkout / folder) for folder in ("service", "models", "training"))
    os.environ["PYTHONPATH"] = os.pathsep.join(packages)
    print(run(*EARMARK, "--version"))


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database on this machine")
    parser.add_argument("--files", type=int, default=FILES, help="in each batch")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument(
        "--checkout", type=Path, help="only print how the workers of this checkout scale"
    )
    args = parser.parse_args()
    if args.files <= FEW or args.rounds < 1:
        parser.error(f"Give more than {FEW} files, and at least one round.")
    if args.checkout:
        use_checkout(args.checkout)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        samples = shows(args.material, FILE_S // 60)
        file = write_audio(work / "show.mp3", samples, stereo_rate=44_100)
        files = [work / f"{number}.mp3" for number in range(args.files)]
        for copy in files:
            copy.hardlink_to(file)
        rows = [] if args.checkout else against_command(work, files, args.rounds)
        seconds = scaling(work, files, args.rounds, args.database_url)
    figures = with_machine(table(["Measure", "Found"], rows + scaling_rows(seconds)))
    if args.checkout:
        print(figures)
        return
    publish("benchmarks.md", "throughput", figures)
    cores = capacity(FILE_S / seconds["one worker"], seconds["database"], seconds["API"])
    publish("benchmarks.md", "capacity", cores)


if __name__ == "__main__":
    main()
