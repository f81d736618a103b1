"""Run the preflight checks, then start the workers."""

import multiprocessing
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection

from service.engine import EngineSetupError
from service.errors import SetupError
from service.logs import configure_logs
from service.server.worker import create_server, load_app
from service.settings import Settings
from service.usecases.context import open_context
from service.usecases.users.reindex import check_engine_compatible, count_stale_users


def serve(settings: Settings, listener: socket.socket, workers: int, on_ready: Callable[[int], None]) -> None:
    """Serve on `listener` with `workers` processes until a signal arrives. Raises `SetupError` if preflight fails.

    `on_ready` receives the number of users who have no template for the engine's model.
    """
    configure_logs(settings.log_level)
    announce_ready = partial(on_ready, _run_preflight_checks(settings))
    if sys.platform == "win32":  # Gunicorn needs `fork`.
        announce_ready()
        create_server(load_app(settings)).run([listener])
    else:
        from service.server.supervisor import supervise_workers

        supervise_workers(settings, listener, workers, announce_ready)


def _run_preflight_checks(settings: Settings) -> int:
    """Migrate, download and load once in a child process, so that workers inherit none of its memory or threads."""
    process_context = (
        multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    )
    receiver, sender = process_context.Pipe()
    process = process_context.Process(target=_check_startup, args=(settings, sender), daemon=True)
    process.start()
    sender.close()
    try:
        outcome: int | SetupError = receiver.recv()
    except EOFError:
        outcome = SetupError("The engine or the database crashed while it was loading.")
    process.join()
    if isinstance(outcome, SetupError):
        raise outcome
    return outcome


def _check_startup(settings: Settings, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    try:
        context = open_context(settings)
        with closing(context.database):
            check_engine_compatible(context)
            sender.send(count_stale_users(context))
    except (SetupError, EngineSetupError, OSError) as error:
        sender.send(SetupError(str(error)))
