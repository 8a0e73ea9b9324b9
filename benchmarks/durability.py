"""1,000 files and 10 random kills, on SQLite and on PostgreSQL."""

import argparse
import random
import re
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from benchmarks.records import publish, table
from benchmarks.rig import Node, Server, write_audio
from benchmarks.service import EXAMPLE
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE

FILES, KILLS, DIFFERENT = 1000, 10, 25


def segments(analysis: Any) -> object:
    return [result["segments"] for result in analysis["results"]]


def trial(work: Path, contents: list[bytes], **settings: object) -> tuple[int, int, int]:
    """The items done, those that equal a direct request, and how many endings were counted."""
    rng = random.Random(0)
    settings |= {"batch_concurrency": 1, "takeover_s": 3}
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(work, cores=(), **settings)))
        worker = stack.enter_context(closing(Node(work, "worker", cores=(), **settings)))
        before = ended(server)
        batch_id = server.submit([contents[n % DIFFERENT] for n in range(FILES)], model="tcn")
        for kill in range(KILLS):
            share = 0.7 * (kill + rng.random()) / KILLS
            while server.summary(batch_id)["progress"] < share:
                time.sleep(0.03)
            if server.summary(batch_id)["state"] == "done":
                raise SystemExit(f"The batch ended before kill {kill + 1}, so this proves nothing.")
            victim = rng.choice([server, worker])
            victim.kill()
            time.sleep(rng.uniform(0, 0.1))
            victim.start()
        server.finish(batch_id)
        direct = [
            segments(server.http.post("/v1/detect?model=tcn", content=c).json()) for c in contents
        ]
        items = (server.http.get(f"/v1/batches/{batch_id}/items/{n}") for n in range(FILES))
        equal = sum(
            i.is_success and segments(i.json()) == direct[n % DIFFERENT]
            for n, i in enumerate(items)
        )
        return server.summary(batch_id)["counts"]["done"], equal, ended(server) - before


def ended(server: Server, state: str = "") -> int:
    series = rf'^earmark_batch_items_total\{{state="{state}\S* (\S+)'
    counts = re.findall(series, server.http.get("/metrics").text, re.M)
    return round(sum(map(float, counts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database")
    url, samples, rows = parser.parse_args().database_url, read_samples(EXAMPLE), []
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        contents = [
            write_audio(work / "a.mp3", samples[n * SAMPLE_RATE // 2 :]).read_bytes()
            for n in range(DIFFERENT)
        ]
        for name, settings in (("SQLite", {}), ("PostgreSQL", {"database_url": url})):
            counts = trial(work / name, contents, **settings)
            rows.append([name, *counts])
    header = ["Store", "Items done", "Equal to a direct request", "Endings counted"]
    publish("benchmarks.md", "durability", table(header, rows))


if __name__ == "__main__":
    main()
