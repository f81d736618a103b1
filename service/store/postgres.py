"""PostgreSQL, for replicas that share one database. No session-level state is set, so a pooler can be used."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import psycopg
from sqlalchemy import URL, Connection, event, func, select

from service.store.database import MIN_FREE_BYTES, Database, DriverErrorKind

BULK_LOCK_ID = int.from_bytes(b"evenligh")
IDLE_TRANSACTION_TIMEOUT_SECONDS = 5
"""The server ends a transaction that is idle for this long, such as that of a suspended command."""
_CONNECTION_DEFAULTS = {
    "application_name": "evenlight",
    "client_encoding": "utf8",
    # An unresponsive host must fail a request, not hang it.
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
_ERROR_KINDS: dict[type[Exception], DriverErrorKind] = {
    psycopg.errors.DiskFull: DriverErrorKind.DISK_FULL,
    psycopg.errors.ForeignKeyViolation: DriverErrorKind.KEY_CONFLICT,
    psycopg.errors.LockNotAvailable: DriverErrorKind.LOCK_TIMEOUT,
    psycopg.errors.UniqueViolation: DriverErrorKind.KEY_CONFLICT,
}
# Overrides a server default of `off`, and keeps any setting that also waits for a standby.
_REQUIRE_SYNCHRONOUS_COMMIT = (
    "SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'"
)
# The rows, of more than 8 bytes each, spill to a temporary file. Unlike a table, that needs no privilege.
_SPACE_PROBE = f"SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, {MIN_FREE_BYTES // 8})"


class Postgres(Database):
    in_process = False
    lock_timeout_seconds = 1
    _cursor_options: ClassVar = {"binary": True}  # As text, a server may round times, and doubles a record's size.

    def __init__(self, url: URL) -> None:
        name = url.set(query={}).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={**_CONNECTION_DEFAULTS, **url.query})
        super().__init__(url, name, use_native_hstore=False, connect_args={"prepare_threshold": None})
        event.listen(self._engine, "connect", _prepare_statements_unless_pooled)

    @contextmanager
    def _run_transaction(
        self, connection: psycopg.Connection[Any], durable: bool, lock_timeout_seconds: float
    ) -> Iterator[None]:
        connection.execute(
            f"BEGIN; SET LOCAL lock_timeout = '{lock_timeout_seconds}s';"
            f"SET LOCAL idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_TIMEOUT_SECONDS}s';"
            + (_REQUIRE_SYNCHRONOUS_COMMIT if durable else "SET LOCAL synchronous_commit = off")
        )
        try:
            yield
        except BaseException:
            if not connection.broken:
                connection.rollback()
            raise
        connection.commit()

    @contextmanager
    def _run_bulk_transaction(self, connection: Connection, exclusive: bool) -> Iterator[None]:
        connection.exec_driver_sql("BEGIN" if exclusive else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        if exclusive:
            connection.exec_driver_sql(_REQUIRE_SYNCHRONOUS_COMMIT)
            connection.execute(select(func.pg_advisory_xact_lock(BULK_LOCK_ID)))
        yield
        connection.exec_driver_sql("COMMIT")

    def _probe_free_space(self) -> None:
        # A `temp_file_limit` below the probe's size must not keep the service down.
        with self._open_session() as session, suppress(psycopg.errors.ConfigurationLimitExceeded):
            session.connection.execute(_SPACE_PROBE)

    def _classify_error(self, error: Exception) -> DriverErrorKind | None:
        return _ERROR_KINDS.get(type(error))


def _prepare_statements_unless_pooled(connection: psycopg.Connection[Any], _: object) -> None:
    """Enable prepared statements on a direct connection. A pooler is detected by its synthetic backend pid."""
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold = 5
