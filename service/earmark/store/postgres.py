"""PostgreSQL connections that work behind PgBouncer, and that a frozen peer cannot hang."""

import re
import select
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, TypeVar, cast

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

from earmark.errors import StoreError

Result = TypeVar("Result")

# A process that freezes within a transaction keeps its locks for no longer than this.
_IDLE_TRANSACTION_S = 10
_BOUND_IDLING = f"set_config('idle_in_transaction_session_timeout', '{_IDLE_TRANSACTION_S}s', {{}})"
ANSWER_S = 30
# A connection that has been quiet for longer is tried before it is used.
_TRUSTED_S = 1.0
_LISTEN_AGAIN_S = 3.0
_CREATE_IN_UTF8 = "createdb --encoding=UTF8 --locale=C --template=template0 NEW"
_SEVERAL_HOSTS = re.compile(r"(?P<head>[^/]*//(?:[^/]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<tail>/.*|)")
_HOST = re.compile(r"\[?(?P<name>.*?)\]?(?::(?P<port>\d+))?")


class _BoundedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel keeps the connection alive, so only a deadline here notices it."""

    heard = 0.0  # when the server last answered
    own_session = False  # so what is set lasts, which it does not behind PgBouncer

    @property
    def may_be_dead(self) -> bool:
        """A server that ends a session says so, and then there is something to read."""
        return time.monotonic() - self.heard > _TRUSTED_S or self.closed or _readable(self.fileno())

    def wait(self, gen: PQGen[Result], *args: Any, **keywords: Any) -> Result:
        return super().wait(self._unless_silent(gen), *args, **keywords)

    def _unless_silent(self, exchange: PQGen[Result]) -> PQGen[Result]:
        heard, answered = time.monotonic(), False
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard, answered = time.monotonic(), True
                elif time.monotonic() - heard > ANSWER_S:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer came for {ANSWER_S} s")
                wanted = exchange.send(ready)
        except StopIteration as end:
            self.heard = heard if answered else self.heard
            return cast(Result, end.value)


def _readable(descriptor: int) -> bool:
    if not hasattr(select, "poll"):  # Windows
        return bool(select.select([descriptor], [], [], 0)[0])
    watched = select.poll()  # `select` refuses descriptors from 1,024 on
    watched.register(descriptor, select.POLLIN)
    return bool(watched.poll(0))


def postgres_engine(url: str) -> sa.Engine:
    # The connection that was used last needs no ping, and its server process is warm.
    engine = sa.create_engine(_parsed(url), pool_use_lifo=True)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, args: list[Any], keywords: dict[str, Any]) -> object:
        return _BoundedConnection.connect(*args, **keywords)

    sa.event.listen(engine, "connect", _check_encoding)

    @sa.event.listens_for(engine, "connect")
    def bound_session(connection: _BoundedConnection, _: object) -> None:
        # A pooler makes up the process id that it gives its client.
        query = f"SELECT {_BOUND_IDLING.format('false')} WHERE pg_backend_pid() = %s"
        with connection.transaction():
            found = connection.execute(query, [connection.info.backend_pid]).fetchone()
        connection.own_session = found is not None

    @sa.event.listens_for(engine, "begin")
    def bound_transaction(connection: sa.Connection) -> None:
        driver: Any = connection.connection.driver_connection
        if not (driver.own_session or driver.autocommit):
            connection.exec_driver_sql(f"SELECT {_BOUND_IDLING.format('true')}")

    @sa.event.listens_for(engine, "checkout")
    def ping(connection: Any, *_: object) -> None:
        try:
            if connection.may_be_dead:
                engine.dialect.do_ping(connection)
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error  # the pool then connects anew

    return engine


def listen(
    engine: sa.Engine,
    channel: str,
    on_notice: Callable[[], None],
    *,
    every_s: float,
    until: threading.Event,
) -> None:
    """Calls `on_notice` after a NOTIFY, at most once in `every_s`. Notices can be lost.

    Behind PgBouncer nobody can listen, and this returns at once.
    """
    while not until.is_set():
        with suppress(sa.exc.SQLAlchemyError, psycopg.Error, StoreError):
            pooled = engine.raw_connection()
            connection: Any = pooled.driver_connection
            pooled.detach()
            with closing(connection):
                if not connection.own_session:
                    return
                connection.autocommit = True
                connection.execute(f"LISTEN {channel}")
                while not until.is_set():
                    if list(connection.notifies(timeout=every_s, stop_after=1)):
                        on_notice()
                        until.wait(every_s)
        until.wait(_LISTEN_AGAIN_S)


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
