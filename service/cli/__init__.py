"""The `evenlight` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from service import __version__
from service.errors import SetupError

COMMANDS = {
    "serve": ("serve", "run the service"),
    "enroll": ("enroll", "enroll a user in a running service"),
    "verify": ("verify", "verify a photo against a running service"),
    "identify": ("identify", "ask a running service who is in a photo"),
    "import": ("bulk_import", "enroll many people from a directory or a CSV"),
    "keys": ("keys", "create, list and revoke API keys; rotate the encryption key"),
    "tenants": ("tenants", "list tenants, or erase one"),
    "webhooks": ("webhooks", "create, list, test and delete webhooks"),
    "reindex": ("reindex", "rebuild every template for the configured engine"),
    "purge": ("purge", "remove users who have not been seen for a given time"),
    "backup": ("backup", "write the database to a file, while serving"),
    "restore": ("restore", "fill an empty database from a backup"),
    "evaluate": ("evaluate", "measure error rates on labelled photos"),
    "train": ("train", "fit backgrounds and calibration to your own photos"),
}
"""Command name: its module in this package, and its line of help."""

EXIT_FAILURE = 2
EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="evenlight", description="Self-hosted face verification.")
    parser.add_argument("--version", action="version", version=f"evenlight {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        # Help exits with 0, which from `verify` means a match. So a user id of "-h" must not ask for it.
        subparser = subparsers.add_parser(name, help=summary, add_help=name != "verify" or len(arguments) <= 2)
        # Only the chosen command is imported, which keeps startup fast.
        if arguments and arguments[0] == name:
            module = import_module(f"{__name__}.{module_name}")
            subparser.description = module.__doc__
            subparser.set_defaults(run=module.run)
            module.add_arguments(subparser)
    args = parser.parse_args(arguments)
    try:
        status: int = args.run(args)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception as error:
        from service.engine.errors import DecoderProcessError, EngineSetupError

        if not isinstance(error, SetupError | EngineSetupError | DecoderProcessError | OSError):
            raise
        print(f"evenlight: {error}", file=sys.stderr)
        return EXIT_FAILURE
    return status
