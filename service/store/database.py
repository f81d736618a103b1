"""Connections and transactions. Queries are SQLAlchemy statements, kept as module constants."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import batched
from math import inf
from typing import Any, ClassVar, Protocol

from sqlalchemy import (
    URL,
    BigInteger,
    Case,
    Column,
    Connection,
    Dialect,
    QueuePool,
    Select,
    Table,
    bindparam,
    case,
    create_engine,
    insert,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.dml import Insert, UpdateBase

from service.errors import ConflictError, DatabaseUnavailableError

Statement = Select[*tuple[Any, ...]] | UpdateBase
Rows = list[tuple[Any, ...]]

MAX_CONFLICTS = 250
"""Each conflict means that another writer succeeded, so only heavy contention on one user reaches this limit."""
MAX_CONSTRAINT_CONFLICTS = 5
"""A retry reads the row that it collided with, so a violation that keeps recurring is not a race."""
MIN_FREE_BYTES = 2**20
"""Far more than one attempt writes, whatever its outcome."""
MAX_IDLE_CONNECTIONS = 8
MAX_REFS_PER_QUERY = 128
FAIL_FAST_SECONDS = 10
FAIL_FAST_LOCK_TIMEOUT_SECONDS = 0.02
"""The lock timeout for `FAIL_FAST_SECONDS` after one expires, so that blocked requests do not delay the others."""

COMMIT_DEADLINE = ContextVar("COMMIT_DEADLINE", default=inf)
"""The `time.monotonic()` after which this thread's transactions roll back, because the request timed out."""


class ConstraintConflictError(ConflictError):
    """A unique or foreign key constraint failed, as it does when another writer inserts or deletes a row first."""


class IntegrityViolationError(RuntimeError):
    """A constraint failed for a reason other than a race: a bug, or inconsistent data."""


class DriverErrorKind(Enum):
    KEY_CONFLICT = auto()
    LOCK_TIMEOUT = auto()
    DISK_FULL = auto()


class Reader(Protocol):
    """A `Database`, in autocommit mode, or a `Session` inside a transaction."""

    def execute(self, statement: Statement, /, **values: Any) -> Rows: ...


class Session:
    """Executes statements on the driver's cursor, which avoids the overhead of `Connection.execute`.

    Values are not converted and lists are not expanded.
    """

    on_commit: Callable[[], None] | None = None
    """Called once the transaction has committed."""

    def __init__(self, cursor: Any, dialect: Dialect) -> None:
        self.durable = False
        self.connection = cursor.connection
        self._cursor = cursor
        self._dialect = dialect

    def execute(self, statement: Statement, /, **values: Any) -> Rows:
        sql, constants, returns_rows = _compile_statement(statement, self._dialect)
        self._cursor.execute(sql, constants | values)
        rows: Rows = self._cursor.fetchall() if returns_rows else []
        return rows


@lru_cache(maxsize=512)
def _compile_statement(statement: Statement, dialect: Dialect) -> tuple[str, dict[str, Any], bool]:
    compiled = statement.compile(dialect=dialect)
    constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
    return compiled.string, constants, bool(statement.exported_columns)


