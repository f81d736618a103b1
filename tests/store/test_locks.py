"""Lock timeouts and commit deadlines."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from contextvars import copy_context

import pytest
from harness import get_error, only_linux, only_postgres, only_sqlite
from sqlalchemy import delete

from service.errors import DatabaseUnavailableError
from service.settings import load_settings
from service.store import postgres, tables, users
from service.store.database import COMMIT_DEADLINE
from service.store.schema import open_database

UNAVAILABLE = (503, "database_unavailable")
BUSY_COMMAND = """
import time
from service.cli.database import open_command_database
from service.settings import load_settings

with open_command_database(load_settings()) as database:
    while True:
        with database.transaction():
            print(flush=True)
            time.sleep(0.05)
        time.sleep(0.05)
"""


@pytest.fixture
def store(api, alice, bob):
    """A second database handle, as a command would open, with two enrolled users."""
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    with closing(open_database(load_settings())) as store:
        yield store


@only_postgres
def test_a_lock_on_one_user_blocks_only_that_user(api, database, store, alice, bob, carol):
    with database.engine.begin() as connection:
        connection.exec_driver_sql("SELECT FROM users WHERE user_id = 'alice' FOR UPDATE")
        assert get_error(api.verify("alice", alice[1])) == get_error(api.delete_user("alice")) == UNAVAILABLE
        assert api.is_match("bob", bob[1])
        assert api.enroll("carol", carol[:1]).status_code == 201
        assert api.get("/readyz").status_code == 200
    assert api.is_match("alice", alice[1])


@only_sqlite
def test_a_held_write_lock_fails_writes_with_503_and_does_not_queue_them(api, store, alice, monkeypatch):
    monkeypatch.setattr(type(store), "lock_timeout_seconds", 0.1)
    with store.transaction():
        assert get_error(api.delete_user("alice")) == get_error(api.verify("alice", alice[1])) == UNAVAILABLE
        assert api.list_user_ids() == ["alice", "bob"]
    assert api.is_match("alice", alice[1])


@only_postgres
def test_the_server_ends_the_transaction_of_a_stopped_command(api, store, alice, monkeypatch):
    monkeypatch.setattr(postgres, "IDLE_TRANSACTION_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(DatabaseUnavailableError), store.transaction() as session:
        monkeypatch.setattr(postgres, "IDLE_TRANSACTION_TIMEOUT_SECONDS", 5)
        session.execute(delete(tables.users))
        assert api.is_match("alice", alice[1])
    assert api.list_user_ids() == ["alice", "bob"]


def test_nothing_commits_after_the_deadline(api, store):
    def delete_after_deadline():
        COMMIT_DEADLINE.set(time.monotonic() - 1)
        list(users.erase_users(store, users.scan_users(store)))

    with pytest.raises(DatabaseUnavailableError, match="commit deadline"):
        copy_context().run(delete_after_deadline)
    assert api.list_user_ids() == ["alice", "bob"]


@only_linux
@only_sqlite
def test_ctrl_z_suspends_a_command_only_between_transactions(api, store, alice):
    with subprocess.Popen([sys.executable, "-c", BUSY_COMMAND], stdout=subprocess.PIPE, process_group=0) as command:
        try:
            command.stdout.readline()
            command.send_signal(signal.SIGTSTP)
            assert os.WIFSTOPPED(os.waitpid(command.pid, os.WUNTRACED)[1])
            assert api.is_match("alice", alice[1])
        finally:
            command.kill()
