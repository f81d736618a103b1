"""SQLite, configured for several worker processes and for secure deletion.

Every write and checkpoint holds a file lock. Before SQLite 3.51.3, a checkpoint concurrent with another connection's
write can corrupt the file.
"""

import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from sqlalchemy import URL, Connection, event

from service.errors import DatabaseUnavailableError, SetupError
from service.store.database import MIN_FREE_BYTES, Database, DriverErrorKind, Session
from service.store.fsync import sync_file

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

MIN_SQLITE_VERSION = (3, 35)
"""The first with RETURNING."""
BULK_LOCK_TIMEOUT_SECONDS = 600
"""A process that starts may have to wait for another's migration."""
CHECKPOINT_ATTEMPTS = 5
CHECKPOINT_RETRY_SECONDS = 0.02
REWRITE_COOLDOWN_FACTOR = 100
"""A table rewrite blocks writers, so the next waits this many times as long as it took."""
_ERROR_KINDS = {
    sqlite3.SQLITE_BUSY: DriverErrorKind.LOCK_TIMEOUT,
    sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY: DriverErrorKind.KEY_CONFLICT,
    sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY: DriverErrorKind.KEY_CONFLICT,
    sqlite3.SQLITE_CONSTRAINT_UNIQUE: DriverErrorKind.KEY_CONFLICT,
    sqlite3.SQLITE_FULL: DriverErrorKind.DISK_FULL,
    sqlite3.SQLITE_IOERR_WRITE: DriverErrorKind.DISK_FULL,  # How EDQUOT and EFBIG are reported.
}
_PRAGMAS = """
    PRAGMA cache_size = -256;  -- In kB. Every write by another connection empties it anyway.
    PRAGMA foreign_keys = ON;
    PRAGMA fullfsync = ON;  -- On macOS, fsync alone leaves commits and checkpoints in the drive's cache.
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = NORMAL;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 4000;
"""
# secure_delete misses the stale copies that B-tree balancing leaves in the free space of a live page.
_REWRITE_TABLE = "CREATE TEMP TABLE kept AS SELECT * FROM {0}; DELETE FROM {0}; INSERT INTO {0} SELECT * FROM kept;"
_REWRITE_TABLES_WITH_IDS = f"""
    PRAGMA foreign_keys = OFF;
    BEGIN IMMEDIATE;
    {" ".join(f"{_REWRITE_TABLE.format(name)} DROP TABLE kept;" for name in ("users", "user_metadata", "receipts"))}
    COMMIT;
"""


def is_truncated(path: Path) -> bool:
    """Return True if `path` is an empty file, which SQLite would treat as a new database, deleting its WAL."""
    return path.exists() and not path.stat().st_size


