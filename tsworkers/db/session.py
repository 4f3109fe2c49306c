"""Connections to PostgreSQL."""

import re
import select
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from enum import Enum, EnumType
from functools import cache
from itertools import starmap
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, CursorResult, create_engine, event, make_url
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    InterfaceError,
    InvalidatePoolError,
    OperationalError,
)

from tsworkers.db.planner import NO_BITMAP_SCANS
from tsworkers.model.errors import BadRequest, Unavailable
from tsworkers.settings import Settings

Row = TypeVar("Row")


# Prefixed to a statement whose loss in a database crash would only repeat some work.
NO_FSYNC = "SET LOCAL synchronous_commit = off;"

_PARAMETER = re.compile(r"%\((\w+)\)s")

# Both ends drop a vanished peer, and with it its locks, in about a minute.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
# The SQLSTATE class of a value too long for an index, or nested too deeply.
_LIMIT_EXCEEDED = "54"


class DatabaseUnavailable(Unavailable):
    """The connection is gone, or the server cannot work. Nothing is known of a commit under way."""


def as_json(value: object) -> str:
    return to_json(value).decode()


def id_array(ids: Iterable[int]) -> str:
    """An array literal, which PostgreSQL parses far faster than psycopg2's `ARRAY[...]`."""
    return "{" + ",".join(map(str, ids)) + "}"


def parse_url(url: str, setting: str) -> URL:
    try:
        return make_url(url)
    except (ArgumentError, ValueError):
        raise BadRequest(f"{setting} must look like postgresql://USER@HOST/NAME.") from None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (DataError, OperationalError, InterfaceError) as error:
        cause = str(error.orig).strip().partition("\n")[0]
        code = getattr(error.orig, "pgcode", None) or ""
        if isinstance(error, DataError) or code.startswith(_LIMIT_EXCEEDED):
            raise BadRequest(f"The database cannot hold this value: {cause}") from error
        raise DatabaseUnavailable(f"The database is unavailable: {cause}") from error
    except ValueError as error:  # the driver's own refusal of a NUL or a lone surrogate
        raise BadRequest(f"The database cannot hold this text: {error}") from error


def columns_of(kind: type[NamedTuple]) -> str:
    return ", ".join(kind._fields)


@cache
def _reader(kind: Callable[..., Row]) -> Callable[..., Row]:
    """The driver gives an enum's value as text. This turns those fields into their members."""
    hints = get_type_hints(kind).values() if isinstance(kind, type) else ()
    enums = [
        (position, {member.value: member for member in enum})
        for position, hint in enumerate(hints)
        for enum in (hint, *get_args(hint))
        if isinstance(enum, EnumType) and issubclass(enum, Enum)
    ]

    def read(*columns: Any) -> Row:
        values = list(columns)
        for position, members in enums:
            values[position] = members.get(values[position])
        return kind(*values)

    return read if enums else kind


