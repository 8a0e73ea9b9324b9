"""Stores for the archive's benchmark: empty ones, and one with 100,000 recordings."""

import os
import random
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from benchmarks.rig import EARMARK
from earmark.archive.changes import derive
from earmark.archive.edges import Heard
from earmark.archive.index.names import name_columns
from earmark.archive.index.source_settings import SourceSettings
from earmark.archive.index.starts import clock_columns
from earmark.archive.tenant import WHOLE, Tenant
from earmark.results import Analysis, Segment
from earmark.settings import NO_KEY
from earmark.sources.listing import Listing
from earmark.sources.mounts import Disks
from earmark.store.database import open_database
from earmark.store.encoding import Document
from earmark.store.keys import key_of
from earmark.store.tables import analyses, contents, label_totals, recordings, rejects

SEGMENTS_EACH, FILES_PER_FOLDER = 100, 100
_USUAL_LENGTH_S = {"speech": 20.0, "music": 15.0, "applause": 4.0, "laughter": 2.0}
_DIFFERENT_RESULTS, _ROWS_PER_INSERT = 5000, 2000


@dataclass(frozen=True)
class Store:
    name: str
    folder: Path
    url: str | None

    @property
    def settings(self) -> dict[str, object]:
        return {"data_dir": self.folder} | ({"database_url": self.url} if self.url else {})

    def start(self, *arguments: object) -> subprocess.Popen[bytes]:
        """An `earmark` command that works on this store."""
        own = {f"EARMARK_{name.upper()}": str(value) for name, value in self.settings.items()}
        return subprocess.Popen(
            [*EARMARK, *map(str, arguments)],
            env=os.environ | own,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def run(self, *arguments: object) -> str:
        """What the command says on standard error."""
        process = self.start(*arguments)
        said = process.communicate()[1].decode().strip()
        if process.returncode:
            raise SystemExit(f"earmark {arguments} failed:\n{said}")
        return said

    @contextmanager
    def opened(self) -> Iterator[Tenant]:
        engine = open_database(self.url, self.folder)
        try:
            yield Tenant(engine, NO_KEY)
        finally:
            engine.dispose()

    def count(self) -> int:
        with self.opened() as archive, archive.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(recordings)) or 0

    def empty(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with self.opened() as archive, archive.writing() as connection:
            if self.url:
                connection.exec_driver_sql(
                    f"TRUNCATE {recordings.name}, {analyses.name}, {rejects.name} CASCADE"
                )

    def size_bytes(self) -> int:
        """With the indexes and the unused room in pages, and without the write-ahead log."""
        with self.opened() as archive, archive.reading() as connection:
            if self.url:
                return int(
                    connection.scalar(sa.text("SELECT pg_database_size(current_database())"))
                )
            pages, size = (
                connection.scalar(sa.text(f"PRAGMA page_{x}")) for x in ("count", "size")
            )
            return int(pages * size)


def make_files(root: Path, count: int) -> None:
    """Empty files with dates over ten years. An index of unchanged files opens none."""
    rng = random.Random(0)
    for number in range(count):
        folder = number // FILES_PER_FOLDER
        path = root / f"station-{folder // 50:02}" / f"week-{folder % 50:02}"
        path.mkdir(parents=True, exist_ok=True)
        path /= f"{rng.choice(['news', 'concert', 'quiz', 'talk'])}-{number:06}.mp3"
        path.touch()
        os.utime(path, (0, rng.uniform(1.45e9, 1.77e9)))


def random_results(like: Analysis, count: int) -> list[Analysis]:
    rng, results = random.Random(0), []
    for _ in range(min(count, _DIFFERENT_RESULTS)):
        ends, segments = dict.fromkeys(_USUAL_LENGTH_S, 0.0), []
        weights = [rng.random() ** 3 for _ in ends]
        for label in rng.choices(list(ends), weights, k=SEGMENTS_EACH):
            start = round(ends[label] + 0.5 + rng.expovariate(1 / 10), 3)
            ends[label] = round(start + 0.2 + rng.expovariate(1 / _USUAL_LENGTH_S[label]), 3)
            segments.append(Segment(label=label, start=start, end=ends[label], confidence=0.9))
        totals = {x: round(sum(s.end - s.start for s in segments if s.label == x), 3) for x in ends}
        result = like.results[0].model_copy(update={"segments": segments, "totals": totals})
        audio = like.audio.model_copy(update={"duration": max(ends.values())})
        results.append(like.model_copy(update={"audio": audio, "results": [result]}))
    return results


def fill(store: Store, root: Path, results: list[Analysis], timezone: str | None = None) -> None:
    """A recording for each file, without the scores and peaks, which no search or report reads."""
    derived = [derive(Document(analysis=analysis), None, Heard()) for analysis in results]
    disks = Disks()
    settings = SourceSettings(timezone=timezone).over("")
    files = list(enumerate(Listing([root]).files.values()))
    with store.opened() as archive:
        for first in range(0, len(files), _ROWS_PER_INSERT):
            rows: dict[sa.Table, list[dict[str, object]]] = {
                table: [] for table in (recordings, analyses, contents, label_totals)
            }
            for number, (location, name, _, _, stamp, modified_at, _) in files[
                first : first + _ROWS_PER_INSERT
            ]:
                own, key = derived[number % len(derived)], {"recording": number}
                rows[recordings].append(
                    own.recording
                    | {"number": number, "owner": NO_KEY, "id": secrets.token_hex(16)}
                    | {"identity": key_of(NO_KEY, location, WHOLE), "part": WHOLE}
                    | name_columns(NO_KEY, name)
                    | clock_columns(location, settings, None, WHOLE)
                    | {"source": os.fsencode(location), "trail": disks.trail_to(location)}
                    | {"stamp": stamp, "modified_at": modified_at}
                    | {"content_hash": secrets.token_hex(16)}
                    | {"bundle": results[0].bundle, "standard": True}
                )
                rows[analyses].append({"number": number, "document": b""})
                rows[contents].append(key | own.contents | {"analysis": number, "subject": ""})
                rows[label_totals] += [key | total for total in own.label_totals]
            with archive.writing() as connection:
                for table, values in rows.items():
                    connection.execute(table.insert(), values)
        if store.url:  # PostgreSQL does this by itself, within minutes
            with archive.engine.connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                for table in rows:
                    connection.exec_driver_sql(f"VACUUM ANALYZE {table.name}")
