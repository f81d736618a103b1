"""Build every user's template for the configured engine from their stored crops, beside the templates they have.

The service can run meanwhile. Run it again to resume. Exits with 1 if some users could not be moved.
"""

import argparse

from service.cli.database import open_command_database
from service.cli.options import add_engine_option, add_tenant_option
from service.cli.output import format_user
from service.settings import load_settings
from service.store import users
from service.usecases.context import open_context
from service.usecases.users.reindex import check_prunable, count_stale_users, prune_templates, reindex_users


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_engine_option(parser)
    add_tenant_option(parser, default_description="all tenants")
    parser.add_argument("--prune", action="store_true", help="then delete the templates of other engines and models")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(engine=args.engine)
    with open_command_database(settings) as database:
        context = open_context(settings, database)
        if args.prune:
            check_prunable(context)
        rebuilt, failures = reindex_users(context, args.tenant)
        if args.prune:
            prune_templates(context, args.tenant)
        ready = users.count_users(database) - count_stale_users(context)
    for user, reason in failures.items():
        print(f"Not moved: {format_user(user)}: {reason}")
    print(f"Users ready for the {context.engine.name} engine: {ready}. Rebuilt: {rebuilt}. Not moved: {len(failures)}.")
    return 1 if failures else 0
