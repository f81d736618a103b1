"""Migrations, and the choice of database."""

import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from harness import only_postgres, only_sqlite, run_concurrently

from service.errors import SetupError
from service.settings import load_settings
from service.store.schema import get_migrations_directory, open_database
from service.store.tables import SCHEMA_REVISION, metadata


def migrate_database(**settings):
    with closing(open_database(load_settings(**settings))):
        pass


def test_the_migrations_build_the_tables_that_the_code_expects(database):
    run_concurrently([migrate_database] * 3)
    assert ScriptDirectory(get_migrations_directory()).get_current_head() == SCHEMA_REVISION
    assert database.execute_sql("SELECT * FROM alembic_version") == [(SCHEMA_REVISION,)]
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_schema_is_refused(database):
    migrate_database()
    database.execute_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match=r"9999, which is newer .* Upgrade"):
        migrate_database()


@pytest.mark.parametrize("url", ["mysql://me:secret@localhost/db", "secret", "sqlite://", "sqlite:///:memory:"])
def test_an_unusable_url_is_named_but_not_shown(url):
    with pytest.raises(SetupError, match="EVENLIGHT_DATABASE_URL") as caught:
        migrate_database(database_url=url)
    assert "secret" not in str(caught.value)


def test_a_non_database_file_is_reported_and_not_modified(tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes\n" * 100)
    with pytest.raises(SetupError, match=r"notes\.txt"):
        migrate_database(database_url=f"sqlite:///{path}")
    assert path.read_text() == "notes\n" * 100


@only_postgres
def test_a_refused_login_does_not_show_the_password(database):
    with database.alter_role("NOLOGIN", undo="LOGIN"), pytest.raises(SetupError, match="is unavailable") as caught:
        migrate_database()
    assert database.password not in str(caught.value)


@only_sqlite
def test_a_truncated_file_is_not_treated_as_a_new_installation(database):
    migrate_database()
    (database.data_dir / "evenlight.db").write_bytes(b"")
    for _ in range(2):
        with pytest.raises(SetupError, match="was emptied"):
            migrate_database()


@only_sqlite
def test_an_old_sqlite_is_refused(database, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"needs 3\.35"):
        migrate_database()
