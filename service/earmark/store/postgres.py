"""PostgreSQL connections that work behind PgBouncer, and that a frozen peer cannot hang."""

import re
import time
from typing import Any, TypeVar, cast

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

from earmark.errors import StoreError

Result = TypeVar("Result")

# A process that freezes within a transaction keeps its locks for no longer than this.
_IDLE_TRANSACTION_S = 10
ANSWER_S = 30
_CREATE_IN_UTF8 = "createdb --encoding=UTF8 --locale=C --template=template0 NEW"
_SEVERAL_HOSTS = re.compile(r"(?P<head>[^/]*//(?:[^/]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<tail>/.*|)")
_HOST = re.compile(r"\[?(?P<name>.*?)\]?(?::(?P<port>\d+))?")


class _BoundedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel keeps the connection alive, so only a deadline here notices it."""

    def wait(self, gen: PQGen[Result], *args: Any, **keywords: Any) -> Result:
        return super().wait(self._unless_silent(gen), *args, **keywords)

    def _unless_silent(self, exchange: PQGen[Result]) -> PQGen[Result]:
        heard = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > ANSWER_S:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer came for {ANSWER_S} s")
                wanted = exchange.send(ready)
        except StopIteration as end:
            return cast(Result, end.value)


def postgres_engine(url: str) -> sa.Engine:
    engine = sa.create_engine(_parsed(url), pool_pre_ping=True)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, args: list[Any], keywords: dict[str, Any]) -> object:
        return _BoundedConnection.connect(*args, **keywords)

    sa.event.listen(engine, "connect", _check_encoding)

    @sa.event.listens_for(engine, "begin")
    def bound_idling(connection: sa.Connection) -> None:
        # For each transaction, because PgBouncer keeps no setting for longer.
        driver: Any = connection.connection.driver_connection
        if not driver.autocommit:
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_S}s'"
            )

    return engine


def patient_engine(url: sa.URL) -> sa.Engine:
    return sa.create_engine(url, poolclass=sa.NullPool)


@sa.event.listens_for(sa.Engine, "do_connect")
def _connect_plainly(dialect: sa.Dialect, _: object, __: object, keywords: dict[str, Any]) -> None:
    """For every engine of the process, since DBOS makes its own for its migrations."""
    if dialect.driver == "psycopg":
        keywords["prepare_threshold"] = None  # PgBouncer gives each transaction another session
        keywords.setdefault("connect_timeout", 5)
        keywords["client_encoding"] = "utf8"  # or SQL_ASCII would give bytes for text


def _check_encoding(connection: psycopg.Connection[Any], _: object) -> None:
    """A store that is there still opens, but none begins in another encoding than UTF-8.

    LATIN1 and its kin cannot hold every name. In SQL_ASCII a pattern's `?` stands for one byte.
    """
    if (encoding := connection.info.parameter_status("server_encoding")) == "UTF8":
        return
    with connection.transaction():
        has_store = connection.execute("SELECT to_regclass('earmark_format')").fetchone() != (None,)
    if not has_store:
        connection.close()
        raise StoreError(
            f"The database's encoding is {encoding}, and files' names need UTF8. "
            f"Make such a database ({_CREATE_IN_UTF8}), and name it in EARMARK_DATABASE_URL."
        )


@sa.event.listens_for(sa.Engine, "handle_error")
def _explain_encoding(context: sa.engine.ExceptionContext) -> None:
    if isinstance(context.original_exception, psycopg.errors.UntranslatableCharacter):
        raise StoreError(
            "The database's encoding cannot hold a character of this name or text. Make a database "
            f"in UTF-8 ({_CREATE_IN_UTF8}), copy the store there with "
            "`pg_dump OLD | psql NEW`, and name it in EARMARK_DATABASE_URL."
        )


def _parsed(url: str) -> sa.URL:
    """SQLAlchemy takes libpq's list of hosts only in the query."""
    query = {}
    if several := _SEVERAL_HOSTS.fullmatch(url):
        hosts = [found for host in several["hosts"].split(",") if (found := _HOST.fullmatch(host))]
        query["host"] = ",".join(host["name"] for host in hosts)
        query["port"] = ",".join(host["port"] or "5432" for host in hosts)
        url = several["head"] + several["tail"]
    try:
        return sa.make_url(url).set(drivername="postgresql+psycopg").update_query_dict(query)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise StoreError(
            "EARMARK_DATABASE_URL is malformed. Write postgresql://user:password@host:5432/name."
        ) from error
