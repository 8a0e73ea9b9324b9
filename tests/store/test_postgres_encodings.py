"""A database that is not in UTF-8 says how to get one that is, and keeps the store that it has."""

import re
from contextlib import nullcontext

import psycopg
import pytest

from earmark.errors import StoreError
from earmark.store import postgres as postgres_module
from earmark.store.database import open_database, transaction
from earmark.store.tables import workers
from support.backends import running_postgres
from support.serving import earmark

pytestmark = pytest.mark.slow
NAME = "Łódź 東京 🎵.wav"


@pytest.fixture(scope="module")
def database_in():
    def create(encoding):
        url = postgres.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {connection.info.dbname}_x "
                f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
            )
        return f"{url}_x"

    with running_postgres() as postgres:
        yield create


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_no_store_begins_in_another_encoding(database_in, tmp_path, encoding):
    settings = {"EARMARK_DATABASE_URL": database_in(encoding), "EARMARK_DATA_DIR": str(tmp_path)}
    ended = earmark("search", env=settings)
    assert ended.returncode != 0
    assert re.search(rf"(?s){encoding}.*--encoding=UTF8", ended.stderr)
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_store_that_is_there_opens_and_explains_what_it_cannot_hold(
    database_in, tmp_path, monkeypatch, encoding
):
    def save(name):
        with transaction(engine) as connection:
            row = workers.insert().values(id=name, slots=1, alive_until=0)
            return connection.scalar(row.returning(workers.c.id))

    url = database_in(encoding)
    with monkeypatch.context() as unchecked:
        unchecked.setattr(postgres_module, "_check_encoding", lambda *_: None)
        open_database(url, tmp_path).dispose()
    engine = open_database(url, tmp_path)
    with pytest.raises(StoreError, match="pg_dump") if encoding == "LATIN1" else nullcontext():
        assert save(NAME) == NAME
    assert save("café") == "café"
    engine.dispose()
