"""Fill a database that has no users from a backup, whether that was taken on SQLite or on PostgreSQL.

Exits with 1 if some users' face data is damaged.
"""

import argparse
from pathlib import Path

from service.cli.database import open_command_database
from service.cli.output import format_key_row, format_time, print_key_table, report_damaged_users
from service.settings import load_settings
from service.store import webhooks
from service.store.backup import BackupSummary, open_backup, restore_backup
from service.store.cipher import RecordCipher
from service.store.keyring import Keyring
from service.store.location import record_location, remove_if_truncated


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="made by `evenlight backup`")


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    keyring = Keyring(settings)
    settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    with open_backup(args.file, keyring, settings.data_dir) as backup:  # First, so that an error creates nothing.
        remove_if_truncated(settings)
        with open_command_database(settings, create=True) as database:
            summary = restore_backup(database, backup)
            record_location(settings, database)
            damaged_count = report_damaged_users(database, RecordCipher(database, keyring))
            webhook_count = len(webhooks.list_webhooks(database))
    _print_summary(summary)
    if webhook_count:
        print(
            f"Webhooks that deliver again: {webhook_count}. If this is a copy, delete them: `evenlight webhooks list`."
        )
    return 1 if damaged_count else 0


def _print_summary(summary: BackupSummary) -> None:
    date = "at an unknown time"
    if summary.created_at is not None:
        date = f"{'on' if summary.is_date_exact else 'on or after'} {format_time(summary.created_at)}"
    print(f"Restored a backup taken {date}. Users: {summary.user_count}. Any users deleted since then are back.")
    if summary.api_keys:
        print("These API keys are valid again, including any that were revoked since:")
        print_key_table([*map(format_key_row, summary.api_keys)])
        print("To revoke one, run `evenlight keys revoke NAME --tenant TENANT`.")
