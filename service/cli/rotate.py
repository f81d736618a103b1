"""Encrypt all face data with a new encryption key, while the service runs. Exits with 1 if some of it is damaged."""

import argparse

from tqdm import tqdm

from service.cli.database import open_command_database
from service.cli.output import report_damaged_users
from service.settings import load_settings
from service.store import users
from service.store.cipher import open_cipher
from service.store.keyring import Keyring
from service.store.rotation import rotate_key


def run(_: argparse.Namespace) -> int:
    settings = load_settings()
    keyring = Keyring(settings)
    with open_command_database(settings) as database:
        cipher = open_cipher(database, keyring)
        rotation = rotate_key(database, cipher)
        user_count = sum(
            1 for _user in tqdm(rotation, "Encrypting", users.count_users(database), disable=None, leave=False)
        )
        damaged_count = report_damaged_users(database, cipher)
    print(f"Users now encrypted with key {keyring.newest_id}: {user_count - damaged_count}.")
    if keyring.file:
        print(f"{keyring.file} keeps the earlier keys too, for earlier backups. Copy it somewhere safe again.")
    else:
        print("Keep the earlier key for as long as you keep backups that need it.")
    return 1 if damaged_count else 0
