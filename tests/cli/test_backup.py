"""`evenlight backup` and `restore`."""

import os
import random
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import product

import pytest
from harness import DAY_SECONDS, only_linux, only_sqlite, wait_until


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.db"


@pytest.mark.parametrize(("database", "target"), list(product(["sqlite", "postgres"], repeat=2)), indirect=["database"])
def test_a_backup_restores_everything_onto_an_empty_host(
    database, target, create_database, start_app, run_cli, create_key, backup, alice, bob
):
    api, verify_key = start_app(lockout_after=1), create_key("verify")
    api.enroll("Sánchez", alice[:2], target_far=0.002)
    api.enroll_all(bob=bob[:1])
    api.verify("bob", alice[0])
    acme = create_key("admin", "--tenant", "acme")
    api.with_key(acme).enroll_all(bob=alice[:1])
    users, audit_outcomes = api.get("/users").json(), api.get_outcomes("bob")
    key_id = re.search(r"needs encryption key (\w+)", run_cli("backup", backup))[1]
    run_cli("keys", "rotate")

    target_database = create_database(target)
    assert key_id in run_cli("restore", backup, status=2)
    shutil.copy(database.data_dir / "encryption.key", target_database.data_dir)
    assert "Users: 3" in run_cli("restore", backup)
    api = start_app()
    assert (api.get("/users").json(), api.get_outcomes("bob")) == (users, audit_outcomes)
    assert api.with_key(verify_key).is_match("Sánchez", alice[3])
    assert api.with_key(acme).is_match("bob", alice[1])
    assert api.enroll("Sánchez", alice[2:3], mode="add").json()["photos"] == 3


def test_a_backup_taken_during_enrollments_holds_complete_users(
    database, create_database, start_app, run_cli, backup, alice
):
    api, done, enrolled_ids = start_app(), threading.Event(), []

    def enroll_until_done():
        while not done.is_set():
            enrolled_ids.append(api.enroll(len(enrolled_ids), alice[:2]).json()["user_id"])

    with ThreadPoolExecutor() as pool:
        enrolling = pool.submit(enroll_until_done)
        try:
            before = set(wait_until(lambda: enrolled_ids[2:] and enrolled_ids[:]))
            run_cli("backup", backup)
        finally:
            done.set()
        enrolling.result()
    shutil.copy(database.data_dir / "encryption.key", create_database("sqlite").data_dir)
    run_cli("restore", backup)
    api = start_app()
    assert before <= set(api.list_user_ids())
    exports = [api.get_user(user_id, "/export") for user_id in api.list_user_ids()]
    assert {(len(export["crops"]), len(export["templates"])) for export in exports} == {(2, 1)}


@only_sqlite
def test_restore_prints_the_backups_date_and_the_keys_that_are_valid_again(
    api, run_cli, create_key, advance_clock, backup
):
    key = create_key("verify", "--tenant", "acme")
    started = datetime.now(UTC).replace(second=0, microsecond=0)
    run_cli("backup", backup)
    finished = datetime.now(UTC)
    run_cli("keys", "revoke", "verify")
    advance_clock(3 * DAY_SECONDS)

    output = run_cli("restore", backup)
    assert started <= datetime.fromisoformat(re.search(r"taken on (.*?) UTC", output)[1] + "Z") <= finished
    assert re.search(r"valid again.*\nNAME .*\nverify +verify +acme ", output)
    assert key not in output
    assert api.with_key(key).get("/key").status_code == 200


def test_neither_command_overwrites_anything(api, database, run_cli, backup, alice, bob):
    api.enroll_all(alice=alice[:1])
    run_cli("backup", backup)
    api.enroll_all(bob=bob[:1])
    content, rows = backup.read_bytes(), database.read_user_rows()
    assert "exists already" in run_cli("backup", backup, status=2)
    assert "has users" in run_cli("restore", backup, status=2)
    assert (backup.read_bytes(), database.read_user_rows()) == (content, rows)
    assert list(backup.parent.iterdir()) == [backup]


@only_sqlite
def test_a_damaged_backup_is_rejected(api, database, create_database, run_cli, backup, alice):
    api.enroll_all(alice=alice[:1])
    run_cli("backup", backup)
    original, target_database = backup.read_bytes(), create_database("sqlite")
    shutil.copy(database.data_dir / "encryption.key", target_database.data_dir)
    offsets = [*random.Random(0).sample(range(len(original)), 10), original.index(b"alice"), len(original) - 1]
    flipped = [original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :] for offset in offsets]
    for content in (original[:-8192], original[: 8 * 4096], b"", b"text", b"text" * 1024, *flipped):
        backup.write_bytes(content)
        assert "is not a backup" in run_cli("restore", backup, status=2)
    assert [path.name for path in target_database.data_dir.iterdir()] == ["encryption.key"]


@only_sqlite
def test_damaged_users_are_listed_and_the_rest_kept(
    api, database, create_database, start_app, run_cli, create_key, backup, alice, bob
):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    api.with_key(create_key("admin", "--tenant", "acme")).enroll_all(bob=bob[:1])
    of_bob = "user_ref = (SELECT ref FROM users WHERE user_id = 'bob' AND tenant = :tenant)"
    database.execute_sql(f"UPDATE templates SET sealed = x'00' WHERE {of_bob}", tenant="default")
    database.execute_sql(f"DELETE FROM crops WHERE {of_bob}", tenant="acme")
    rotated = run_cli("keys", "rotate", status=1)
    run_cli("backup", backup)
    shutil.copy(database.data_dir / "encryption.key", create_database("sqlite").data_dir)
    for output in (rotated, run_cli("restore", backup, status=1)):
        assert re.findall("Damaged: (.*?):", output) == ["bob (tenant acme)", "bob"]
    assert start_app().is_match("alice", alice[1])


@only_linux
@only_sqlite
@pytest.mark.parametrize(
    ("command", "function_name"), [("backup", "os.fsync"), ("restore", "service.store.backup._copy_tables")]
)
def test_a_killed_command_leaves_no_copy(api, database, run_cli, backup, alice, command, function_name):
    api.enroll_all(alice=alice[:1])
    run_cli("backup", backup)
    api.delete_user("alice")
    kill = "lambda *_: os.kill(os.getpid(), 9)"
    script = f"import os, service.cli, service.store.backup; {function_name} = {kill}; service.cli.main()"
    file = backup if command == "restore" else backup.with_name("another.db")
    assert subprocess.run([sys.executable, "-c", script, command, file]).returncode == -9
    assert list(backup.parent.iterdir()) == [backup]
    assert b"alice" not in database.read_disk_bytes()


@only_sqlite
def test_a_backup_is_complete_and_private_where_files_cannot_be_anonymous(api, run_cli, backup, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    run_cli("backup", backup)
    assert list(backup.parent.iterdir()) == [backup]
    assert os.name != "posix" or backup.stat().st_mode & 0o777 == 0o600
    run_cli("restore", backup)


@only_sqlite
def test_a_backup_refills_an_emptied_file(api, database, create_database, start_app, run_cli, backup, alice):
    api.enroll_all(alice=alice[:1])
    run_cli("backup", backup)
    target_database = create_database("sqlite")
    shutil.copy(database.data_dir / "encryption.key", target_database.data_dir)
    (target_database.data_dir / "evenlight.db").touch()
    run_cli("restore", backup)
    assert start_app().is_match("alice", alice[1])