class Sqlite(Database):
    in_process = True
    lock_timeout_seconds = 3

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Evenlight needs "
                f"{'.'.join(map(str, MIN_SQLITE_VERSION))} or later. Use a newer Python, or PostgreSQL."
            )
        super().__init__(URL.create("sqlite", database=str(path)), str(path), paramstyle="named")
        event.listen(self._engine, "connect", lambda connection, _: connection.executescript(_PRAGMAS))
        self._path = path
        self._wal_path = Path(f"{path}-wal")
        self._lock_path = f"{path}-lock"
        self._next_rewrite_at = 0.0
        if not path.exists() or is_truncated(path):
            self._create_file()
        with self._open_session() as session:
            session.connection.execute("PRAGMA journal_mode = WAL")  # A backup copied here is not in WAL mode.

    @contextmanager
    def erasure_transaction(self) -> Iterator[Session]:
        with self.transaction() as session:
            yield session
            session.connection.execute(f"PRAGMA user_version = {_count_pending_erasures(session.connection) + 1}")
        # The delete is committed, so this must not raise. `run_maintenance` retries it.
        with suppress(DatabaseUnavailableError), self._open_session() as session:
            self._truncate_wal(session.connection)

    def run_maintenance(self, *, final: bool = False) -> None:
        with self._open_session() as session:
            if _count_pending_erasures(session.connection) and (final or time.monotonic() >= self._next_rewrite_at):
                self._finish_erasures(session.connection)
        # Without the write lock. It also shortens the automatic checkpoints.
        with suppress(FileNotFoundError), self._wal_path.open("r+b") as wal:
            sync_file(wal.fileno())

    def check_free_space(self) -> None:
        if shutil.disk_usage(self._path.parent).free < MIN_FREE_BYTES:
            raise self._build_unavailable_error("the disk is full")
        super().check_free_space()

    def _probe_free_space(self) -> None:
        # Quotas do not show in `disk_usage`. Writing at the WAL's length also tests the limit on file size.
        try:
            with TemporaryFile(dir=self._path.parent) as file:
                file.seek(self._wal_path.stat().st_size if self._wal_path.exists() else 0)
                file.write(os.urandom(MIN_FREE_BYTES))  # Incompressible.
        except OSError as error:
            raise self._build_unavailable_error(error) from None

    def _create_file(self) -> None:
        with self._acquire_write_lock(BULK_LOCK_TIMEOUT_SECONDS):
            if is_truncated(self._path):
                raise SetupError(f"The database at {self.name} was emptied. Restore a backup, or delete the file.")
            self._path.touch(0o600)  # SQLite gives the WAL the same mode.
            with self._open_session() as session:
                session.connection.execute("PRAGMA journal_mode = WAL")

    def _finish_erasures(self, connection: sqlite3.Connection) -> None:
        with self._acquire_write_lock(self.lock_timeout_seconds):
            started = time.monotonic()
            if not (pending_count := _count_pending_erasures(connection)):  # Another worker finished them.
                return
            try:
                connection.executescript(_REWRITE_TABLES_WITH_IDS)
            finally:
                connection.rollback()
                connection.execute("PRAGMA foreign_keys = ON")
        self._next_rewrite_at = started + REWRITE_COOLDOWN_FACTOR * (time.monotonic() - started)
        if self._truncate_wal(connection):
            with self._acquire_write_lock(self.lock_timeout_seconds):
                if _count_pending_erasures(connection) == pending_count:
                    connection.execute("PRAGMA user_version = 0")

    def _truncate_wal(self, connection: sqlite3.Connection) -> bool:
        """Truncate the WAL, which holds old page images. Return False if a long read, such as a backup, prevents it."""
        for _ in range(CHECKPOINT_ATTEMPTS):
            with self._acquire_write_lock(self.lock_timeout_seconds):
                _set_busy_timeout(connection, CHECKPOINT_RETRY_SECONDS)
                (busy, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                return True
            time.sleep(CHECKPOINT_RETRY_SECONDS)
        return False

    @contextmanager
    def _run_transaction(
        self, connection: sqlite3.Connection, durable: bool, lock_timeout_seconds: float
    ) -> Iterator[None]:
        if durable:
            connection.execute("PRAGMA synchronous = FULL")
        try:
            with self._acquire_write_lock(lock_timeout_seconds), connection:
                _set_busy_timeout(connection, lock_timeout_seconds)
                connection.execute("BEGIN IMMEDIATE")
                yield
        finally:
            if durable:
                connection.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def _run_bulk_transaction(self, connection: Connection, exclusive: bool) -> Iterator[None]:
        if not exclusive:
            connection.exec_driver_sql("BEGIN")
            yield
            return
        with self._acquire_write_lock(BULK_LOCK_TIMEOUT_SECONDS):
            # A migration alters a table by dropping it, which would cascade. So the keys are checked afterwards.
            for statement in ("PRAGMA foreign_keys = OFF", "PRAGMA synchronous = FULL", "BEGIN IMMEDIATE"):
                connection.exec_driver_sql(statement)
            yield
            if row := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise self._build_unavailable_error(f"foreign_key_check failed: table={row.table}, rowid={row.rowid}")
            connection.exec_driver_sql("COMMIT")

    def _classify_error(self, error: Exception) -> DriverErrorKind | None:
        return _ERROR_KINDS.get(getattr(error, "sqlite_errorcode", 0))

    @contextmanager
    def _acquire_write_lock(self, timeout_seconds: float) -> Iterator[None]:
        try:
            lock = os.open(self._lock_path, os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise self._build_unavailable_error(error) from None
        try:
            started = time.monotonic()
            while not _try_lock(lock):
                if (waited := time.monotonic() - started) > timeout_seconds:
                    raise self._record_lock_timeout()
                # The lock is usually held for far less than the 1 ms that SQLite's busy handler first sleeps.
                time.sleep(min(waited / 4, 0.002))
            yield
        finally:
            os.close(lock)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _set_busy_timeout(connection: sqlite3.Connection, timeout_seconds: float) -> None:
    """Limit the wait for readers and other programs, which do not take the write lock."""
    connection.execute(f"PRAGMA busy_timeout = {round(timeout_seconds * 1000)}")


def _count_pending_erasures(connection: sqlite3.Connection) -> int:
    """Read the count from the file header, where any surviving process can find it."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