class Session:
    """One connection. It never reconnects: its locks would be gone."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._lost = False
        self._rehearsing = False

    def execute(self, sql: str, /, **parameters: object) -> CursorResult[*tuple[Any, ...]]:
        self._lost = self._lost or self.connection.invalidated
        if self._lost:
            raise DatabaseUnavailable("The connection to the database was lost.")
        with _translated():
            return self.connection.exec_driver_sql(sql, parameters)

    def rows(self, sql: str, /, **parameters: object) -> list[tuple[Any, ...]]:
        """For use within `db`, which hands on only typed values."""
        # SQLAlchemy's own rows cost ten times as much for each column that is read.
        with self.execute(sql, **parameters) as result, _translated():
            return list(result.cursor.fetchall())

    def rows_as(self, kind: Callable[..., Row], sql: str, /, **parameters: object) -> list[Row]:
        """Rows whose columns are, in order, the fields of `kind`."""
        return list(starmap(_reader(kind), self.rows(sql, **parameters)))

    def mappings(self, sql: str, /, **parameters: object) -> list[dict[str, Any]]:
        """Rows by column name, for a model to validate."""
        with self.execute(sql, **parameters) as result, _translated():
            names = list(result.keys())
            return [dict(zip(names, row, strict=True)) for row in result.cursor.fetchall()]

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return list(self.execute(sql, **parameters).scalars())

    def value(self, sql: str, /, **parameters: object) -> Any:
        return self.execute(sql, **parameters).scalar()

    def prepared(self, sql: str) -> str:
        """A statement that runs `sql`, for the few that are run so often that planning dominates."""
        known = self.connection.info.setdefault("prepared", {})
        if sql not in known:
            names = list(dict.fromkeys(_PARAMETER.findall(sql)))
            numbered = _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql)
            self.execute(f"PREPARE statement{len(known)} AS {numbered}")
            known[sql] = (
                f"EXECUTE statement{len(known)}({', '.join(f'%({name})s' for name in names)})"
            )
        return str(known[sql])

    def now(self) -> datetime:
        """The database's clock is the only one that stored times are compared with."""
        moment: datetime = self.value("SELECT clock_timestamp()")
        return moment

    @contextmanager
    def transaction(self, mode: str = "") -> Iterator[None]:
        if self._rehearsing:
            yield
            return
        self.execute(f"BEGIN {mode}")
        try:
            yield
        except BaseException:
            with suppress(DatabaseUnavailable, DBAPIError):
                self.execute("ROLLBACK")
            raise
        self.commit()

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Undo all that the block does, its transactions included. Nobody else ever sees it."""
        self.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
        self._rehearsing = True
        try:
            yield
        finally:
            self._rehearsing = False
            with suppress(DatabaseUnavailable):
                self.execute("ROLLBACK")

    def allow_idling(self) -> None:
        """For a session that holds no lock while it does slow work, such as reading large files."""
        self.execute("SET idle_session_timeout = 0")
        # Closed afterwards, so that no mutex is ever held on it.
        self.connection.detach()

    def commit(self) -> None:
        self.execute("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads of one instant."""
        with self.transaction("ISOLATION LEVEL REPEATABLE READ READ ONLY"):
            yield


def _discard_if_closed(connection: Any, *_: object) -> None:
    """An idle connection has nothing to read unless it was closed. A ping would cost a round trip."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    if poll.poll(0):
        # The others in the pool are no younger.
        raise InvalidatePoolError


class Database:
    def __init__(self, settings: Settings) -> None:
        url = parse_url(settings.database_url.get_secret_value(), "database_url")
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg2"),
            # Transactions are explicit, so that a lone read costs one round trip.
            isolation_level="AUTOCOMMIT",
            pool_use_lifo=True,
            max_overflow=40,
            hide_parameters=True,
            json_deserializer=from_json,
            use_native_hstore=False,
            connect_args={"connect_timeout": 5, "client_encoding": "utf8", **_KEEPALIVES},
        )
        # Frees a frozen worker's locks, but outlasts any plugin or backend call.
        idle_ms = int(settings.deadline_seconds * 1500)
        options = {
            "idle_session_timeout": idle_ms,
            "idle_in_transaction_session_timeout": idle_ms,
            "default_transaction_isolation": "'read committed'",
            # Compiling costs more than any of our batches takes to run.
            "jit": "off",
            # A batch's rows are neighbours, and were written moments ago.
            "random_page_cost": 1.1,
            **{f"tcp_{name}": value for name, value in _KEEPALIVES.items()},
        }

        @event.listens_for(self.engine, "connect")
        def configure(connection: Any, _: object) -> None:
            with connection.cursor() as cursor:
                cursor.execute(
                    NO_BITMAP_SCANS
                    + "".join(f"SET {name} = {value};" for name, value in options.items())
                )
            connection.commit()

        event.listen(self.engine, "checkout", _discard_if_closed)

    @contextmanager
    def session(self) -> Iterator[Session]:
        with _translated():
            connection = self.engine.connect()
        with connection:
            yield Session(connection)

    def disown(self) -> None:
        """After a fork: leave the pooled connections to the parent."""
        self.engine.dispose(close=False)

    def close(self) -> None:
        self.engine.dispose()
