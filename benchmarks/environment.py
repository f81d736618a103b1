"""The benchmarks' fixtures: inputs, empty databases, running servers and a timer."""

import argparse
import os
import re
import runpy
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory, mkdtemp
from typing import Any

import psycopg
from sqlalchemy import make_url

from benchmarks.publishing import create_parser
from service.choices import ENGINE_NAMES, EngineName
from service.settings import PREFIX

EVENLIGHT_COMMAND = (sys.executable, "-m", "service")
ENGINES = ("builtin", "full")
PEERS = {"recipe": "recipe", "face_recognition": "dlib"}
"""Their names here, and in tools/peer.py."""

STARTUP_TIMEOUT_SECONDS = 120
NO_RATE_LIMITS = dict.fromkeys(("lockout_after", "slow_key_after"), 10**6)
"""Settings for measuring impostor trials, which would otherwise be rate-limited."""

SiteSettings = dict[str, Any]
"""The settings of one installation, by their names in `Settings`."""


@dataclass(frozen=True)
class Server:
    pid: int
    url: str
    key: str
    start_seconds: float
    client: Any
    multipart: Callable[..., bytes]

    def call(self, method: str, path: str, photos: Sequence[bytes] = (), *, match: bool = True, **fields: Any) -> Any:
        """Return the response body. An error or a decision other than `match` exits, since it would skew a timing."""
        name = "image" if path in ("/detect", "/previews") else "images"
        body = self.multipart(fields, [(name, photo) for photo in photos]) if photos or fields else None
        status, response = self.client.call(method, path, body)
        if status >= 300 or response.get("match", match) != match:
            raise SystemExit(f"{method} {path} answered {status}: {response}")
        return response

    def read_memory_megabytes(self) -> float:
        """Return the resident set size of the largest process, including shared pages."""
        pids = [self.pid, *Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return max(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))) * 1024 / 1e6


@dataclass(frozen=True)
class BenchmarkEnvironment:
    directory: Path
    shared: Path
    peer_python: Path | None
    postgres: str | None
    smoke: bool
    engines: Sequence[EngineName]
    peers: Sequence[str]

    @property
    def tools(self) -> Path:
        return self.shared / "tools"

    @property
    def databases(self) -> list[str]:
        return ["SQLite", "PostgreSQL"] if self.postgres else ["SQLite"]

    def scale_count(self, count: int) -> int:
        return max(count // 100, 1) if self.smoke else count

    @contextmanager
    def create_site(self, engine: str = "builtin", database: str = "SQLite") -> Iterator[SiteSettings]:
        """An empty installation with default settings."""
        site = {"engine": engine, "data_dir": Path(mkdtemp(dir=self.directory)), "model_dir": self.shared / "models"}
        if database == "SQLite":
            yield site
            return
        name, url = f"evenlight_speed_{secrets.token_hex(4)}", make_url(str(self.postgres))
        with psycopg.connect(str(self.postgres), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
            try:
                yield site | {"database_url": url.set(database=name).render_as_string(hide_password=False)}
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def serve(
        self, site: SiteSettings, command: Sequence[str | Path] = (*EVENLIGHT_COMMAND, "serve")
    ) -> Iterator[Server]:
        """Run a server, with its log going to a file. Ours must have no key yet, so that it prints a stored one."""
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            port = probe_socket.getsockname()[1]
        url, tool = f"http://127.0.0.1:{port}", runpy.run_path(str(self.tools / "client.py"))
        with NamedTemporaryFile(dir=self.directory) as file:
            log, started = Path(file.name), time.perf_counter()
            process = subprocess.Popen(
                [*command, "--port", str(port)], env=build_variables(site), stdout=file, stderr=file
            )
            try:
                while not _is_ready(tool["Client"](url, "")):
                    if process.poll() is not None or time.perf_counter() - started > STARTUP_TIMEOUT_SECONDS:
                        raise SystemExit(
                            f"The server did not become ready. Its output ends:\n{log.read_text()[-4000:]}"
                        )
                    time.sleep(0.01)
                seconds = time.perf_counter() - started
                key = next(iter(re.findall(r"evl_[\w-]+", log.read_text())), "none")
                yield Server(process.pid, url, key, seconds, tool["Client"](url, key), tool["multipart"])
            finally:
                process.terminate()
                process.wait()


def create_environment_parser(module: str, description: str | None, parts: Sequence[str]) -> argparse.ArgumentParser:
    parser = create_parser(module, description)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run (all)")
    parser.add_argument("--engines", nargs="*", choices=ENGINE_NAMES, default=ENGINES, help="(builtin and full)")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[*PEERS], help="with --peer-python (all)")
    parser.add_argument("--peer-python", type=Path, help="the peers' interpreter; without it they are left out")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, to see that it runs; figures mean nothing")
    return parser


@contextmanager
def open_environment(args: argparse.Namespace, postgres: str | None = None) -> Iterator[BenchmarkEnvironment]:
    """Yield an environment in a temporary directory. The shell's settings are unset, so defaults are measured."""
    if args.smoke and args.write:
        raise SystemExit("A smoke run's figures do not belong in the docs.")
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[name]
    peers = tuple(args.peers) if args.peer_python else ()
    with TemporaryDirectory(prefix="evenlight-benchmark-") as directory:
        yield BenchmarkEnvironment(
            Path(directory), args.shared.resolve(), args.peer_python, postgres, args.smoke, tuple(args.engines), peers
        )


def build_variables(site: SiteSettings) -> dict[str, str]:
    return os.environ | {f"{PREFIX}{name.upper()}": str(value) for name, value in site.items()}


def measure_milliseconds(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    return 1000 * (time.perf_counter() - started)


def _is_ready(client: Any) -> bool:
    with suppress(ConnectionError):
        return bool(client.call("GET", "/readyz")[0] == 200)
    return False
