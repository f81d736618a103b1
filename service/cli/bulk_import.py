"""Enroll everyone in a directory of <id>/<photo>, a directory of <id>.jpg, or a CSV with the columns id and file.

In a CSV, the columns name and expires_at set those fields, and any others become metadata. The service can run
meanwhile. Users who exist are skipped, so run it again to resume. Exits with 1 if some people could not be enrolled.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from service.cli.database import open_command_database
from service.cli.options import add_engine_option, add_tenant_option
from service.datasets.roster import read_roster
from service.settings import Settings, load_settings
from service.store import location
from service.store.tenants import DEFAULT_TENANT
from service.usecases.context import Context, open_context
from service.usecases.enrollment.bulk_import import ImportResult, import_users
from service.usecases.users.reindex import check_engine_compatible
from service.user_id import is_printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="DIRECTORY_OR_CSV")
    parser.add_argument("--dry-run", action="store_true", help="check every photo, and store nothing")
    parser.add_argument("--unique", action="store_true", help="refuse a face that another user has")
    parser.add_argument("--include-erased", action="store_true", help="also enroll ids that were erased before")
    add_tenant_option(parser)
    add_engine_option(parser)


def run(args: argparse.Namespace) -> int:
    roster = read_roster(args.source)
    with _open_import_context(load_settings(engine=args.engine), dry_run=args.dry_run) as context:
        check_engine_compatible(context)
        context = context.for_tenant(args.tenant or DEFAULT_TENANT)
        options = {name: getattr(args, name) for name in ("unique", "dry_run", "include_erased")}
        results = list(_print_problems(import_users(context, roster, **options)))
    if single_photo_count := sum(result.photo_count == 1 for result in results):
        print(f"Users with only one photo: {single_photo_count}. Their FRR is higher; add two with `evenlight enroll`.")
    totals = Counter(result.status for result in results)
    if totals["erased"]:
        print(f"Skipped because they were erased: {totals['erased']}. To enroll them again, add --include-erased.")
    done = "Nothing was stored. Would be enrolled" if args.dry_run else "Enrolled"
    print(f"{done}: {totals['enrolled']}. Enrolled before: {totals['skipped']}. Failed: {totals['failed']}.")
    return 1 if totals["failed"] else 0


@contextmanager
def _open_import_context(settings: Settings, *, dry_run: bool) -> Iterator[Context]:
    if dry_run and not location.database_exists(settings):
        with TemporaryDirectory() as temporary_directory:
            empty = {
                "data_dir": Path(temporary_directory),
                "database_url": None,
                "model_dir": settings.build_engine_config().model_dir,
            }
            context = open_context(settings.model_copy(update=empty))
            with closing(context.database):
                yield context
    else:
        with open_command_database(settings, create=True) as database:
            yield open_context(settings, database)


def _print_problems(results: Iterable[ImportResult]) -> Iterator[ImportResult]:
    """Yield `results`, printing each problem as it arrives."""
    for result in results:
        if result.status == "erased":
            tqdm.write(f"Skipped, erased before: {result.user_id}")
        for problem in result.problems:
            line = f"{'Not enrolled' if result.status == 'failed' else 'Photo not used'}: {result.user_id}: {problem}"
            tqdm.write(line if is_printable(line) else ascii(line))
        yield result
