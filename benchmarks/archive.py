"""The archive's speed, size and safety, on SQLite and on PostgreSQL."""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import earmark
from benchmarks.archive_stores import SEGMENTS_EACH, Store, fill, make_files, random_results
from benchmarks.records import machine, publish, table
from benchmarks.rig import Server, in_turns, run, shows, wait_for, write_audio
from earmark import Archive
from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from earmark.detection.bundle import load_bundle
from earmark.results import Analysis

RECORDINGS, ROUNDS = 100_000, 2
KILLS, KILL_FILES, DIFFERENT = 10, 1000, 25
# A name, the seconds of each file, how many files, the suffix, and the rate if it is stereo.
COLLECTIONS = [
    ("Stereo MP3, 2 minutes each", 120, 200, ".mp3", 44_100),
    ("16 kHz WAV, 20 minutes each", 1200, 48, ".wav", None),
    ("Stereo MP3, 10 seconds each", 10, 800, ".mp3", 44_100),
]
REQUESTS = {
    "Search by seconds": "recordings?min=applause:10",
    "Search by two bounds, sorted": "recordings?min=applause:10&max=music:30%25&sort=speech%25",
    "Search by name": "recordings?name=*concert-0?7*",
    "Search that finds nothing": "recordings?min=speech:1&min=laughter:99%25",
    "Longest laughs": "moments?label=laughter",
    "Longest laughs of at most 5 s": "moments?label=laughter&max_length=5",
    "Longest segments of any label, by name": "moments?name=*concert-0?7*",
    "Report by month": "report?by=month&file_date=true",
    "Report by folder": "report?by=folder",
    "Report by recording": "report?by=recording",
}
COMMANDS = ["search --min applause:10", "report --by month --file-date"]


