"""Create, list and revoke API keys, and rotate the encryption key.

These work on the database itself and need no API key, so `create` also recovers from a lost admin key.
"""

import argparse
import re
import sys

from service.cli import rotate
from service.cli.database import open_command_database
from service.cli.options import add_tenant_option
from service.cli.output import format_key_row, print_key_table
from service.errors import ConflictError, SetupError
from service.settings import load_settings
from service.store import api_keys
from service.store.api_keys import ENVIRONMENT_KEY_NAME, ApiKey, Scope
from service.store.database import Database
from service.store.tenants import DEFAULT_TENANT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    create = actions.add_parser("create", help="make a key and print it, once")
    create.add_argument("name", type=_parse_key_name, help="shown in logs and the audit trail, such as front-door")
    create.add_argument("--scope", action="append", required=True, choices=[*map(str, Scope)], help="may be repeated")
    create.add_argument("--require-challenge", action="store_true", help="decide only through an active session")
    create.add_argument("--require-liveness", choices=["passive"], help="check every photo for a print or a screen")
    add_tenant_option(create)
    create.set_defaults(action=_create_key)
    listing = actions.add_parser("list", help="show the keys' names, scopes and tenants")
    add_tenant_option(listing, default_description="all tenants")
    listing.set_defaults(action=_list_keys)
    revoke = actions.add_parser("revoke", help="invalidate a key immediately, on every replica")
    revoke.add_argument("name", type=_parse_key_name)
    add_tenant_option(revoke, default_description="the only tenant with a key of this name")
    revoke.set_defaults(action=_revoke_key)
    actions.add_parser("rotate", help="encrypt all face data with a new encryption key").set_defaults(action=rotate.run)


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _parse_key_name(text: str) -> str:
    if text == ENVIRONMENT_KEY_NAME:
        raise argparse.ArgumentTypeError("that is the name of the key in EVENLIGHT_API_KEY, which is set only there")
    if not re.fullmatch(r"[\w.@-]{1,64}", text):
        raise argparse.ArgumentTypeError("use 1 to 64 letters, digits and . _ @ -")
    return text


def _create_key(args: argparse.Namespace) -> int:
    scopes, tenant = [Scope(scope) for scope in args.scope], args.tenant or DEFAULT_TENANT
    requirements = {"require_challenge": args.require_challenge, "require_liveness": args.require_liveness}
    with open_command_database(load_settings(), create=True) as database:
        try:
            print(api_keys.create_key(database, args.name, scopes, tenant, **requirements))
        except ConflictError:
            raise SetupError(f"A key named {args.name} exists. Revoke it first, or choose another name.") from None
    print(f"Added to the tenant {tenant}. Save the key now: it is shown only once.", file=sys.stderr)
    return 0


def _list_keys(args: argparse.Namespace) -> int:
    settings = load_settings()
    rows = []
    if settings.api_key and args.tenant in (None, DEFAULT_TENANT):
        rows.append((ENVIRONMENT_KEY_NAME, Scope.ADMIN, DEFAULT_TENANT, "optional", "from EVENLIGHT_API_KEY"))
    with open_command_database(settings) as database:
        print_key_table([*rows, *map(format_key_row, _find_keys(database, args.tenant))])
    return 0


def _revoke_key(args: argparse.Namespace) -> int:
    with open_command_database(load_settings()) as database:
        match [key for key in _find_keys(database, args.tenant) if key.name == args.name]:
            case [key]:
                api_keys.revoke_key(database, key)
                print(f"Revoked {key.name}, of the tenant {key.tenant}.")
                return 0
            case []:
                raise SetupError(f"No key is named {args.name}. `evenlight keys list` shows the names and tenants.")
            case several:
                tenants = ", ".join(key.tenant for key in several)
                raise SetupError(f"Several tenants have a key named {args.name}: {tenants}. Choose one with --tenant.")


def _find_keys(database: Database, tenant: str | None) -> list[ApiKey]:
    return [key for key in api_keys.list_keys(database) if tenant in (None, key.tenant)]
