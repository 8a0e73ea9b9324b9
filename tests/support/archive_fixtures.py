"""Fixtures of the archive's tests. Each test has an owner of its own in a shared store."""

import secrets
from contextlib import closing

import pytest

from earmark.archive.tenant import Tenant
from earmark.detection.bundle import load_bundle
from earmark.processes.pool import ProcessPool
from earmark.store.database import open_database
from support.archives import Collection
from support.backends import running_postgres


@pytest.fixture(scope="session")
def sqlite_engine(tmp_path_factory):
    engine = open_database(None, tmp_path_factory.mktemp("store"))
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def archive_postgres():
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def postgres_engine(archive_postgres, tmp_path_factory):
    engine = open_database(archive_postgres.new_database(), tmp_path_factory.mktemp("unused"))
    yield engine
    engine.dispose()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def tenant(request):
    return Tenant(request.getfixturevalue(f"{request.param}_engine"), secrets.token_hex())


@pytest.fixture(scope="session")
def index_pool():
    with closing(ProcessPool(load_bundle(), size=1)) as pool:
        yield pool


@pytest.fixture
def collection(tenant, index_pool, tmp_path):
    return Collection(tenant, index_pool, tmp_path.resolve() / "audio")
