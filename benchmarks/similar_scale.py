"""Search by example in 1,000 and 10,000 hours, against NumPy. It needs 6 GB of disk."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.archive_stores import Store, fill, make_files
from benchmarks.material import parser_with_material, recordings
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import in_turns, shows, write_audio
from earmark import Archive
from earmark.arrays import TimedArray
from earmark.audio.array_source import ArraySource
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.findings import FINGERPRINT, Findings
from earmark.detection.vectors import PREFIX, VECTOR_S, WIDTH
from earmark.options import Options
from earmark.store.encoding import pack_array
from earmark.store.tables import arrays

HOURS, HITS, PER_HOUR = (1000, 10_000), 50, round(3600 / VECTOR_S)


def hour_of_shows(material: Path) -> Findings:
    options, sound = Options(model=("tcn",)), np.resize(shows(material, 40), 3600 * SAMPLE_RATE)
    source = ArraySource([sound], SAMPLE_RATE, options)
    return Analyser(load_bundle()).find(source, name="", options=options, keep=True)


def net_of(hour: Findings) -> str:
    return next(name for name in hour.arrays if name.startswith(PREFIX))


def synthetic(hour: Findings, count: int) -> Iterator[NDArray[np.int8]]:
    """The hour's vectors, with other noise each time."""
    rng, real = np.random.default_rng(0), hour.arrays[net_of(hour)].values.astype(np.int8)
    noise = rng.integers(-6, 7, (20 * PER_HOUR, WIDTH), np.int8)
    for first in rng.integers(len(noise) - PER_HOUR, size=count):
        yield real + noise[first : first + PER_HOUR]


def filled(store: Store, root: Path, hour: Findings, count: int) -> None:
    """Recordings of an hour. Only the first thousand get a fingerprint, to save room."""
    store.empty()
    make_files(root, count)
    fill(store, root, [hour.analysis])
    fingerprint = list(pack_array(FINGERPRINT, hour.arrays[FINGERPRINT]))
    with store.opened() as tenant:
        for number, vectors in enumerate(synthetic(hour, count)):
            chunks = list(pack_array(net_of(hour), TimedArray(0, VECTOR_S, vectors)))
            chunks += fingerprint * (number < HOURS[0])
            with tenant.writing() as connection:
                rows = [{"analysis": number, **chunk._asdict()} for chunk in chunks]
                connection.execute(arrays.insert(), rows)


def peak_mb(store: Store, example: Path) -> float:
    peak = 0
    with store.start("search", "--like", example) as command, suppress(psutil.NoSuchProcess):
        process = psutil.Process(command.pid)
        while command.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    assert command.returncode == 0
    return peak / 1e6


def measured(store: Store, hour: Findings, count: int, example: Path) -> list[str]:
    """NumPy gets 1,000 hours as 32-bit floats in memory, and its time is scaled up for more."""
    matrix = np.concatenate([*synthetic(hour, HOURS[0])], dtype=np.float32)
    with Archive(store.url or store.folder) as archive, threadpool_limits(1):
        search = partial(archive.similar, example, limit=HITS)
        hits = search()
        assert (len(hits), hits.unsearched) == (HITS, 0)
        actions: dict[str, Callable[[], object]] = {"": search, "peer": lambda: matrix @ matrix[0]}
        own, peer = in_turns(actions, rounds=7 if count == HOURS[0] else 3).values()
    peer *= count / HOURS[0]
    return [
        f"{own:.2f} s",
        f"{peer:.2f} s",
        f"{own / peer:.1f}",
        f"{peak_mb(store, example):.0f} MB",
    ]


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("database_url", help="an empty PostgreSQL database")
    given = parser.parse_args()
    hour, rows = hour_of_shows(given.material), []
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary).resolve()
        sound = read_samples(recordings(given.material, "podcasts")[0])[: 5 * SAMPLE_RATE]
        example = write_audio(work / "example.wav", sound)
        for store in (
            Store("SQLite", work / "sqlite", None),
            Store("PostgreSQL", work / "postgres", given.database_url),
        ):
            if store.count():
                raise SystemExit("That database holds recordings, which this would delete.")
            try:
                for count in HOURS:
                    filled(store, work / str(count), hour, count)
                    rows.append([store.name, f"{count:,}", *measured(store, hour, count, example)])
            finally:
                store.empty()
    header = ["Store", "Hours", "Search", "NumPy's product", "Ratio", "The command's memory"]
    publish("benchmarks.md", "similar-scale", with_machine(table(header, rows)))


if __name__ == "__main__":
    main()
