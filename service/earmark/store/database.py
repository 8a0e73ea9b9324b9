"""Connecting to SQLite or PostgreSQL, and bringing the store up to today's format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from earmark.errors import DiskFullError, StoreError

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

FORMAT = "3"
SQLITE_FILE = "batches.sqlite"
_FORMAT_TABLE = "earmark_format"
_MIGRATION_LOCK = 0x4561726D
_POSTGRES_DISK_FULL, _POSTGRES_NO_RIGHTS = "53100", ("42501", "3F000")


def open_database(url: str | None, data_dir: Path) -> sa.Engine:
    """PostgreSQL, or without a URL SQLite. Any number of processes may do this at once."""
    if url:
        from earmark.store.postgres import postgres_engine

        engine = postgres_engine(url)
    else:
        engine = _sqlite_engine(data_dir.resolve() / SQLITE_FILE)
    try:
        if _stored_format(engine) != FORMAT:
            with migrating(engine) as connection:
                _migrate(connection)
    except BaseException:
        engine.dispose()
        raise
    return engine


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    with explained(), engine.begin() as connection:
        yield connection


@contextmanager
def autocommit(engine: sa.Engine) -> Iterator[sa.Connection]:
    """For reads, or one write. It spares PostgreSQL the round trips of BEGIN and COMMIT."""
    with explained(), engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(isolation_level="AUTOCOMMIT")
        with connection.begin():
            yield connection


@contextmanager
def migrating(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that one process has at a time, and that may take as long as it needs."""
    if engine.dialect.name == "sqlite":
        from filelock import FileLock

        lock = FileLock(Path(str(engine.url.database)).with_suffix(".lock"))
        with explained(), lock, engine.begin() as connection:
            yield connection
        return
    from earmark.store.postgres import patient_engine

    with transaction(patient_engine(engine.url)) as connection:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        yield connection


def upsert(connection: sa.Connection, table: sa.Table) -> "postgresql.Insert | sqlite.Insert":
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def now(connection: sa.Connection) -> sa.ColumnElement[float]:
    """Unix time by the database's clock, since machines' own clocks disagree."""
    if connection.dialect.name == "sqlite":
        return (sa.func.julianday("now", type_=sa.Double) - 2440587.5) * 86400.0
    return sa.cast(sa.extract("epoch", sa.func.now()), sa.Double)


@contextmanager
def explained() -> Iterator[None]:
    """Turns a fault of the database into a `StoreError` or a `DiskFullError`."""
    try:
        yield
    except sa.exc.IntegrityError:
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        state, said = getattr(cause, "sqlstate", ""), str(cause).partition("\n")[0]
        if state == _POSTGRES_DISK_FULL or (
            getattr(cause, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
        ):
            raise DiskFullError(
                "The database's disk is full. Earlier work is safe. Free some space."
            ) from error
        if state in _POSTGRES_NO_RIGHTS:
            raise StoreError(
                f"The database user lacks a right ({said}). Make it the database's owner, or run "
                "GRANT CREATE ON DATABASE name TO user; GRANT ALL ON SCHEMA public TO user;"
            ) from error
        raise StoreError(
            f"The store's database cannot be used ({said}). "
            "Check that it runs, and check EARMARK_DATABASE_URL or EARMARK_DATA_DIR."
        ) from error


def _sqlite_engine(path: Path) -> sa.Engine:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".lock").touch()
    except OSError as error:
        raise StoreError(
            f"The store cannot be opened in {path.parent} ({error.strerror}). "
            "Set EARMARK_DATA_DIR to a folder that this user may write to."
        ) from error
    # Writers queue up at once, instead of failing when two readers both turn to writing.
    arguments = {"timeout": 30, "isolation_level": "IMMEDIATE"}
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), connect_args=arguments)

    @sa.event.listens_for(engine, "connect")
    def cascade_deletes(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def _stored_format(engine: sa.Engine) -> str | None:
    """Asked first, because loading Alembic takes longer than many a command."""
    with transaction(engine) as connection:
        if not sa.inspect(connection).has_table(_FORMAT_TABLE):
            return None
        return str(connection.scalar(sa.text(f"SELECT version_num FROM {_FORMAT_TABLE}")))


def _migrate(connection: sa.Connection) -> None:
    import alembic.command
    import alembic.config
    import alembic.util

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # Python's driver would not open a transaction for CREATE TABLE.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", "earmark.store:migrations")
    try:
        alembic.command.upgrade(config, FORMAT)
    except alembic.util.CommandError as error:
        raise StoreError(
            f"A newer Earmark wrote the store ({error}). It is untouched. Upgrade Earmark."
        ) from error