def copies(folder: Path, originals: Sequence[Path], count: int) -> Path:
    """Each ends in a tag of its own, or the index would analyse equal files only once."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(count):
        original = originals[number % len(originals)]
        tag = f"TAG{number}".encode().ljust(128, b"\0")
        (folder / f"{number:05}{original.suffix}").write_bytes(original.read_bytes() + tag)
    return folder


def throughput(work: Path, stores: Sequence[Store], sound: Floats, scale: float) -> str:
    best, rows = load_bundle().manifest.models[0].name, []
    for name, seconds, full_count, suffix, rate in COLLECTIONS:
        length, count = seconds * SAMPLE_RATE, max(2, round(full_count * scale))
        originals = [
            write_audio(work / f"{n}{suffix}", sound[n * length :][:length], stereo_rate=rate)
            for n in range(min(count, DIFFERENT, len(sound) // length))
        ]
        folder, hours = copies(work / "files", originals, count), count * seconds / 3600
        detect = partial(
            stores[0].run, "detect", folder, "--model", best, "--output-dir", work / "out"
        )
        times: dict[object, list[float]] = defaultdict(list)
        megabytes = {}
        for _ in range(ROUNDS):  # in turns, so that a slow spell falls on all alike
            shutil.rmtree(work / "out", ignore_errors=True)
            times[detect].append(_median_s(detect, rounds=1))
            for store in stores:
                store.empty()
                before = store.size_bytes()
                times[store].append(_median_s(partial(store.run, "index", folder), rounds=1))
                megabytes[store] = (store.size_bytes() - before) / 1e6
                assert store.count() == count
        median_s = {runner: statistics.median(own) for runner, own in times.items()}
        rows.append(
            [
                f"{name} ({count:,} files)",
                f"{3600 * hours / median_s[detect]:,.0f}",
                *(f"{median_s[detect] / median_s[store]:.0%}" for store in stores),
                *(f"{megabytes[store] / hours:.2f}" for store in stores),
            ]
        )
    header = ["Files", "`detect`, times real time"]
    header += [f"`index` against it, {store.name}" for store in stores]
    return table(header + [f"MB per hour, {store.name}" for store in stores], rows)


def large(work: Path, stores: Sequence[Store], sound: Floats, scale: float) -> str:
    root, count = work / "large", round(RECORDINGS * scale)
    make_files(root, count)
    results = random_results(earmark.detect(sound[:SAMPLE_RATE], sample_rate=SAMPLE_RATE), count)
    columns = []
    for store in stores:
        store.empty()
        fill(store, root, results)
        columns.append(_second_run(store, root, count) | _queries(store, results, count))
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    heading = f"{count:,} recordings with {count * SEGMENTS_EACH:,} segments"
    return table([heading, *(store.name for store in stores)], rows)


def _median_s(action: Callable[[], object], *, rounds: int = 5) -> float:
    return in_turns({"": action}, rounds=rounds)[""]


def _second_run(store: Store, root: Path, count: int) -> dict[str, str]:
    assert store.run("index", root) == f"{count:,} unchanged, 0 failed"
    find = partial(run, "find", root, "-type", "f", "-fprintf", os.devnull, r"%s %T@ %p\n")
    index = partial(store.run, "index", root)
    find_s, index_s = in_turns({"find": find, "index": index}, rounds=5).values()
    return {
        "`find` with sizes and dates": f"{find_s:.2f} s",
        "`earmark index`, nothing changed": f"{index_s:.2f} s",
        "The same, as a multiple of `find`": f"{index_s / find_s:.1f}",
    }


def _queries(store: Store, results: Sequence[Analysis], count: int) -> dict[str, str]:
    with closing(Server(store.folder, cores=(), **store.settings)) as server:
        server.settle()

        def get(request: str) -> Callable[[], object]:
            return lambda: server.http.get(f"/v1/{request}").raise_for_status()

        seconds = {name: _median_s(get(request)) for name, request in REQUESTS.items()}
        total = server.http.get("/v1/report?by=month&min=applause:10").json()["total"]
        longest = server.http.get("/v1/moments?label=laughter").json()["moments"][0]
    applause = [results[n % len(results)].results[0].totals["applause"] for n in range(count)]
    assert total["recordings"] == sum(own >= 10 for own in applause)
    laughs = (s.end - s.start for a in results for s in a.segments if s.label == "laughter")
    assert longest["duration"] == round(max(laughs), 3)
    for command in COMMANDS:
        seconds[f"`earmark {command}`"] = _median_s(partial(store.run, *command.split()))
    return {name: f"{value:.3f} s" for name, value in seconds.items()}


def kills(work: Path, stores: Sequence[Store], sound: Floats, scale: float) -> str:
    count, rng, rows = round(KILL_FILES * scale), random.Random(0), []
    originals = [
        write_audio(work / f"{n}.mp3", sound[n * 60 * SAMPLE_RATE :][: 60 * SAMPLE_RATE])
        for n in range(min(DIFFERENT, len(sound) // (60 * SAMPLE_RATE)))
    ]
    best = load_bundle().manifest.models[0].name
    direct = [earmark.detect(path, model=[best]).segments for path in originals]
    folder = copies(work / "files", originals, count)
    for store in stores:
        store.empty()
        for kill in range(KILLS):
            with store.start("index", folder) as process:
                due = max(store.count() + 1, 0.7 * count * kill / KILLS)
                wait_for(partial(_holds, store, due), every_s=0.1)
                time.sleep(rng.uniform(0, 0.6))
                if process.poll() is not None:
                    raise SystemExit(
                        f"The index ended before kill {kill + 1}: this proves nothing."
                    )
                process.kill()
        store.run("index", folder)
        with Archive(store.url or store.folder) as archive:
            found = archive.search()
            equal = sum(
                archive.get(r.id).segments == direct[int(Path(r.name).stem) % len(direct)]
                for r in found
            )
        different = len({recording.source for recording in found})
        rows.append([store.name, count, count - different, len(found) - different, equal])
    return table(["Store", "Files", "Lost", "Doubled", "Equal to a direct analysis"], rows)


def _holds(store: Store, count: float) -> bool:
    return store.count() >= count


def main() -> None:
    parts = {part.__name__: part for part in (throughput, large, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path)
    parser.add_argument("database_url", help="an empty PostgreSQL database")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--scale", type=float, default=1, help="below 1, the docs are left alone")
    given = parser.parse_args()
    sound = shows(given.material, 40)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary).resolve()
        # An installed Earmark has its bytecode, so a checkout gets it too.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")
        stores = [
            Store("SQLite", work / "sqlite", None),
            Store("PostgreSQL", work / "postgres", given.database_url),
        ]
        if stores[1].count():
            raise SystemExit("That database holds recordings, which this would delete.")
        try:
            for name in given.only or parts:
                text = f"{parts[name](work, stores, sound, given.scale)}\n\n{machine()}."
                if given.scale == 1:
                    publish("benchmarks.md", f"archive-{name}", text)
                else:
                    print(text, end="\n\n", flush=True)
        finally:
            stores[1].empty()


if __name__ == "__main__":
    main()
