"""What an earlier release stored opens intact in this one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ApiClient, get_error

CHECKOUT = Path(__file__).resolve().parents[2]
RELEASE_COMMITS = [
    "08e4866",  # 0.1.0: schema 0001, record format 1.
    "ce6fe7c",  # 0.3.0: schema 0002, record format 2.
]


@pytest.fixture(scope="module", params=RELEASE_COMMITS)
def released_command(request, tmp_path_factory, skip_or_fail):
    """The released `evenlight` command, with the dependencies that it locked."""
    uv, directory = os.environ.get("UV") or shutil.which("uv"), tmp_path_factory.mktemp("released")
    if not (uv and shutil.which("git")):
        skip_or_fail("needs uv and git")
    archive = subprocess.run(["git", "archive", request.param], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        skip_or_fail(f"needs commit {request.param} from the git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=directory, check=True)
    environment = dict.fromkeys(("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"), str(directory / "venv"))
    install = [uv, "sync", "--frozen", "--no-dev", "--no-compile-bytecode", "--python", sys.executable]
    subprocess.run(install, cwd=directory, env=os.environ | environment, check=True)
    return directory / "venv" / "bin" / "evenlight"


def export_user(api, user_id, reference=None):
    """The user's export. With `reference`, an earlier export, only the fields that it has."""
    export = api.get_user(user_id, "/export")
    entries = [{name: entry[name] for name in entry.keys() - {"id"}} for entry in export["audit"]]
    entries = [entry for entry in entries if entry["action"] != "export"]
    parts = {"user": [export["user"]], "templates": export["templates"], "audit": entries}
    if reference:
        parts = {
            part: [{name: row[name] for name in reference[part][0]} for row in rows] for part, rows in parts.items()
        }
    return parts | {"crops": export["crops"]}


def test_users_keys_and_a_backup_open_after_an_upgrade(
    released_command, database, create_database, start_server, start_app, run_cli, tmp_path, monkeypatch, alice, bob
):
    def run_released(*arguments):
        return subprocess.run([released_command, *arguments], capture_output=True, text=True, check=True).stdout

    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    server = start_server(command=[released_command], lockout_after=1)
    old_api, verify_key = server.api, run_released("keys", "create", "door", "--scope", "verify").strip()
    enrollment = {"user_id": "Søren", "photos": alice[:3], "headers": {"Idempotency-Key": "1"}, "target_far": 0.002}
    first_response = old_api.enroll(**enrollment).json()
    old_api.enroll_all(bob=bob[:2], guessed=bob[:1])
    assert old_api.with_key(verify_key).is_match("Søren", alice[0])
    assert not old_api.is_match("guessed", alice[0])
    database.execute_sql("UPDATE users SET wait_until = 1e11 WHERE user_id = 'guessed'")  # As ten mismatches would.
    expected = {user_id: export_user(old_api, user_id) for user_id in old_api.list_user_ids()}
    tenant_key = expected_photos = None
    if "--tenant" in run_released("keys", "create", "--help"):  # Schema 0002 added tenants and photo ids.
        tenant_key = run_released("keys", "create", "acme", "--scope", "admin", "--tenant", "acme").strip()
        old_api.with_key(tenant_key).enroll_all(bob=alice[:2])
        old_api.with_key(tenant_key).call("DELETE", "/users/bob/photos/0").raise_for_status()
        expected_photos = old_api.with_key(tenant_key).get_user("bob", "/photos")
    run_released("backup", tmp_path / "backup.db")
    server.stop()

    def assert_data_intact():
        api = ApiClient(start_app().http, old_api.key)
        assert {
            user_id: export_user(api, user_id, reference=expected["bob"]) for user_id in api.list_user_ids()
        } == expected
        assert api.enroll(**enrollment).json()["threshold"] == first_response["threshold"]
        assert api.list_user_ids(search="soren") == ["Søren"]
        assert api.with_key(verify_key).is_match("Søren", alice[4])
        assert not api.with_key(verify_key).is_match("Søren", bob[3])
        assert get_error(api.with_key(verify_key).verify("guessed", bob[0]))[1] == "user_locked"
        assert get_error(api.with_key(verify_key).get("/users"))[1] == "forbidden"
        run_cli("keys", "rotate")
        if tenant_key:
            assert api.with_key(tenant_key).get_user("bob", "/photos") == expected_photos
            assert api.with_key(tenant_key).post_images("/identify", alice[1:2]).json()["user_id"] == "bob"
        assert api.enroll("bob", bob[2:3], mode="add").json()["photos"] == 3
        assert api.is_match("bob", bob[4])

    assert_data_intact()
    other_dialect = "postgres" if database.url.startswith("sqlite") else "sqlite"
    shutil.copy(database.data_dir / "encryption.key", create_database(other_dialect).data_dir)
    if tenant_key:  # Its backups have a checksum too.
        (tmp_path / "cut.db").write_bytes((tmp_path / "backup.db").read_bytes()[:-32])
        assert "damaged or cut short" in run_cli("restore", tmp_path / "cut.db", status=2)
    output = run_cli("restore", tmp_path / "backup.db")
    assert all(text in output for text in (f"Users: {4 if tenant_key else 3}", "on or after", "door"))
    assert_data_intact()
