"""Acknowledged writes survive a crash of the database, and workers notice changes after one."""

import os
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from harness import get_error, only_linux, only_sqlite

from service.datasets.roster import RosterEntry
from service.settings import load_settings
from service.store import users
from service.store.fsync import sync_file
from service.store.rotation import rotate_key
from service.store.schema import open_database
from service.usecases.context import open_context
from service.usecases.enrollment.bulk_import import import_users


@only_linux
@only_sqlite
def test_an_import_and_a_key_rotation_lose_nothing_when_postgres_crashes(
    cluster, start_app, tmp_path, alice, bob, carol
):
    photos_by_user = {"alice": alice, "bob": bob, "carol": carol}
    for user_id, photos in photos_by_user.items():
        (tmp_path / user_id).write_bytes(photos[0])
    api, context = start_app(), open_context(load_settings())
    with closing(context.database):
        roster = {user_id: RosterEntry([tmp_path / user_id], {}) for user_id in photos_by_user}
        for result in import_users(context, roster, unique=False, dry_run=False):
            assert result.status == "enrolled"
            assert get_error(api.enroll("twin", photos_by_user[result.user_id][:1], unique=True))[1] == "duplicate_face"
            cluster.crash_and_restart()
            assert result.user_id in api.list_user_ids()
        for _ in rotate_key(context.database, context.cipher):
            cluster.crash_and_restart()
            context.database.close()  # Discards the broken connections.

    api = start_app(encryption_key=context.cipher.keyring.file.read_text().split()[0])
    assert all(api.is_match(user_id, photos[0]) for user_id, photos in photos_by_user.items())


def test_a_gallery_finds_new_users_after_a_failover_lost_commits(api, database, alice, bob, carol):
    api.enroll_all(alice=alice[:1])
    [(version,)] = database.execute_sql("SELECT stamp FROM galleries")
    api.enroll_all(carol=carol[:1])
    assert get_error(api.enroll("twin", carol[:1], unique=True))[1] == "duplicate_face"
    database.execute_sql("DELETE FROM users WHERE user_id = 'carol'")
    database.execute_sql("UPDATE galleries SET stamp = :version", version=version)

    api.enroll_all(bob=bob[:1])
    assert get_error(api.enroll("twin", bob[:1], unique=True))[1] == "duplicate_face"


@only_sqlite
def test_users_cannot_be_changed_in_a_transaction_that_is_not_durable(database):
    with (
        closing(open_database(load_settings())) as store,
        pytest.raises(ValueError, match="durable=True"),
        store.transaction(durable=False) as session,
    ):
        users.create_user(session, "alice", "default", photos=1, target_far=None, now=0)


@only_sqlite
def test_sqlite_flushes_the_drive_cache_on_macos(database):
    with closing(open_database(load_settings())) as store, store.transaction() as session:
        assert session.connection.execute("PRAGMA fullfsync").fetchone() == (1,)


def test_key_files_and_backups_flush_the_drive_cache_on_macos(tmp_path, monkeypatch):
    calls = []
    with (tmp_path / "file").open("wb") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(os, "fsync", calls.append)
        patch.setitem(sys.modules, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda *args: calls.append(args)))
        sync_file(file.fileno())
        assert calls == [file.fileno(), (file.fileno(), 51)]
