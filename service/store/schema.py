"""Open the configured database and bring its schema up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from service.errors import SetupError
from service.settings import Settings
from service.store.database import Database
from service.store.location import build_missing_error, connect_database
from service.store.tables import SCHEMA_REVISION


def open_database(settings: Settings, *, create: bool = True) -> Database:
    """Open the database in `settings` and migrate it, under a lock that concurrent processes wait for.

    Raises `SetupError` if it is unreachable, has a newer schema, or does not exist and `create` is False.
    """
    database = connect_database(settings, create=create)
    try:
        with database.bulk_transaction(exclusive=False) as connection:
            revision = read_revision(connection)
        if not (revision or create):
            raise build_missing_error(database.name)
        if revision != SCHEMA_REVISION:
            with database.bulk_transaction(exclusive=True) as connection:
                upgrade_schema(connection)
    except BaseException:
        database.close()
        raise
    return database


def upgrade_schema(connection: Connection) -> None:
    """Run all pending migrations in `connection`'s open transaction. On SQLite, foreign keys must be off."""
    # Imported here so that a start with nothing to migrate does not wait for Alembic.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(get_migrations_directory()).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (revision := read_revision(connection)) and revision not in known:
        raise SetupError(
            f"The data has schema {revision}, which is newer than this release's {SCHEMA_REVISION}. Upgrade Evenlight."
        )
    command.upgrade(config, "head")


def get_migrations_directory() -> Path:
    """Return the Alembic directory: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return packaged if (packaged := package / "migrations").is_dir() else package.parent / "migrations"


def read_revision(connection: Connection) -> str | None:
    """Return the database's schema revision, or None if it was never migrated."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    return revision
