"""Reports and cue sheets of a year's logs, and the segments at the joins of a feed's files."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

import earmark
from benchmarks.archive_stores import Store, fill, random_results
from benchmarks.material import recordings
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import Server, in_turns, write_audio
from earmark import Archive
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import totals_of
from earmark.intervals import Interval, difference, within
from earmark.results import Analysis

STATIONS, DAYS, ZONE = 10, 365, "Europe/Berlin"
# As a logger's files: a little over an hour, and named to the second at which they began.
FILE_S, LATE_S = 3600.05, 2
NEW_YEAR = datetime(2024, 12, 31, 23, tzinfo=UTC)
ONE_DAY = "since=2025-01-15&until=2025-01-15"
BY_FILE, SEARCH = "Report by the files' months", "Search by seconds"
# Each with its peer.
REQUESTS = {
    BY_FILE: ("report?by=month&file_date=true", BY_FILE),
    "Report by day": ("report?by=day", BY_FILE),
    "Report by month": ("report?by=month", BY_FILE),
    "Report by daypart": ("report?by=daypart", BY_FILE),
    "One day's report by hour": (f"report?by=hour&{ONE_DAY}", BY_FILE),
    SEARCH: ("recordings?min=applause:10", SEARCH),
    "One day's cue sheet, all stations": (f"moments?sort=time&{ONE_DAY}", SEARCH),
    "One day's cue sheet, one station": (f"moments?sort=time&feed=station-3&{ONE_DAY}", SEARCH),
    "The same, 1,000 rows": (f"moments?sort=time&feed=station-3&{ONE_DAY}&limit=1000", SEARCH),
}
# Whole numbers of the model's steps, as an hour is.
SETS, FILES_S, NEAR_S, TOLERANCE_S = ("shows", "real", "podcasts"), (24, 36), 5, 0.5


def year(work: Path, url: str, scale: float) -> str:
    rng, hours = random.Random(0), round(24 * DAYS * scale)
    for station in range(STATIONS):
        for hour in range(hours):
            start = NEW_YEAR + timedelta(hours=hour, seconds=rng.randrange(LATE_S))
            path = work / "logs" / f"station-{station}" / f"{start:%Y/%m/%d/%H-%M-%S}Z.mp3"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    like = earmark.detect(np.zeros(SAMPLE_RATE, np.float32), sample_rate=SAMPLE_RATE)
    results = [_an_hour_long(analysis) for analysis in random_results(like, 500)]
    stores = [Store("SQLite", work / "sqlite", None), Store("PostgreSQL", work / "postgres", url)]
    if stores[1].count():
        raise SystemExit("That database holds recordings, which this would delete.")
    try:
        columns = [_requests(store, work / "logs", results, hours) for store in stores]
    finally:
        stores[1].empty()
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return table([f"{STATIONS * hours:,} hourly files", *(store.name for store in stores)], rows)


def _an_hour_long(analysis: Analysis) -> Analysis:
    stretch, result = FILE_S / analysis.audio.duration, analysis.results[0]
    segments = [
        s.model_copy(
            update={"start": round(s.start * stretch, 3), "end": round(s.end * stretch, 3)}
        )
        for s in result.segments
    ]
    found = {"segments": segments, "totals": totals_of(segments, result.totals)}
    audio = analysis.audio.model_copy(update={"duration": FILE_S})
    return analysis.model_copy(
        update={"audio": audio, "results": [result.model_copy(update=found)]}
    )


def _requests(store: Store, root: Path, results: list[Analysis], hours: int) -> dict[str, str]:
    store.empty()
    fill(store, root, results, timezone=ZONE)
    with Archive(store.url or store.folder) as archive:
        began = time.perf_counter()
        total = archive.report(by="day")["total"]
        summing_s = time.perf_counter() - began
    assert total["recordings"] == STATIONS * hours
    assert 0.999 < total["duration"] / (3600 * STATIONS * hours) <= 1.0001
    with closing(Server(store.folder, cores=(), **store.settings)) as server:
        server.settle()

        def get(request: str) -> Callable[[], object]:
            return lambda: server.http.get(f"/v1/{request}").raise_for_status()

        seconds = in_turns({name: get(own) for name, (own, _) in REQUESTS.items()}, rounds=7)
        assert server.http.get("/v1/report?by=day").json()["total"] == total
    figures = {
        name: f"{seconds[name]:.3f} s"
        + f", {seconds[name] / seconds[peer]:.2f} times" * (name != peer)
        for name, (_, peer) in REQUESTS.items()
    }
    return figures | {"Summing every day once, which `index` does as it goes": f"{summing_s:.0f} s"}


def joins(work: Path, material: Path) -> str:
    rng, rows = random.Random(0), []
    for name in SETS:
        sound = np.concatenate([read_samples(path) for path in recordings(material, name)])
        cuts = [0]
        while (cut := cuts[-1] + rng.choice(FILES_S)) < len(sound) / SAMPLE_RATE - FILES_S[0]:
            cuts.append(cut)
        (folder := work / name).mkdir()
        for first, end in pairwise([*cuts, len(sound)]):
            path = folder / f"{NEW_YEAR + timedelta(seconds=first):%Y-%m-%d_%H-%M-%S}Z.wav"
            write_audio(path, sound[first * SAMPLE_RATE : end * SAMPLE_RATE])
        best = load_bundle().manifest.models[0]
        labels = [*best.labels, "silence"]
        found = earmark.detect(sound, sample_rate=SAMPLE_RATE, model=best.name, label=labels)
        whole = {x: [(s.start, s.end) for s in found.segments if s.label == x] for x in labels}
        with Archive(work / f"{name}-store") as archive:
            archive.index(folder)
            sheet = archive.segments(sort="time", label=labels)
        feed: dict[str, list[Interval]] = {label: [] for label in labels}
        for cue in sheet:
            assert cue.started_at
            start = (cue.started_at - NEW_YEAR).total_seconds()
            feed[cue.label].append((start, start + cue.duration))
        middles = [(first + end) / 2 for first, end in pairwise(cuts)]
        rows.append(
            [name, len(middles), *(_agreeing(whole, feed, at) for at in (cuts[1:], middles))]
        )
    return table(["Recordings", "Joins", "Alike at the joins", "Alike midway between them"], rows)


def _agreeing(
    whole: dict[str, list[Interval]], feed: dict[str, list[Interval]], places: Sequence[float]
) -> str:
    """A place counts if no label differs for more than the tolerance on end anywhere near it."""

    def agrees(label: str, place: float) -> bool:
        ours, theirs = (
            within(own[label], (place - NEAR_S, place + NEAR_S)) for own in (feed, whole)
        )
        differences = difference(ours, theirs) + difference(theirs, ours)
        split = any(
            a < place - TOLERANCE_S and b > place + TOLERANCE_S for a, b in theirs
        ) and not any(a < place < b for a, b in ours)
        return not split and all(end - start <= TOLERANCE_S for start, end in differences)

    count = sum(all(agrees(label, place) for label in whole) for place in places)
    return f"{count} ({count / len(places):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path)
    parser.add_argument("database_url", help="an empty PostgreSQL database")
    parser.add_argument("--only", choices=["year", "joins"])
    parser.add_argument("--scale", type=float, default=1, help="below 1, the docs are left alone")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary).resolve()
        parts: dict[str, Callable[[], str]] = {
            "year": lambda: with_machine(year(work, given.database_url, given.scale)),
            "joins": lambda: joins(work, given.material),
        }
        for name in [given.only] if given.only else parts:
            if given.scale == 1:
                publish("benchmarks.md", f"broadcasts-{name}", parts[name]())
            else:
                print(parts[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
