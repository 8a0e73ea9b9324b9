"""The fixtures are stores as releases wrote them, and never change."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import alembic.command
import alembic.config
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from earmark.archive.tenant import Archive
from earmark.settings import NO_KEY, owner_of_key
from earmark.store.database import SQLITE_FILE, open_database
from earmark.store.postgres import postgres_engine as connect_to_postgres
from earmark.store.tables import metadata
from support.archives import CLAPPING, Collection
from support.media import CLIPS, ROOT
from support.serving import Server

FIXTURES = ROOT / "tests" / "fixtures"
BATCH_TABLES = ("earmark_batches", "earmark_items", "earmark_results", "earmark_totals")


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


def assert_upgraded(engine, before, collection):
    assert collection.add({"a.wav": 0}).index() == {"new": 1}
    assert like(batch_rows(engine), before) == before
    with engine.connect() as connection:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), metadata) == []
    engine.dispose()


def test_an_index_upgrades_a_store_of_format_1_and_keeps_its_batches(index_pool, tmp_path):
    before = batch_rows(restore(1, tmp_path))
    engine = open_database(None, tmp_path)
    assert_upgraded(engine, before, Collection(Archive(engine, NO_KEY), index_pool, tmp_path / "a"))


def test_format_1_is_upgraded_in_postgresql_too(archive_postgres, index_pool, tmp_path):
    url, rows = archive_postgres.new_database(), batch_rows(restore(1, tmp_path))
    old = connect_to_postgres(url)
    with old.begin() as connection:
        config = alembic.config.Config(attributes={"connection": connection})
        config.set_main_option("script_location", "earmark.store:migrations")
        alembic.command.upgrade(config, "1")
        for name, own in rows.items():
            table = sa.Table(name, sa.MetaData(), autoload_with=connection)
            audio = {"has_audio": True} if "has_audio" in table.c else {}
            connection.execute(table.insert(), [row | audio for row in own])
    before = batch_rows(old)
    old.dispose()
    engine = open_database(url, tmp_path)
    assert_upgraded(engine, before, Collection(Archive(engine, NO_KEY), index_pool, tmp_path / "a"))


def test_a_store_of_format_2_opens_whole(index_pool, tmp_path):
    """It holds a corrected file, the corrections of a pruned one, a kept upload, and a waiting one.

    The files were two of the open clips.
    """
    restore(2, tmp_path / "data")
    settings = {"key": "ours", "api_keys": "ours", "retention_days": 1e6}
    replies = json.loads((FIXTURES / "store-2" / "replies.json").read_text())
    with Server(tmp_path, **settings) as server:
        waiting = server.finished(server.http.get("/v1/batches").json()["batches"][0]["id"])
        assert server.http.delete(f"/v1/recordings/{waiting['items'][0]['recording']}").is_success
        for request, reply in replies.items():
            assert like(server.http.get(request).json(), reply) == reply, request
    engine = open_database(None, tmp_path / "data")
    collection = Collection(Archive(engine, owner_of_key(b"ours")), index_pool, tmp_path / "new")
    clips = {"talk.flac": "speech-vm-opts", "song.flac": "music-reno_project-system"}
    collection.add({name: (CLIPS / f"{clip}.flac").read_bytes() for name, clip in clips.items()})
    talk_id = collection.recordings()["talk.flac"].id
    # As if its disk had come back under another path.
    indexed_at = collection.recordings()["talk.flac"].date.timestamp()
    os.utime(collection / "talk.flac", (indexed_at, indexed_at))
    collection.index()
    assert collection.corrected() == ["song.flac", "talk.flac"]
    assert collection.recordings()["talk.flac"].id == talk_id
    assert CLAPPING[0] in collection.spans("song.flac")
    engine.dispose()
