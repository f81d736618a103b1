"""Records at rest, the keys that encrypt them, and `evenlight keys rotate`."""

import base64
import os
import shutil
from contextlib import closing

import pytest
from harness import get_error, only_sqlite

from service.errors import SetupError
from service.settings import load_settings
from service.store.rotation import rotate_key
from service.usecases.context import open_context

FIRST_KEY, SECOND_KEY = (base64.b64encode(bytes([byte]) * 32).decode() for byte in (1, 255))
BY_USER = "user_ref = (SELECT ref FROM users WHERE user_id = :user_id)"


def read_record(database, table, user_id):
    return database.execute_sql(f"SELECT sealed FROM {table} WHERE {BY_USER}", user_id=user_id)[0][0]


def overwrite_record(database, table, user_id, value):
    database.execute_sql(f"UPDATE {table} SET sealed = :value WHERE {BY_USER}", user_id=user_id, value=value)


@only_sqlite
def test_the_files_are_private_and_show_no_face_and_no_api_key(api, database, create_key, alice):
    api.enroll_all(alice=alice[:1])
    export = api.get_user("alice", "/export")
    crop, template = base64.b64decode(export["crops"][0].partition(",")[2]), export["templates"][0]["data"]
    secrets = crop[100:132], base64.b64decode(template)[:32], alice[0][1000:1032], create_key("verify").encode()
    stored = database.read_disk_bytes()
    assert b"alice" in stored
    assert not [secret for secret in secrets if secret in stored]
    if os.name == "posix":
        assert {path.stat().st_mode & 0o777 for path in database.data_dir.iterdir()} == {0o600}


def test_a_tampered_or_swapped_template_is_refused(api, database, alice, bob):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    original = read_record(database, "templates", "alice")
    flipped = [
        original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :] for at in (0, 3, 12, 500, len(original) - 1)
    ]
    for tampered in (
        read_record(database, "templates", "bob"),
        read_record(database, "crops", "alice"),
        original[:-1],
        b"",
        *flipped,
    ):
        overwrite_record(database, "templates", "alice", tampered)
        assert get_error(api.verify("alice", bob[1])) == (500, "damaged_record")
    assert api.enroll("alice", alice[:1], mode="replace").status_code == 201
    assert api.is_match("alice", alice[1])


def test_swapped_crops_do_not_become_a_template(api, database, alice, bob):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    overwrite_record(database, "crops", "alice", read_record(database, "crops", "bob"))
    database.execute_sql("DELETE FROM templates")
    assert get_error(api.verify("alice", bob[1])) == (500, "damaged_record")


def test_a_wrong_missing_or_damaged_key_stops_the_start(start_app, database):
    start_app()
    with pytest.raises(SetupError, match="EVENLIGHT_ENCRYPTION_KEY is another key"):
        start_app(encryption_key=FIRST_KEY)
    (key_file := database.data_dir / "encryption.key").unlink()
    with pytest.raises(SetupError, match=r"encryption\.key is missing"):
        start_app()
    assert not key_file.exists()
    key_file.write_text("half a key")
    with pytest.raises(SetupError, match=r"encryption\.key is damaged"):
        start_app()


def test_rotation_while_serving_leaves_nothing_under_the_old_key(start_app, database, run_cli, alice):
    api = start_app()
    first = api.enroll("alice", alice[:2], {"Idempotency-Key": "1"}).json()
    run_cli("keys", "rotate")
    assert api.is_match("alice", alice[3])

    rotated_key, _ = (database.data_dir / "encryption.key").read_text().split()
    api = start_app(encryption_key=rotated_key)
    assert api.is_match("alice", alice[3])
    assert len(api.get_user("alice", "/export")["crops"]) == 2
    assert api.enroll("alice", alice[:2], {"Idempotency-Key": "1"}).json() == first


def test_an_interrupted_rotation_of_a_configured_key_is_resumed(start_app, run_cli, monkeypatch, alice, bob):
    start_app(encryption_key=FIRST_KEY).enroll_all(alice=alice[:1], bob=bob[:1])
    monkeypatch.setenv("EVENLIGHT_ENCRYPTION_KEY", FIRST_KEY)
    assert "Set it to a new key" in run_cli("keys", "rotate", status=2)

    both = {"encryption_key": SECOND_KEY, "old_encryption_keys": FIRST_KEY}
    context = open_context(load_settings(**both))
    with closing(context.database):
        assert next(rotate_key(context.database, context.cipher)).user_id == "alice"
    api = start_app(**both)
    assert (api.is_match("alice", alice[1]), api.is_match("bob", bob[1])) == (True, True)
    with pytest.raises(SetupError, match="needs the encryption key"):
        start_app(encryption_key=SECOND_KEY)

    monkeypatch.setenv("EVENLIGHT_ENCRYPTION_KEY", SECOND_KEY)
    monkeypatch.setenv("EVENLIGHT_OLD_ENCRYPTION_KEYS", FIRST_KEY)
    run_cli("keys", "rotate")
    monkeypatch.delenv("EVENLIGHT_OLD_ENCRYPTION_KEYS")
    assert start_app().is_match("bob", bob[1])


def test_a_replica_that_missed_a_rotation_is_unready_until_it_gets_the_key(
    start_app, database, run_cli, tmp_path, alice
):
    start_app().enroll_all(alice=alice[:1])
    shutil.copy(database.data_dir / "encryption.key", tmp_path)
    replica = start_app(data_dir=tmp_path)
    run_cli("keys", "rotate")
    assert replica.get("/readyz").status_code == replica.verify("alice", alice[1]).status_code == 503
    shutil.copy(database.data_dir / "encryption.key", tmp_path)
    assert replica.get("/readyz").status_code == 200
    assert replica.is_match("alice", alice[1])
