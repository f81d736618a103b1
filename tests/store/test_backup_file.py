"""A backup's checksum and summary. tests/product/test_upgrade.py covers the backups of earlier releases."""

import time
from contextlib import closing

import pytest
from harness import only_sqlite

from service.settings import load_settings
from service.store.backup import create_backup, open_backup, restore_backup
from service.store.backup_file import CHECKSUM_BYTES
from service.store.keyring import Keyring
from service.store.schema import open_database


@only_sqlite
@pytest.mark.parametrize("user_id", [b"alice", b"mallo"])
def test_a_backup_without_its_checksum_is_refused(api, run_cli, tmp_path, alice, user_id):
    api.enroll_all(alice=alice[:1])
    run_cli("backup", path := tmp_path / "backup.db")
    api.delete_user("alice")
    path.write_bytes(path.read_bytes()[:-CHECKSUM_BYTES].replace(b"alice", user_id))
    assert "damaged or cut short" in run_cli("restore", path, status=2)
    assert api.list_user_ids() == []


def test_a_restore_reports_the_date_of_the_backup_and_its_keys(api, create_key, run_cli, advance_clock, tmp_path):
    create_key("verify", "--tenant", "acme")
    settings, path, started_at = load_settings(), tmp_path / "backup.db", time.time()
    with closing(open_database(settings)) as store:
        create_backup(store, path)
        finished_at = time.time()
        run_cli("keys", "revoke", "verify", "--tenant", "acme")
        advance_clock(1000)
        with open_backup(path, Keyring(settings), tmp_path) as backup:
            summary = restore_backup(store, backup)
    assert summary.is_date_exact
    assert started_at <= summary.created_at <= finished_at
    assert [(key.tenant, key.name) for key in summary.api_keys] == [("acme", "verify")]
