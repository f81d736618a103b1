"""List the users who have neither enrolled nor matched for a given time. With --yes, erase them."""

import argparse
import time
from datetime import UTC, datetime
from functools import partial

from service.cli.database import open_command_database
from service.cli.options import add_tenant_option, parse_positive_int
from service.cli.output import format_user
from service.settings import load_settings
from service.store import erasures, users
from service.store.cipher import open_cipher
from service.store.keyring import Keyring
from service.store.maintenance import DAY_SECONDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--days", type=parse_positive_int, required=True, help="days since the last enrollment or match"
    )
    parser.add_argument("--yes", action="store_true", help="erase the users; without it nothing changes")
    add_tenant_option(parser, default_description="all tenants")


def run(args: argparse.Namespace) -> int:
    inactive_since, user_count = time.time() - args.days * DAY_SECONDS, 0
    settings = load_settings()
    with open_command_database(settings) as database:
        inactive_users = users.scan_users(database, users.INACTIVE_PAGE, since=inactive_since, tenant=args.tenant)
        if args.yes:
            record = partial(erasures.record_erasure, open_cipher(database, Keyring(settings)), "evenlight purge")
            inactive_users = users.erase_users(database, inactive_users, record, inactive_since=inactive_since)
        for user in inactive_users:
            last_seen = datetime.fromtimestamp(max(user.enrolled_at, user.matched_at or 0), UTC)
            print(f"{last_seen:%F}  {format_user(user)}")
            user_count += 1
        database.run_maintenance(final=True)
    print(
        f"Users erased: {user_count}."
        if args.yes
        else f"Users who would be erased: {user_count}. Add --yes to erase them."
    )
    return 0
