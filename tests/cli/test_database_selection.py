"""Commands name the database that they act on, and refuse the wrong one."""

import pytest
from harness import get_error, only_sqlite

COMMANDS = ["keys rotate", "keys list", "keys revoke door", "backup backup.db", "purge --days 1", "reindex"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_mistyped_directory_is_not_created(run_cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENLIGHT_DATA_DIR", "mistyped")
    assert f"no Evenlight database at {tmp_path / 'mistyped'}" in run_cli(*command.split(), status=2)
    assert not list(tmp_path.iterdir())


def test_a_database_is_named_and_gets_tables_only_from_a_command_that_adds_to_it(database, run_cli, create_key):
    assert "no Evenlight database" in run_cli("keys", "rotate", status=2)
    create_key("verify")
    *_, database_line = run_cli("keys", "list").splitlines()
    assert database_line.startswith("Database: ")
    assert database_line.endswith(database.url.rpartition("/")[2])


@only_sqlite
def test_the_file_that_postgres_replaced_is_rejected(
    api, database, create_database, start_app, run_cli, create_key, tmp_path, monkeypatch
):
    verify_key = create_key("verify")
    run_cli("backup", tmp_path / "backup.db")
    postgres = create_database("postgres")
    monkeypatch.setenv("EVENLIGHT_DATA_DIR", str(database.data_dir))
    run_cli("restore", tmp_path / "backup.db")

    monkeypatch.delenv("EVENLIGHT_DATABASE_URL")
    message = run_cli("keys", "revoke", "verify", status=2)
    assert "database is postgresql://" in message
    assert postgres.password not in message

    monkeypatch.setenv("EVENLIGHT_DATABASE_URL", postgres.url)
    run_cli("keys", "revoke", "verify")
    assert get_error(start_app().with_key(verify_key).get("/key"))[0] == 401

    start_app(database_url=database.url)  # Going back.
    monkeypatch.delenv("EVENLIGHT_DATABASE_URL")
    assert "verify" in run_cli("keys", "list")
