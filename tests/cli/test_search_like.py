import json

import pytest
from typer import Typer
from typer.testing import CliRunner

from earmark.archive.schemas import Moment
from earmark.archive.tenant import Tenant
from earmark.cli.commands.search import search
from earmark.errors import InvalidOptionError
from earmark.settings import NO_KEY
from earmark.store.database import open_database
from earmark.store.tables import arrays
from support.archives import Collection
from support.examples import assert_airings, broadcasts

LIKE = ("--like", "monday.wav#t=5.23,9.23")


@pytest.fixture
def collection(index_pool, tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_DATA_DIR", str(tmp_path / "data"))
    engine = open_database(None, tmp_path / "data")
    collection = Collection(Tenant(engine, NO_KEY), index_pool, tmp_path.resolve() / "audio")
    collection.add(broadcasts()).index()
    yield collection
    engine.dispose()


def run(*arguments):
    app = Typer()
    app.command()(search)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_a_hit_is_a_line_like_a_segments_with_its_similarity(collection):
    lines = run(*LIKE, "--min-similarity", "0.9", "--format", "json").stdout.splitlines()
    hits = [json.loads(line) for line in lines]
    assert_airings(hits)
    assert list(hits[0]) == [*Moment.model_fields, "similarity"]
    table = run(*LIKE, "--unlike", "wednesday.wav#t=8,12", "--limit", "2")
    header, best, _ = table.stdout.splitlines()
    assert "similarity" in header
    assert best.split()[1:4] == ["airing", "0:05.2", "0:09.2"]
    assert "--offset 2" in table.stderr


def test_a_search_says_how_many_recordings_it_could_not_look_at(collection):
    with collection.tenant.writing() as connection:
        connection.execute(arrays.delete().where(arrays.c.name.startswith("vectors/")))
    found = run("--like", f"{collection / 'monday.wav'}#t=5,9")
    assert not found.stdout
    assert "3 recordings could not be searched" in found.stderr
    with pytest.raises(InvalidOptionError, match="has no vectors"):
        run(*LIKE)


@pytest.mark.parametrize("flags", [("--unlike", "a.wav"), (*LIKE, "--sort", "date")])
def test_flags_that_would_do_nothing_are_refused(flags):
    with pytest.raises(InvalidOptionError, match=flags[-2]):
        run(*flags)