class Database(ABC):
    """The base class for SQLite and PostgreSQL. Thread-safe. Driver failures raise `DatabaseUnavailableError`."""

    in_process: ClassVar[bool]
    """Whether a read by primary key never blocks."""
    lock_timeout_seconds: float
    _cursor_options: ClassVar[dict[str, Any]] = {}

    def __init__(self, url: URL, name: str, **engine_options: Any) -> None:
        self.name = name
        self._engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=MAX_IDLE_CONNECTIONS,
            max_overflow=-1,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            **engine_options,
        )
        assert isinstance(self._engine.pool, QueuePool)
        self._pool = self._engine.pool
        self._driver = self._engine.dialect.loaded_dbapi
        self._fail_fast_until = 0.0
        self._ran_out_of_space = False

    @property
    def in_use(self) -> bool:
        """Whether a read or a transaction is in progress."""
        return self._pool.checkedout() > 0

    def execute(self, statement: Statement, /, **values: Any) -> Rows:
        """Run one read, outside any transaction."""
        # Retry once if a pooled connection is stale. Every request starts with a read, so writes need no retry.
        if self._pool.checkedin():
            with suppress(DatabaseUnavailableError), self._open_session() as session:
                return session.execute(statement, **values)
        with self._open_session() as session:
            return session.execute(statement, **values)

    @contextmanager
    def transaction(self, *, durable: bool = True, require_free_space: bool = False) -> Iterator[Session]:
        """Yield a session and commit on success. Any commit survives a process crash; a `durable` one is fsynced.

        With `require_free_space`, it fails on a nearly full disk however little it writes. A match writes less than a
        mismatch, and must not commit while mismatches go uncounted.
        """
        if require_free_space:
            self.check_free_space()
        lock_timeout_seconds = (
            FAIL_FAST_LOCK_TIMEOUT_SECONDS if time.monotonic() < self._fail_fast_until else self.lock_timeout_seconds
        )
        with self._open_session() as session, self._run_transaction(session.connection, durable, lock_timeout_seconds):
            session.durable = durable
            yield session
            if time.monotonic() > COMMIT_DEADLINE.get():
                raise self._build_unavailable_error("the commit deadline passed")
        if session.on_commit:
            session.on_commit()

    def erasure_transaction(self) -> AbstractContextManager[Session]:
        """Return a durable transaction whose deleted data is overwritten afterwards, even after a crash."""
        return self.transaction()

    @contextmanager
    def bulk_transaction(self, *, exclusive: bool) -> Iterator[Connection]:
        """Yield a SQLAlchemy connection for whole-table work: the only writer if `exclusive`, else a snapshot."""
        try:
            with self._engine.connect() as connection:
                connection.detach()  # Never returned to the pool, so its settings do not leak.
                with self._run_bulk_transaction(connection, exclusive):
                    yield connection
        except DBAPIError as error:
            raise self._build_unavailable_error(error.orig) from None

    def close(self) -> None:
        self._pool.dispose()

    def overwrite_deleted_data(self) -> None:
        """Overwrite what earlier transactions deleted or replaced."""
        with self.erasure_transaction():
            pass

    def run_maintenance(self, *, final: bool = False) -> None:  # noqa: B027 - a database server does this itself.
        """Flush recent commits to disk, and finish pending erasures if they are due or `final` is True."""

    def check_free_space(self) -> None:
        """Raise `DatabaseUnavailableError` if a write failed for lack of space and `MIN_FREE_BYTES` still would."""
        if self._ran_out_of_space:
            self._probe_free_space()
            self._ran_out_of_space = False

    @abstractmethod
    def _probe_free_space(self) -> None:
        """Write `MIN_FREE_BYTES` to a temporary file on the database's disk, or raise `DatabaseUnavailableError`."""

    @abstractmethod
    def _run_transaction(
        self, connection: Any, durable: bool, lock_timeout_seconds: float
    ) -> AbstractContextManager[None]:
        """Begin a transaction, then commit it or roll it back."""

    @abstractmethod
    def _run_bulk_transaction(self, connection: Connection, exclusive: bool) -> AbstractContextManager[None]:
        """Begin a bulk transaction, and commit it on success."""

    @abstractmethod
    def _classify_error(self, error: Exception) -> DriverErrorKind | None: ...

    @contextmanager
    def _open_session(self) -> Iterator[Session]:
        connection = None
        try:
            connection = self._pool.connect()
            yield Session(connection.cursor(**self._cursor_options), self._engine.dialect)
        except self._driver.IntegrityError as error:
            is_conflict = self._classify_error(error) is DriverErrorKind.KEY_CONFLICT
            raise (ConstraintConflictError if is_conflict else IntegrityViolationError)(_redact_error(error)) from None
        except self._driver.ProgrammingError, self._driver.DataError:
            raise
        except self._driver.Error as error:
            if (kind := self._classify_error(error)) is DriverErrorKind.LOCK_TIMEOUT:
                raise self._record_lock_timeout() from None
            if kind is DriverErrorKind.DISK_FULL:
                self._ran_out_of_space = True
            if connection:
                connection.invalidate()
            self.close()  # The idle connections are most likely broken too.
            raise self._build_unavailable_error(error) from None
        finally:
            if connection:
                connection.close()

    def _record_lock_timeout(self) -> DatabaseUnavailableError:
        if (now := time.monotonic()) > self._fail_fast_until:
            self._fail_fast_until = now + FAIL_FAST_SECONDS
        return self._build_unavailable_error("another process is holding a lock")

    def _build_unavailable_error(self, cause: object) -> DatabaseUnavailableError:
        return DatabaseUnavailableError(f"The database at {self.name} is unavailable: {_redact_error(cause)}")


def _redact_error(cause: object) -> str:
    return str(cause).partition("\n")[0]  # Later lines may quote a row.


def build_insert(table: Table) -> Insert:
    """Return an INSERT into `table` with a named parameter for each column but the autoincrement one."""
    return insert(table).values({name: bindparam(name) for name in list_insert_columns(table)}).inline()


def execute_for_refs(
    reader: Reader, statement: Select[*tuple[Any, ...]], column: Column[int], refs: Sequence[int], /, **values: Any
) -> Rows:
    """Return the rows of `statement` whose `column` is among `refs`."""
    rows = []
    for batch in batched(refs, MAX_REFS_PER_QUERY, strict=False):
        size = 1 << (len(batch) - 1).bit_length()  # Padded to a power of two, so that few statements are compiled.
        parameters = {f"ref{index}": batch[index % len(batch)] for index in range(size)}
        rows += reader.execute(_build_select_by_refs(statement, column, size), **parameters, **values)
    return rows


@cache
def _build_select_by_refs(statement: Select[*tuple[Any, ...]], column: Column[int], size: int) -> Statement:
    return statement.where(column.in_([bindparam(f"ref{index}", type_=BigInteger) for index in range(size)]))


def build_clock_increment(counter: Column[int]) -> Case[int]:
    """Return the SQL for `max(counter, :clock) + 1`: a value that does not repeat even if the counter's row is lost."""
    clock = bindparam("clock", type_=BigInteger)
    return case((counter > clock, counter + 1), else_=clock + 1)


def list_insert_columns(table: Table) -> list[str]:
    return [column.name for column in table.columns if column is not table.autoincrement_column]


def retry_on_conflict[Result](operation: Callable[[], Result]) -> Result:
    """Return the result of `operation`, an optimistic read-modify-write, retrying it on `ConflictError`.

    Raises `IntegrityViolationError` if a constraint keeps failing, and `ConflictError` after `MAX_CONFLICTS` tries.
    """
    constraint_conflict_count = 0
    for _ in range(MAX_CONFLICTS):
        try:
            return operation()
        except ConflictError as error:
            constraint_conflict_count += isinstance(error, ConstraintConflictError)
            if constraint_conflict_count == MAX_CONSTRAINT_CONFLICTS:
                raise IntegrityViolationError(str(error)) from None
    raise ConflictError
