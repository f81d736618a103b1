"""PostgreSQL behind PgBouncer in transaction mode, where each transaction may get another connection."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import only_postgres, run_concurrently, wait_until
from sqlalchemy import make_url

CONFIG = """
[databases]
* = host={url.host} port={port}
[pgbouncer]
unix_socket_dir = {directory}
auth_type = trust
auth_file = {directory}/users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


@pytest.fixture
def pgbouncer(database, skip_or_fail, monkeypatch):
    """Points the environment at a PgBouncer of its own, in front of the database."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        skip_or_fail("needs pgbouncer")
    url = make_url(database.url)
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "users").write_text(f'"{url.username}" "{url.password}"')
        (directory / "config").write_text(CONFIG.format(url=url, port=url.port or 5432, directory=directory))
        user = None
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(directory, user := "nobody")
        with subprocess.Popen([program, directory / "config"], user=user) as process:
            try:
                wait_until((directory / ".s.PGSQL.6432").exists)
                pooler_url = f"postgresql://{url.username}@/{url.database}?host={directory}&port=6432"
                monkeypatch.setenv("EVENLIGHT_DATABASE_URL", pooler_url)
                yield
            finally:
                process.kill()


@only_postgres
def test_the_service_and_its_commands_work_through_pgbouncer(
    pgbouncer, start_app, run_cli, create_key, tmp_path, alice
):
    replicas = [start_app().with_key(create_key(scope)) for scope in ("admin", "verify")]
    admin = replicas[0]
    admin.enroll_all(alice=alice[:2])
    assert all(run_concurrently(partial(api.is_match, "alice", alice[3]) for api in replicas * 12))
    run_cli("keys", "rotate")
    run_cli("backup", tmp_path / "backup.db")
    assert admin.delete_user("alice").status_code == 204
    run_cli("restore", tmp_path / "backup.db")
    assert admin.is_match("alice", alice[3])
