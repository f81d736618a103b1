"""List the tenants, or erase one. A tenant begins with its first key or user."""

import argparse

from service.cli.database import open_command_database
from service.cli.options import parse_tenant_name
from service.errors import SetupError
from service.settings import load_settings
from service.store import tables, tenants, users
from service.store.database import Database


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    actions.add_parser("list", help="show how many keys and users each has").set_defaults(action=_list_tenants)
    erase = actions.add_parser("erase", help="erase a tenant's keys, users and audit trail")
    erase.add_argument("name", type=parse_tenant_name)
    erase.add_argument("--yes", action="store_true", help="erase it; without this nothing changes")
    erase.set_defaults(action=_erase_tenant)


def run(args: argparse.Namespace) -> int:
    with open_command_database(load_settings()) as database:
        args.action(database, args)
    return 0


def _list_tenants(database: Database, _: argparse.Namespace) -> None:
    print(f"{'TENANT':24} {'KEYS':>6} {'USERS':>8}")
    for name, row_counts in sorted(tenants.count_rows(database).items()):
        print(f"{name:24} {row_counts[tables.api_keys]:6} {row_counts[tables.users]:8}")


def _erase_tenant(database: Database, args: argparse.Namespace) -> None:
    if not (row_counts := tenants.count_rows(database).get(args.name)):
        raise SetupError(f"No tenant is named {args.name}. `evenlight tenants list` shows the names.")
    key_count = row_counts[tables.api_keys]
    if not args.yes:
        print(f"Would erase {args.name} (keys: {key_count}, users: {row_counts[tables.users]}). Add --yes to erase it.")
        return
    with database.transaction() as session:  # First, so that no request adds to what is being erased.
        tenants.remove_rows(session, args.name, [tables.api_keys])
    erased_count = sum(1 for _ in users.erase_users(database, users.scan_users(database, tenant=args.name)))
    with database.erasure_transaction() as session:
        tenants.remove_rows(session, args.name, tenants.TABLES)
    database.run_maintenance(final=True)
    print(f"Erased {args.name} (keys: {key_count}, users: {erased_count}).")
