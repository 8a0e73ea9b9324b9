"""The fixtures are stores as releases wrote them, and never change. See `support/stored.py`."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import alembic.command
import alembic.config
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from earmark import Archive
from earmark.archive.index.source_settings import Remembered
from earmark.archive.tenant import Tenant
from earmark.detection.findings import Findings
from earmark.settings import NO_KEY, owner_of_key
from earmark.store import tables
from earmark.store.analyses import read_arrays, read_document
from earmark.store.database import SQLITE_FILE, open_database
from earmark.store.keys import key_of
from earmark.store.postgres import postgres_engine as connect_to_postgres
from earmark.store.tables import metadata
from support.archives import CLAPPING, Collection, spans
from support.media import CLIPS, FIXTURES, RATE, clip, flac
from support.serving import Server
from support.stored import AFTER_MIDNIGHT, BEFORE_MIDNIGHT, HOME, SERVER

BATCH_TABLES = ("earmark_batches", "earmark_items", "earmark_totals")


def restore(format, folder):
    fixture = FIXTURES / f"store-{format}"
    shutil.copytree(fixture / "audio", folder / "audio")
    with closing(sqlite3.connect(folder / SQLITE_FILE)) as database:
        database.executescript((fixture / "batches.sql").read_text())
    return sa.create_engine(f"sqlite:///{folder / SQLITE_FILE}", poolclass=sa.NullPool)


def batch_rows(engine):
    """By table. `has_audio` is left out, since the upgrade corrects it for failed items."""
    with engine.connect() as connection:
        tables = [sa.Table(name, sa.MetaData(), autoload_with=connection) for name in BATCH_TABLES]
        return {
            table.name: [
                {name: value for name, value in row.items() if name != "has_audio"}
                for row in connection.execute(
                    table.select().order_by(*table.primary_key)
                ).mappings()
            ]
            for table in tables
        }


def like(new, old):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict):
        return {name: like(new[name], value) for name, value in old.items()}
    return [like(*pair) for pair in zip(new, old, strict=True)] if isinstance(old, list) else new


def in_postgres(format, folder, url):
    """The fixture's rows, in that format's tables."""
    source, target = restore(format, folder), connect_to_postgres(url)
    with source.connect() as reader, target.begin() as writer:
        config = alembic.config.Config(attributes={"connection": writer})
        config.set_main_option("script_location", "earmark.store:migrations")
        alembic.command.upgrade(config, str(format))
        old, new = sa.MetaData(), sa.MetaData()
        old.reflect(reader, only=lambda name, _: name.startswith("earmark_"))
        new.reflect(writer)
        for table in new.sorted_tables:
            rows = reader.execute(old.tables[table.name].select()).mappings().all()
            if rows and table.name != "earmark_format":
                writer.execute(table.insert(), rows)
        for sequence in sa.inspect(writer).get_sequence_names():
            writer.exec_driver_sql(f"ALTER SEQUENCE {sequence} RESTART 100")
    return target


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def old_store(request, tmp_path):
    """Makes a store of a format, and gives its engine and its URL."""

    def make(format):
        if request.param == "sqlite":
            return restore(format, tmp_path), None
        url = request.getfixturevalue("archive_postgres").new_database()
        return in_postgres(format, tmp_path, url), url

    return make


def replies_of(format):
    return json.loads((FIXTURES / f"store-{format}" / "replies.json").read_text())


def results_of(format, engine):
    """By batch and position. Since format 3 the store does not hold them as text."""
    if format >= 3:
        request = re.compile(r"/v1/batches/(\w+)/items/(\d+)\?corrections=false")
        replies = replies_of(format).items()
        return {(m[1], int(m[2])): own for key, own in replies if (m := request.fullmatch(key))}
    with engine.connect() as connection:
        query = sa.text("SELECT batch_id, position, analysis FROM earmark_results")
        rows = connection.execute(query).all()
    return {(batch, place): json.loads(text) for batch, place, text in rows}


@pytest.mark.parametrize("format", [1, 2, 3])
def test_an_upgrade_keeps_every_batch_and_result(format, old_store, index_pool, tmp_path):
    old, url = old_store(format)
    before, results = batch_rows(old), results_of(format, old)
    old.dispose()
    engine = open_database(url, tmp_path)
    collection = Collection(Tenant(engine, NO_KEY), index_pool, tmp_path / "a")
    assert collection.add({"a.wav": 0}).index() == {"new": 1}
    assert like(batch_rows(engine), before) == before
    with engine.connect() as connection:
        upgraded = {}
        for batch, place, number in connection.execute(tables.results.select()).all():
            own = Findings(
                read_document(connection, number).analysis, read_arrays(connection, number)
            )
            upgraded[batch, place] = own.listed().model_dump()
        assert results
        assert like(upgraded, results) == results
        ours = {"include_name": lambda name, kind, _: kind != "table" or "earmark_" in name}
        differences = compare_metadata(MigrationContext.configure(connection, opts=ours), metadata)
        assert [d for d in differences if "earmark_format" not in str(d)] == []
    engine.dispose()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "on_air"), [(2, {}), (3, {"feed": "fm2", "started_at": "2025-12-02T07:00:00+09:00"})]
)
def test_a_store_answers_as_it_did_and_runs_its_queued_batch(format, on_air, old_store, tmp_path):
    old, url = old_store(format)
    old.dispose()
    with Server(tmp_path, data_dir=tmp_path, database_url=url or "", **SERVER) as server:
        if not url:  # the copy in PostgreSQL lacks the jobs of DBOS
            waiting = server.finished(server.http.get("/v1/batches").json()["batches"][0]["id"])
            recording = f"/v1/recordings/{waiting['items'][0]['recording']}"
            assert like(server.http.get(recording).json()["recording"], on_air) == on_air
            assert server.http.delete(recording).is_success
        for request, reply in replies_of(format).items():
            text = server.http.get(request).text
            if format == 2:  # two files shared a name, and now have their folders before it
                text = re.sub(r'"202[34]/talk', '"talk', text)
            assert like(json.loads(text), reply) == reply, request


@pytest.mark.parametrize(("format", "others"), [(2, []), (3, [AFTER_MIDNIGHT, "edit.flac"])])
def test_corrections_are_kept_and_follow_their_sound(
    format, others, old_store, index_pool, tmp_path
):
    """Each store holds three corrected open clips, of which `song.flac` was pruned."""
    old, url = old_store(format)
    old.dispose()
    engine = open_database(url, tmp_path)
    collection = Collection(Tenant(engine, owner_of_key(b"ours")), index_pool, tmp_path / "new")
    archive, talk = collection.archive, collection.recordings()["2023/talk.flac"]
    assert collection.corrected() == sorted(["2023/talk.flac", "old.flac", *others])
    (song,) = archive.corrections(detached=True)
    assert spans(song) == spans(archive.revision(song.id)) == CLAPPING
    clips = {"talk.flac": "speech-vm-opts", "song.flac": "music-reno_project-system"}
    collection.add({name: (CLIPS / f"{own}.flac").read_bytes() for name, own in clips.items()})
    # As if its disk had come back under another path.
    os.utime(collection / "talk.flac", (talk.date.timestamp(),) * 2)
    assert collection.index() == {"new": 1, "moved": 1}
    assert collection.recordings()["talk.flac"].id == talk.id
    assert collection.spans("talk.flac") == collection.spans("song.flac") == CLAPPING
    assert archive.corrections(detached=True) == []
    # This one changes before any index has given it a fingerprint.
    with engine.begin() as connection:
        place = {"source": os.fsencode(collection / "old.flac")}
        place["identity"] = key_of(collection.tenant.owner, str(collection / "old.flac"), "")
        connection.execute(tables.recordings.update().filter_by(name="old.flac"), place)
    collection.add({"old.flac": flac(clip("speech-demo-thanks")[RATE // 5 :] / 2)}).index()
    assert collection.spans("old.flac") == [
        ("applause", pytest.approx(0.3, abs=0.1), pytest.approx(2.3, abs=0.1))
    ]
    engine.dispose()


def test_format_3_keeps_its_vectors_and_the_settings_of_its_sources(old_store, tmp_path):
    old, url = old_store(3)
    old.dispose()
    tenant = Tenant(open_database(url, tmp_path), owner_of_key(b"ours"))
    with Archive.of(tenant.engine, tenant.owner) as archive:
        hits = archive.similar(f"{BEFORE_MIDNIGHT}#t=0,3", min_similarity=0.9)
        assert {hit.name: hit.start for hit in hits} == pytest.approx(
            {BEFORE_MIDNIGHT: 0, AFTER_MIDNIGHT: 3}, abs=0.1
        )
        settings = Remembered(tenant).at(f"{HOME}/logs/next.flac")
        assert (settings.feed, settings.timezone) == ("fm1", "Europe/Berlin")


def test_recordings_of_format_2_get_their_starts_from_their_paths(tmp_path):
    with restore(2, tmp_path).begin() as connection:
        owner = connection.scalar(sa.text("SELECT owner FROM earmark_recordings WHERE number = 1"))
        moved = sa.text("UPDATE earmark_recordings SET source = :path WHERE number = 1")
        connection.execute(moved, {"path": b"/fm/2023/11/30/23.flac"})
    with Archive.of(open_database(None, tmp_path), owner) as archive:
        dated, undated = archive.report(by="day")["rows"]
        assert (dated["group"], dated["feed"], undated["group"]) == ("2023-11-30", "/fm", "undated")
        by_file = archive.report(until="2023-11-30")["total"]
        assert (dated["totals"], dated["unlabelled"]) == (by_file["totals"], by_file["unlabelled"])
