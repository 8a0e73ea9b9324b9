"""1,000 short files under a seeded mix of faults and stalls, on SQLite and on PostgreSQL."""

import argparse
import json
import random
import shutil
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmarks.durability import ended, segments
from benchmarks.records import publish, table
from benchmarks.relay import Relay
from benchmarks.rig import Node, Server, wait_for, write_audio
from benchmarks.service import EXAMPLE
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.bundle import load_bundle
from earmark.server.http.limits.connections import allow_many_open_files

OUTAGE_S, TAKEOVER_S = 4, 3
DIFFERENT, NOT_AUDIO_SHARE, FILES_PER_FAULT = 25, 0.02, 50
NOT_AUDIO = b"These are notes, and no recording."
SHIPPED = load_bundle()
BEST = SHIPPED.manifest.models[0].name


@dataclass
class Cluster:
    server: Server
    worker: Node
    audio: Path
    relay: Relay | None


def audio_folder_away(cluster: Cluster) -> None:
    away = cluster.audio.rename(cluster.audio.with_name("away"))
    time.sleep(OUTAGE_S)
    away.rename(cluster.audio)


def analyses_killed(cluster: Cluster) -> None:
    for _ in range(8):
        for child in [*cluster.server.family()[1:], *cluster.worker.family()[1:]]:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        time.sleep(OUTAGE_S / 8)


def worker_killed(cluster: Cluster) -> None:
    cluster.worker.kill()
    _start(cluster.worker)


def server_killed(cluster: Cluster) -> None:
    cluster.server.kill()
    cluster.server.start()


def worker_frozen(cluster: Cluster) -> None:
    worker = cluster.worker.family()[0]
    worker.suspend()
    time.sleep(2 * TAKEOVER_S)
    worker.resume()


def descriptors_used_up(cluster: Cluster) -> None:
    worker = cluster.worker.family()[0]
    before = worker.rlimit(psutil.RLIMIT_NOFILE)
    worker.rlimit(psutil.RLIMIT_NOFILE, (3, before[1]))
    time.sleep(OUTAGE_S)
    worker.rlimit(psutil.RLIMIT_NOFILE, before)


def idle_connections(cluster: Cluster) -> None:
    cluster.server.family()[0].rlimit(psutil.RLIMIT_NOFILE, (1024, 1024))
    with ExitStack() as held:
        for _ in range(1100):
            held.enter_context(socket.create_connection(("127.0.0.1", cluster.server.port)))
        time.sleep(OUTAGE_S)


def batch_deleted(cluster: Cluster) -> None:
    """Of another key. Its items are no audio, so they add nothing to the count of those done."""
    other, http = {"X-API-Key": "other"}, cluster.server.http
    accepted = http.post("/v1/batches", files=[("files", NOT_AUDIO)] * 500, headers=other)
    http.delete(accepted.headers["location"], headers=other).raise_for_status()


def database_frozen(cluster: Cluster) -> None:
    assert cluster.relay
    cluster.relay.flowing.clear()
    time.sleep(2 * TAKEOVER_S)
    cluster.relay.flowing.set()


def database_gone(cluster: Cluster) -> None:
    assert cluster.relay
    cluster.relay.refusing = True
    cluster.relay.cut()
    time.sleep(OUTAGE_S)
    cluster.relay.refusing = False


FAULTS: list[Callable[[Cluster], None]] = [
    audio_folder_away,
    analyses_killed,
    worker_killed,
    server_killed,
    worker_frozen,
    descriptors_used_up,
    idle_connections,
    batch_deleted,
]


def _start(worker: Node) -> None:
    before = worker.log.read_text().count("worker started")
    worker.start()
    wait_for(lambda: worker.log.read_text().count("worker started") > before, every_s=0.1)


def _unfit_workers(work: Path, settings: dict[str, object]) -> list[Node]:
    """One whose bundle lacks the model that is asked for, and one with a damaged graph."""
    lacking, damaged = (shutil.copytree(SHIPPED.folder, work / name) for name in "ld")
    manifest = json.loads((lacking / "manifest.json").read_text())
    (damaged / manifest["models"][-1]["file"]).write_bytes(b"damaged")
    del manifest["models"][0]
    (lacking / "manifest.json").write_text(json.dumps(manifest))
    return [Node(work, "worker", cores=(), bundle=b, **settings) for b in (lacking, damaged)]


