"""Backup and restore. A backup is always a SQLite database, so migrations keep old backups readable."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from service.errors import SetupError
from service.store import backup_file, tables, users
from service.store.api_keys import ApiKey, list_keys
from service.store.cipher import KEY_IDS, get_required_key_ids
from service.store.database import Database, Session, list_insert_columns
from service.store.keyring import Keyring
from service.store.schema import upgrade_schema

BATCH_SIZE = 200

_DATES = select(tables.upkeep.c.backed_up_at, select(func.max(tables.audit.c.at)).scalar_subquery())


class BackupSummary(NamedTuple):
    user_count: int
    key_ids: list[str]
    """The encryption keys that its records require."""
    api_keys: list[ApiKey]
    """The keys that a restore makes valid, even if they were revoked after the backup."""
    created_at: float | None
    is_date_exact: bool
    """False if the backup predates schema 0003. `created_at` is then the time of its last audit entry, if any."""


def create_backup(database: Database, path: Path) -> BackupSummary:
    """Write a consistent snapshot of `database` to `path`. Raises `SetupError` if `path` exists or is unwritable."""
    if not get_required_key_ids(database):
        raise SetupError(f"The database at {database.name} has never been served. Check the settings that name it.")
    with backup_file.write_backup_file(path) as backup:
        upgrade_schema(backup)
        created_at = time.time()
        with database.bulk_transaction(exclusive=False) as snapshot:
            _copy_tables(snapshot, backup)
        backup.execute(update(tables.upkeep).values(backed_up_at=created_at))
        return _summarize_backup(backup)


@contextmanager
def open_backup(path: Path, keyring: Keyring, temporary_directory: Path) -> Iterator[Connection]:
    """Yield a migrated copy of the backup. Raises `SetupError` if it is damaged or `keyring` lacks one of its keys."""
    with backup_file.read_backup_file(path, temporary_directory) as backup:
        upgrade_schema(backup)
        for key_id in _summarize_backup(backup).key_ids:
            keyring.get_cipher(key_id)
        yield backup


def restore_backup(database: Database, backup: Connection) -> BackupSummary:
    """Atomically replace the contents of `database` with `backup`. Raises `SetupError` if `database` has users."""
    with database.bulk_transaction(exclusive=True) as target:
        target.execute(KEY_IDS.with_for_update())  # Blocks enrollments.
        if target.execute(select(tables.users.c.ref).limit(1)).first():
            raise SetupError(f"The database at {database.name} has users. Restore into an empty one.")
        _copy_tables(backup, target)
        version = time.time_ns()  # So that running workers see every user as changed.
        for table in (tables.users, tables.galleries):
            target.execute(update(table).values(stamp=version))
    return _summarize_backup(backup)


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in tables.metadata.sorted_tables:
        target.execute(delete(table))
        rows = select(*(table.c[name] for name in list_insert_columns(table))).order_by(*table.primary_key)
        for batch in source.execute(rows.execution_options(yield_per=BATCH_SIZE)).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])


def _summarize_backup(backup: Connection) -> BackupSummary:
    session = Session(backup.connection.cursor(), backup.dialect)
    [(created_at, last_activity_at)] = session.execute(_DATES)
    return BackupSummary(
        user_count=users.count_users(session),
        key_ids=get_required_key_ids(session),
        api_keys=list_keys(session),
        created_at=created_at or last_activity_at,
        is_date_exact=created_at is not None,
    )
