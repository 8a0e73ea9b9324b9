"""The service's start and its memory, and a folder on two cores. Needs curl."""

import operator
import statistics
import tempfile
import time
import wave
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.material import parser_with_material
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import EARMARK, Node, Server, in_turns, run, shows, write_audio
from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE

EXAMPLE = Path(__file__).parent.parent / "examples" / "show.mp3"
FOLDER_FILES, ROUNDS, MINUTES = 12, 3, 18
LENGTHS = {"18 minutes": 18, "1 hour": 60, "3 hours": 180, "10 hours": 600}
INDEX = "`earmark index`"
Row = tuple[str, str]


def start_up(work: Path) -> Row:
    times = []
    for attempt in range(ROUNDS):
        started = time.perf_counter()
        with closing(Server(work / f"start-{attempt}")) as server:
            server.curl(EXAMPLE)
            times.append(time.perf_counter() - started)
    return "From `earmark serve` to the first answer", f"{statistics.median(times):.1f} s"


def server_peak(work: Path, task: Callable[[Server], object]) -> float:
    """Each on a new server, since the allocator keeps some of what earlier work has freed."""
    with closing(Server(work)) as server:
        server.settle()
        with server.watching_memory() as readings:
            task(server)
    return max(readings)


def kept_item(server: Server, file: Path) -> None:
    with file.open("rb") as content:
        reply = server.http.post("/v1/batches", files={"files": content}, params={"keep": True})
    server.finish(batch := reply.raise_for_status().json()["id"])
    assert server.summary(batch)["counts"]["done"] == 1


def index_peak(work: Path, file: Path) -> float:
    peak = 0.0
    with closing(Node(work, "index", file)) as command:
        while command.process.poll() is None:
            peak = max(peak, command.memory_mb())
            time.sleep(0.05)
    assert command.process.returncode == 0, command.log.read_text()
    return peak


def memory(work: Path, samples: Floats) -> str:
    wav = work / "show.wav"
    requests: dict[str, Callable[[Server], object]] = {
        "The server, a request": lambda server: server.curl(wav),
        "The server, a request with `peaks`": lambda server: server.curl(wav, "peaks=true"),
        "The server, a request with `scores`": lambda server: server.curl(wav, "scores=true"),
        "The server, a batch's item with `keep`": lambda server: kept_item(server, wav),
    }
    rows = {name: [name] for name in [*requests, INDEX]}
    for minutes in LENGTHS.values():
        whole, rest = divmod(minutes, MINUTES)
        write_wav(wav, [*[samples] * whole, samples[: rest * 60 * SAMPLE_RATE]])
        for name, row in rows.items():
            with tempfile.TemporaryDirectory(dir=work) as own:
                peak = (
                    index_peak(Path(own), wav)
                    if name == INDEX
                    else server_peak(Path(own), requests[name])
                )
            row.append(f"{peak:.0f} MB")
    return table(["Peak memory of all processes", *LENGTHS], rows.values())


def write_wav(path: Path, parts: Iterable[Floats]) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for part in parts:
            file.writeframes((part.clip(-1, 1) * 32767).astype("<i2").tobytes())


def folder(work: Path, mp3: Path) -> Row:
    files = [work / f"{number}.mp3" for number in range(FOLDER_FILES)]
    for file in files:
        file.hardlink_to(mp3)
    detect = partial(run, *EARMARK, "detect", "--format", "csv")
    # Two commands that share nothing show what this machine's second core can give at all.
    halves = [partial(detect, *files[core::2], cores=[core]) for core in (0, 1)]
    with ThreadPoolExecutor() as threads:
        times = in_turns(
            {
                "one": partial(detect, *files, cores=[0]),
                "two": partial(detect, *files, cores=[0, 1]),
                "apart": lambda: list(threads.map(operator.call, halves)),
            },
            rounds=ROUNDS,
        )
    together, apart = (times["one"] / times[way] for way in ("two", "apart"))
    return (
        f"A folder of {FOLDER_FILES} MP3s of 18 minutes, two cores against one",
        f"{together:.2f} times as fast; two separate commands reach {apart:.2f}",
    )


def speed(work: Path, samples: Floats) -> str:
    mp3 = write_audio(work / "show.mp3", samples, stereo_rate=44_100)
    return table(["Measure", "Found"], [start_up(work), folder(work, mp3)])


def main() -> None:
    parts = {"speed": ("service", speed), "memory": ("service-memory", memory)}
    parser = parser_with_material(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    samples = shows(given.material, MINUTES)
    for block, measure in (parts[name] for name in given.only or parts):
        with tempfile.TemporaryDirectory() as work:
            publish("benchmarks.md", block, with_machine(measure(Path(work).resolve(), samples)))


if __name__ == "__main__":
    main()
