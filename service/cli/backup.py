"""Write everything in the database to one file, while the service runs. The encryption key is not in it."""

import argparse
from pathlib import Path

from service.cli.database import open_command_database
from service.settings import PREFIX, load_settings
from service.store.backup import create_backup
from service.store.keyring import Keyring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the file to create")


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    with open_command_database(settings) as database:
        summary = create_backup(database, args.file)
    source = Keyring(settings).file or f"{PREFIX}ENCRYPTION_KEY"
    print(f"Wrote {args.file}. Users: {summary.user_count}.")
    print(f"Restoring it needs encryption key {' and '.join(summary.key_ids)}. Keep a copy of {source}, apart from it.")
    return 0
