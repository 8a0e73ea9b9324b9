"""A server of its own under oversized input, hogging clients, a crowd and damaged files."""

import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np

from benchmarks.limits import bounded_inputs, hogs
from benchmarks.material import parser_with_material
from benchmarks.records import publish, table
from benchmarks.rig import Server
from benchmarks.service import EXAMPLE

CLIENTS, SECONDS, DAMAGED = 50, 60, 2000
PARTS = ("limits", "hogs", "crowd")


def crowd(server: Server) -> list[list[str]]:
    content, deadline = EXAMPLE.read_bytes(), time.monotonic() + SECONDS

    def client(_: int) -> Counter[int]:
        statuses: Counter[int] = Counter()
        with httpx.Client(timeout=120, trust_env=False, verify=False) as http:
            while time.monotonic() < deadline:
                status = http.post(f"{server.url}/v1/detect", files={"file": content}).status_code
                statuses[status] += 1
                time.sleep(0.25 * (status == 503))
        return statuses

    health = []
    with ThreadPoolExecutor(CLIENTS) as threads, server.watching_memory() as memory:
        replies = threads.map(client, range(CLIENTS))
        while time.monotonic() < deadline:
            health.append(server.http.get("/healthz").raise_for_status().elapsed.total_seconds())
            time.sleep(0.1)
        statuses = sum(replies, Counter())
    early, late = (max(part) for part in np.array_split(memory, 4)[1::2])
    median, slow = 1000 * np.percentile(health, [50, 99])
    return [
        [f"{CLIENTS} clients for {SECONDS} s: replies", tally(statuses)],
        ["Their peak memory, second and last quarter", f"{early:.0f} MB and {late:.0f} MB"],
        ["`/healthz` meanwhile, median and 99th percentile", f"{median:.0f} ms and {slow:.0f} ms"],
    ]


def damaged(content: bytes, rng: random.Random) -> bytes:
    data, at = bytearray(content), rng.randrange(len(content))
    match rng.randrange(5):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + rng.randrange(1, 5000)]
        case 2:
            data[at : at + 2000] = rng.randbytes(2000)
        case kind:
            reach = min(300, len(data)) if kind == 3 else len(data)  # headers, or anywhere
            for _ in range(rng.randrange(1, 30)):
                data[rng.randrange(reach)] = rng.randrange(256)
    return bytes(data)


def fuzz(server: Server, material: Path) -> list[str]:
    paths = sorted(path for path in (material / "formats").iterdir() if path.suffix != ".csv")
    sources = [path.read_bytes() for path in paths]

    def send(seed: int) -> tuple[str, float]:
        content = damaged(sources[seed % len(sources)], random.Random(seed))
        reply = server.http.post("/v1/detect?model=tcn", files={"file": content})
        outcome = "200" if reply.is_success else f"{reply.status_code} `{reply.json()['code']}`"
        if "failed" in outcome or reply.is_server_error:
            print(f"seed {seed}, {paths[seed % len(paths)].name}: {reply.text}")
        return outcome, reply.elapsed.total_seconds()

    with ThreadPoolExecutor(2) as threads:
        outcomes, seconds = zip(*threads.map(send, range(DAMAGED)), strict=True)
    found = f"{tally(Counter(outcomes))}; the slowest took {max(seconds):.1f} s"
    return [f"{DAMAGED:,} truncated or corrupted files", found]


def tally(counts: Counter[int] | Counter[str]) -> str:
    return ", ".join(f"{count:,} of {outcome}" for outcome, count in sorted(counts.items()))


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument(
        "--request", action="append", help="only print the limits' rows whose names hold this text"
    )
    parser.add_argument("--batch-files", type=int, default=10_000)
    given = parser.parse_args()
    parts = [given.only] if given.only else PARTS
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        header = ["Request", "Status", "Seconds", "Growth in memory, MB", "`/healthz`, s"]
        if given.request:
            print(table(header, bounded_inputs(work / "limits", given.request)))
            return
        if "limits" in parts:
            publish("benchmarks.md", "limits", table(header, bounded_inputs(work / "limits")))
        if "hogs" in parts:
            rows = hogs(work / "hogs", given.batch_files)
            publish("benchmarks.md", "hogs", table(["In the way", "Seconds"], rows))
        if "crowd" in parts:
            with closing(Server(work / "crowd")) as server:
                server.settle()
                damage = fuzz(server, given.material)
                rows = [*crowd(server), damage]
            publish("benchmarks.md", "abuse", table(["Measure", "Found"], rows))


if __name__ == "__main__":
    main()
