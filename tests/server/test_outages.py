"""A database that is down, read-only or out of space: 503, never a decision, and no restart needed."""

import shutil

import pytest
from harness import get_error, only_linux, only_postgres, only_sqlite

from service.store import postgres


def assert_unavailable(api, alice, bob):
    responses = api.verify("alice", alice[1]), api.verify("alice", bob[0]), api.enroll("bob", bob[:1])
    for response in (*responses, api.delete_user("alice"), api.get("/readyz")):
        assert get_error(response) == (503, "database_unavailable")
        assert response.headers["retry-after"]
    assert api.get("/healthz").status_code == 200


def assert_recovered(api, alice, bob):
    assert api.is_match("alice", alice[1])
    assert api.enroll("bob", bob[:1]).status_code == 201
    assert api.get("/readyz").status_code == 200


@only_postgres
@pytest.mark.parametrize(
    ("change", "undo"), [("NOLOGIN", "LOGIN"), ("SET default_transaction_read_only = on", "RESET ALL")]
)
def test_the_service_recovers_from_a_postgres_outage(api, database, create_key, alice, bob, change, undo):
    api = api.with_key(create_key("admin"))
    api.enroll_all(alice=alice[:1])
    with database.alter_role(change, undo):
        assert_unavailable(api, alice, bob)
    assert_recovered(api, alice, bob)


@only_linux
@only_sqlite
def test_the_service_recovers_from_sqlite_write_errors(database, start_server, alice, bob):
    import resource

    server = start_server()
    server.api.enroll_all(alice=alice[:1])
    [worker] = server.worker_pids
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, limits[1]))  # The log's writes fail as well.
    assert_unavailable(server.api, alice, bob)
    resource.prlimit(worker, resource.RLIMIT_FSIZE, limits)
    assert_recovered(server.api, alice, bob)
    assert database.execute_sql("PRAGMA integrity_check") == [("ok",)]


@only_sqlite
def test_a_nearly_full_disk_fails_readiness_and_withholds_every_result(api, monkeypatch, alice, bob):
    api.enroll_all(alice=alice[:1])
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=20_000))
    for response in (
        api.get("/readyz"),
        api.verify("alice", bob[0]),
        api.verify("alice", alice[1]),
        api.post_images("/identify", alice[1:2]),
    ):
        assert get_error(response) == (503, "database_unavailable")


@only_linux
@only_sqlite
def test_a_quota_with_room_for_a_match_but_not_a_mismatch_releases_neither(
    database, start_server, create_key, alice, bob
):
    import resource

    server = start_server()
    server.api.enroll_all(alice=alice[:1])
    api, wal_path = server.api.with_key(create_key("verify")), database.data_dir / "evenlight.db-wal"
    initial_size = wal_path.stat().st_size
    assert api.is_match("alice", alice[1])
    match_bytes = wal_path.stat().st_size - initial_size
    [worker] = server.worker_pids
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (initial_size + 2 * match_bytes, limits[1]))
    for photo in (bob[0], alice[1], bob[1], alice[1]):
        assert get_error(api.verify("alice", photo)) == (503, "database_unavailable")
    resource.prlimit(worker, resource.RLIMIT_FSIZE, limits)
    assert api.is_match("alice", alice[1])


@only_postgres
def test_postgres_releases_no_match_after_a_mismatch_found_the_disk_full(
    api, database, create_key, monkeypatch, alice, bob
):
    api.enroll_all(alice=alice[:1])
    api = api.with_key(create_key("verify"))
    raise_disk_full = "BEGIN RAISE disk_full; END"
    database.execute_sql(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS '{raise_disk_full}'")
    database.execute_sql("CREATE TRIGGER fail BEFORE INSERT ON throttles EXECUTE FUNCTION fail()")
    with monkeypatch.context() as patch:
        patch.setattr(postgres, "_SPACE_PROBE", f"DO '{raise_disk_full}'")
        for photo in (bob[0], alice[1]):
            assert get_error(api.verify("alice", photo)) == (503, "database_unavailable")
    assert api.is_match("alice", alice[1])
