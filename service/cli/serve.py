"""Migrate the database and serve the API and the console."""

import argparse
import os
import signal
import socket
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from service import __version__
from service.cli.options import add_engine_option, parse_positive_int
from service.errors import ConflictError, SetupError
from service.parallel import count_usable_cores
from service.settings import METRICS_DIRECTORY_VARIABLE, Settings, load_settings
from service.store import api_keys
from service.store.database import Database
from service.store.schema import open_database

MAX_DEFAULT_WORKERS = 4
BACKLOG = 2048
SHARED_MEMORY_DIRECTORY = Path("/dev/shm")
"""Metrics files are memory-mapped, and a write to one on a full disk would kill the worker."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, which only this machine can reach")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s; 0 takes any free one")
    parser.add_argument("--workers", type=parse_positive_int, help=f"default: one a core, up to {MAX_DEFAULT_WORKERS}")
    add_engine_option(parser)


def run(args: argparse.Namespace) -> int:
    settings = load_settings(engine=args.engine)
    workers = 1 if sys.platform == "win32" else args.workers or min(count_usable_cores(), MAX_DEFAULT_WORKERS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    temporary_directory = SHARED_MEMORY_DIRECTORY if os.access(SHARED_MEMORY_DIRECTORY, os.W_OK) else None
    with (
        _open_listener(args.host, args.port) as listener,
        TemporaryDirectory(prefix="evenlight-", dir=temporary_directory) as metrics,
    ):
        # Libraries read these as they are imported. Their thread pools would contend with the workers.
        os.environ.update({METRICS_DIRECTORY_VARIABLE: metrics, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
        from service.server.startup import serve

        serve(settings, listener, workers, partial(_print_banner, settings, _format_url(listener), workers))
    return 0


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
        )
    except (OSError, OverflowError) as error:
        raise SetupError(f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port.") from None


def _format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _print_banner(settings: Settings, url: str, workers: int, stale_user_count: int) -> None:
    with closing(open_database(settings)) as database:
        first_key = None if settings.api_key else _create_first_key(database)
    known_key = (
        "the one in EVENLIGHT_API_KEY" if settings.api_key else "as before; `evenlight keys create` makes another"
    )
    lines = [
        f"Evenlight {__version__} is ready: {settings.engine} engine, {workers} worker{'s' * (workers > 1)}.",
        f"  Console   {url}",
        f"  API docs  {url}/docs",
        f"  Data      {settings.data_dir}",
        f"  Database  {database.name}",
        f"  API key   {first_key or known_key}",
    ]
    if first_key:
        lines += [
            "\nSave the key: it is shown only once. Next, open the console, or enroll someone from another terminal:",
            f'  curl {url}/enroll -H "Authorization: Bearer {first_key}" -F user_id=alice -F images=@photo.jpg',
        ]
    if stale_user_count:
        lines.append(
            f"\nUsers with templates from other models: {stale_user_count}. Each is rebuilt at their next attempt."
            f"\nTo rebuild them all now, while serving, run `evenlight reindex --engine {settings.engine}`."
        )
    print("\n".join(lines), flush=True)


def _create_first_key(database: Database) -> str | None:
    with suppress(ConflictError):  # A replica that started concurrently prints it.
        if not api_keys.list_keys(database):
            return api_keys.create_key(database, "admin", [api_keys.Scope.ADMIN])
    return None
