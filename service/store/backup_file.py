"""The backup file format: a SQLite database followed by its SHA-256, which SQLite ignores.

Working copies are unlinked, so none outlives the process.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedRandom
from pathlib import Path
from tempfile import mkstemp
from typing import BinaryIO, NoReturn

from sqlalchemy import URL, Connection, NullPool, create_engine, event, inspect
from sqlalchemy.engine import ExceptionContext

from service.errors import SetupError
from service.store.fsync import sync_directory, sync_file
from service.store.schema import read_revision
from service.store.tables import installation

CHECKSUM_BYTES = 32
REVISION_WITHOUT_CHECKSUM = "0001"
"""The schema of release 0.1.0, whose backups have no checksum."""
MIN_PAGE_BYTES = 512
WAL_FLAGS_OFFSET = 18
"""Two bytes of SQLite's header, each 1 unless the database has a write-ahead log."""


@contextmanager
def write_backup_file(path: Path) -> Iterator[Connection]:
    """Yield an empty database, and write it to `path` on success. Raises `SetupError` if `path` exists."""
    if path.exists():
        raise SetupError(f"{path} exists already. Name a new file.")
    if not path.parent.is_dir():
        raise SetupError(f"{path.parent} is not a directory.")
    with _open_temporary_database(path.parent, error_prefix=f"Cannot write {path}") as (working_copy, connection):
        yield connection
        connection.commit()
        checksum = _compute_checksum(working_copy)
        working_copy.seek(0)
        with _write_atomically(path) as file:
            shutil.copyfileobj(working_copy, file)
            file.write(checksum)


@contextmanager
def read_backup_file(path: Path, temporary_directory: Path) -> Iterator[Connection]:
    """Yield a verified working copy of `path`, which may be read-only. Raises `SetupError` if it is damaged."""
    error_message = f"{path} is not a backup made by `evenlight backup`, or it is damaged or cut short"
    with (
        path.open("rb") as file,
        _open_temporary_database(temporary_directory, error_prefix=error_message) as (working_copy, connection),
    ):
        shutil.copyfileobj(file, working_copy)
        if has_checksum := working_copy.tell() % MIN_PAGE_BYTES != 0:
            end = working_copy.seek(max(0, working_copy.tell() - CHECKSUM_BYTES))
            checksum = working_copy.read()
            working_copy.truncate(end)
            if checksum != _compute_checksum(working_copy):
                raise SetupError(f"{error_message}.")
        working_copy.seek(WAL_FLAGS_OFFSET)  # Release 0.1.0 left them set, and SQLite would create a WAL file.
        working_copy.write(b"\1\1")
        working_copy.flush()
        if (
            connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok"
            or connection.exec_driver_sql("PRAGMA foreign_key_check").first()
            or not inspect(connection).has_table(installation.name)
            or not (has_checksum or read_revision(connection) == REVISION_WITHOUT_CHECKSUM)
        ):
            raise SetupError(f"{error_message}.")
        yield connection


def _compute_checksum(file: BufferedRandom) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def _open_temporary_database(directory: Path, *, error_prefix: str) -> Iterator[tuple[BufferedRandom, Connection]]:
    """Yield an empty unlinked file, opened both as a Python file and as a SQLite connection."""

    def raise_setup_error(context: ExceptionContext) -> NoReturn:
        raise SetupError(f"{error_prefix}: {context.original_exception}")

    descriptor, name = mkstemp(prefix="evenlight-backup-", dir=directory)
    engine = create_engine(URL.create("sqlite", database=name), poolclass=NullPool)
    event.listen(engine, "handle_error", raise_setup_error)
    try:
        with os.fdopen(descriptor, "r+b") as file, engine.connect() as connection:
            with suppress(PermissionError):  # Windows cannot unlink an open file.
                Path(name).unlink()
            connection.exec_driver_sql("PRAGMA journal_mode = OFF")
            yield file, connection
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that is linked at `path` on success: an O_TMPFILE where supported, else PATH.partial."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        file, source = os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb"), None
    except AttributeError, OSError:
        partial.touch(0o600)
        file, source = partial.open("wb"), partial
    try:
        with file:
            yield file
            file.flush()
            sync_file(file.fileno())
            if source is None:
                # Only with a descriptor does Python follow the link. An absolute path makes no other use of it.
                os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
        if source:
            source.rename(path)
        sync_directory(path.parent)
    finally:
        partial.unlink(missing_ok=True)
