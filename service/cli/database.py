"""Open the database for a command."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Timer, current_thread, main_thread

from service.settings import Settings
from service.store.database import Database
from service.store.schema import open_database

LOCK_TIMEOUT_SECONDS = 60
"""Longer than the service's, because no requests queue behind a command."""
SUSPEND_RETRY_SECONDS = 0.001


@contextmanager
def open_command_database(settings: Settings, *, create: bool = False) -> Iterator[Database]:
    """Open the database in `settings` and print its name, since the shell's settings may not be the service's."""
    with closing(open_database(settings, create=create)) as database, _install_signal_handlers(database):
        database.lock_timeout_seconds = LOCK_TIMEOUT_SECONDS
        print(f"Database: {database.name}", file=sys.stderr)
        yield database


@contextmanager
def _install_signal_handlers(database: Database) -> Iterator[None]:
    """Unwind the stack on SIGTERM, and defer SIGTSTP until `database` holds no lock that would block the service."""
    if sys.platform == "win32" or current_thread() is not main_thread():
        yield
        return

    def handle_sigtstp(*_: object) -> None:
        if database.in_use:
            Timer(SUSPEND_RETRY_SECONDS, os.kill, (os.getpid(), signal.SIGTSTP)).start()
        else:
            os.kill(os.getpid(), signal.SIGSTOP)

    with ExitStack() as stack:
        for signal_number, handler in (
            (signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM)),
            (signal.SIGTSTP, handle_sigtstp),
        ):
            stack.callback(signal.signal, signal_number, signal.signal(signal_number, handler))
        yield