def _submitted(server: Server, contents: list[bytes]) -> str:
    wait_for(lambda: server.http.get("/readyz").is_success, every_s=0.2)
    return server.submit(contents, model=BEST)


def trial(work: Path, sounds: list[bytes], url: str | None, files: int, seed: int) -> list[object]:
    rng = random.Random(seed)
    settings: dict[str, object] = {"batch_concurrency": 1, "takeover_s": TAKEOVER_S}
    with ExitStack() as stack:
        relay, faults = None, FAULTS
        if url:
            address = sa.make_url(url)
            relay = stack.enter_context(closing(Relay(str(address.host), address.port or 5432)))
            relayed = address.set(host="127.0.0.1", port=relay.port)
            settings["database_url"] = relayed.render_as_string(hide_password=False)
            faults = [*FAULTS, database_frozen, database_gone]
        server = stack.enter_context(
            closing(Server(work, cores=(), api_keys="own,other", **settings))
        )
        server.http.headers["X-API-Key"] = "own"
        server.settle()
        worker, *unfit = (
            stack.enter_context(closing(node))
            for node in (
                Node(work, "worker", cores=(), **settings),
                *_unfit_workers(work, settings),
            )
        )
        wait_for(lambda: "worker started" in worker.log.read_text(), every_s=0.1)
        cluster, before = (
            Cluster(server, worker, work / "data" / "audio", relay),
            ended(server, "done"),
        )
        batches, schedule, struck = {}, faults[:0], 0
        for start in range(0, files, FILES_PER_FAULT):
            schedule = schedule or rng.sample(faults, len(faults))
            contents = [
                NOT_AUDIO if rng.random() < NOT_AUDIO_SHARE else rng.choice(sounds)
                for _ in range(min(FILES_PER_FAULT, files - start))
            ]
            batches[batch_id := _submitted(server, contents)] = contents
            time.sleep(rng.uniform(0, 0.2))
            struck += server.summary(batch_id)["state"] != "done"
            schedule.pop()(cluster)
        for node in unfit:  # each time one takes an item, that item pauses for up to 30 s
            node.close()
        wait_for(lambda: server.http.get("/readyz").is_success, every_s=0.2)
        with suppress(TimeoutError):  # what has not ended by then counts as lost
            wait_for(
                lambda: all(server.summary(b).get("state") == "done" for b in batches),
                seconds=300,
                every_s=1,
            )
        found = _outcomes(server, batches, sounds)
        doubled = ended(server, "done") - before - found["right"] - found["differs"]
    wrong = [found[kind] for kind in ("differs", "wrongly failed", "lost")]
    return [struck, found["right"], found["rightly failed"], *wrong, doubled]


def _outcomes(server: Server, batches: dict[str, list[bytes]], sounds: list[bytes]) -> Counter[str]:
    direct = {
        sound: segments(server.http.post(f"/v1/detect?model={BEST}", content=sound).json())
        for sound in sounds
    }
    found: Counter[str] = Counter()
    for batch_id, contents in batches.items():
        for index, content in enumerate(contents):
            item = server.http.get(f"/v1/batches/{batch_id}/items/{index}")
            if item.is_success:
                kind = "right" if segments(item.json()) == direct.get(content) else "differs"
            elif (code := item.json()["code"]) in ("not_ready", "not_found"):
                kind = "lost"
            else:
                deserved = (content, code) == (NOT_AUDIO, "not_audio")
                kind = "rightly failed" if deserved else "wrongly failed"
            found[kind] += 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database, reached over TCP")
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given, samples = parser.parse_args(), read_samples(EXAMPLE)
    allow_many_open_files()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        clips = [samples[n * SAMPLE_RATE : (n + 4) * SAMPLE_RATE] for n in range(DIFFERENT)]
        sounds = [write_audio(work / "a.flac", clip).read_bytes() for clip in clips]
        rows = []
        for name, url in (("SQLite", None), ("PostgreSQL", given.database_url)):
            rows.append([name, *trial(work / name, sounds, url, given.files, given.seed)])
            print(*rows[-1], flush=True)
    header = ["Store", "Faults during work", "Right result", "Rightly failed", "Other result"]
    header += ["Wrongly failed", "Lost", "Doubled"]
    publish("benchmarks.md", "faults", table(header, rows))


if __name__ == "__main__":
    main()
