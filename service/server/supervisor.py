"""Run workers under Gunicorn, which replaces any that exits or misses its heartbeat.

tests/server/test_serve.py covers each Gunicorn internal used here.
"""

import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.workers.base import Worker

from service.engine import EngineSetupError
from service.errors import SetupError
from service.logs import describe_exception, log_event
from service.server.metrics_files import MetricsFiles
from service.server.worker import GRACEFUL_TIMEOUT_SECONDS, create_server, load_app
from service.settings import METRICS_DIRECTORY_VARIABLE, Settings

HEARTBEAT_TIMEOUT_SECONDS = 20
"""A worker without a heartbeat for this long is killed. A new worker must also load within this time."""
RESTART_DELAY_SECONDS = 1


def supervise_workers(settings: Settings, listener: socket.socket, workers: int, on_ready: Callable[[], None]) -> None:
    """Run `workers` processes on `listener`, call `on_ready`, and exit gracefully on SIGTERM, SIGINT or SIGHUP."""
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": _Worker,
        "logger_class": _Logger,
        "timeout": HEARTBEAT_TIMEOUT_SECONDS,
        "graceful_timeout": GRACEFUL_TIMEOUT_SECONDS + 2,
        "worker_tmp_dir": str(Path(os.environ[METRICS_DIRECTORY_VARIABLE]).parent),  # Its files are unlinked at once.
        "control_socket_disable": True,
        "when_ready": lambda _: on_ready(),
        "child_exit": _log_worker_exit,
    }
    _Arbiter(_Application(settings, options)).run()


def _log_worker_exit(arbiter: Arbiter, worker: Worker) -> None:
    if arbiter.LISTENERS:  # Empty during shutdown.
        log_event(logging.ERROR, "worker_replaced", cause="It hung." if worker.aborted else "It ended.")


class _Application(BaseApplication):
    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        self._settings, self._options = settings, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return load_app(self._settings)


class _Arbiter(Arbiter):
    handle_hup = handle_int = Arbiter.handle_term
    """Ctrl-C and a closed terminal both start a graceful shutdown."""

    def init_signals(self) -> None:
        if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # Started by nohup.
            self.SIGNALS = [number for number in Arbiter.SIGNALS if number != signal.SIGHUP]
        super().init_signals()


class _Logger(Logger):
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True  # To the service's own log.


class _Worker(Worker):
    def init_process(self) -> None:
        """Run the worker and exit. Returning would run the supervisor's cleanup, further up the forked stack."""
        try:
            super().init_process()
            os._exit(0)
        except Exception as error:  # Gunicorn would stop the healthy workers too, if the database is down just now.
            is_expected = isinstance(error, SetupError | EngineSetupError | OSError)
            log_event(
                logging.ERROR, "worker_failed", **({"cause": str(error)} if is_expected else describe_exception(error))
            )
            time.sleep(RESTART_DELAY_SECONDS)
        finally:
            os._exit(1)

    def init_signals(self) -> None:
        """Leave SIGHUP to the supervisor. A closed terminal sends it to the whole process group."""
        self.SIGNALS = [number for number in Worker.SIGNALS if number != signal.SIGHUP]
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Decoder processes inherit this.
        super().init_signals()

    def load_wsgi(self) -> None:
        self._metrics_files = MetricsFiles(Path(os.environ[METRICS_DIRECTORY_VARIABLE]))
        super().load_wsgi()

    def handle_quit(self, *_: object) -> None:
        self.alive = False

    def run(self) -> None:
        server = create_server(self.wsgi)

        async def send_heartbeat() -> None:
            server.should_exit |= not self.alive or os.getppid() != self.ppid
            if not self.wsgi.state.runtime.engine_scheduler.is_hung():
                self.notify()
            with suppress(OSError):  # The next heartbeat tries again.
                if self._metrics_files.recreate_if_deleted():
                    log_event(logging.WARNING, "metrics_reset", cause="The metrics files were deleted.")

        server.config.callback_notify = send_heartbeat
        server.run([listener.sock for listener in self.sockets])
