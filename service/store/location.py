"""Resolve the settings to a database, and guard against opening the wrong one."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from service.errors import SetupError
from service.settings import PREFIX, Settings
from service.store.database import Database
from service.store.sqlite import Sqlite, is_truncated

SQLITE_FILE = "evenlight.db"
LOCATION_FILE = "database-moved.txt"
"""Names the database in use, when that is not the data directory's SQLite file."""
_INVALID_URL_MESSAGE = f"{PREFIX}DATABASE_URL: must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE"


def connect_database(settings: Settings, *, create: bool) -> Database:
    """Return the configured database. Raises `SetupError` if its file is missing and `create` is False."""
    location = _resolve_location(settings)
    if create:
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    elif not database_exists(settings):
        raise build_missing_error(str(location))
    if isinstance(location, Path):
        return Sqlite(location)
    from service.store.postgres import Postgres  # Its driver would cost SQLite's workers 15 MB each.

    return Postgres(location)


def database_exists(settings: Settings) -> bool:
    """Return False if `settings` name a SQLite file that does not exist, else True."""
    return not isinstance(location := _resolve_location(settings), Path) or location.exists()


def remove_if_truncated(settings: Settings) -> None:
    if isinstance(location := _resolve_location(settings), Path) and is_truncated(location):
        location.unlink()


def record_location(settings: Settings, database: Database) -> None:
    """Record `database` in the data directory, so that a command run without the URL cannot open another."""
    marker_path = settings.data_dir / LOCATION_FILE
    with suppress(OSError):  # A read-only directory has no writable default database to protect.
        if database.name == str((settings.data_dir / SQLITE_FILE).resolve()):
            marker_path.unlink(missing_ok=True)
        else:
            marker_path.touch(0o600)
            marker_path.write_text(f"{database.name}\n", "utf-8")


def build_missing_error(name: str) -> SetupError:
    return SetupError(
        f"There is no Evenlight database at {name}. Give this command the service's {PREFIX}DATA_DIR and "
        f"{PREFIX}DATABASE_URL, or run `evenlight serve` to make one."
    )


def _resolve_location(settings: Settings) -> Path | URL:
    if settings.database_url is None:
        if (marker_path := settings.data_dir / LOCATION_FILE).exists():
            raise SetupError(
                f"This installation's database is {marker_path.read_text('utf-8').strip()}, but {PREFIX}DATABASE_URL "
                f"is not set. Set it as the service has it. To go back to {SQLITE_FILE}, delete {marker_path}."
            )
        return (settings.data_dir / SQLITE_FILE).resolve()
    try:
        url = make_url(settings.database_url.get_secret_value())
    except ArgumentError, ValueError:
        raise SetupError(_INVALID_URL_MESSAGE) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return Path(url.database).expanduser().resolve()
    raise SetupError(_INVALID_URL_MESSAGE)
