"""The PostgreSQL upgrade in docker-compose.yml. Its commands run without Docker, on substituted paths.

Set TEST_NEW_POSTGRES_BIN to upgrade to another major version than the one in TEST_POSTGRES_BIN.
"""

import os
import shutil
from pathlib import Path

import pytest
import yaml
from harness import only_linux, only_sqlite

pytestmark = [only_linux, only_sqlite]

CHECKOUT = Path(__file__).resolve().parents[2]
SERVICES = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def run_service(cluster):
    """Runs a Compose service's entrypoint, with each of its mounts replaced by a local path."""
    sources = {"database": cluster.data_directory, "database-socket": cluster.directory}
    sources["./docker"] = shutil.copytree(CHECKOUT / "docker", cluster.directory / "docker")

    def run_entrypoint(name, *, check=True):
        command = SERVICES[name]["entrypoint"]
        for source, target, *_ in (mount.split(":") for mount in SERVICES[name]["volumes"]):
            command = [argument.replace(target, str(sources[source])) for argument in command]
        return cluster.run_program(*command, check=check)

    return run_entrypoint


def test_an_old_volume_is_refused_until_it_is_upgraded_and_then_has_all_its_data(
    cluster, run_service, start_app, create_key, alice
):
    api, key = start_app(), create_key("verify")
    api.enroll_all(Søren=alice[:2])
    expected_users = api.get("/users").json()
    assert "still running" in run_service("dump-database", check=False).stderr
    cluster.crash()
    refusal = run_service("database", check=False)
    assert (refusal.returncode, "docker compose run --rm upgrade-database" in refusal.stderr) == (1, True)

    run_service("dump-database")
    cluster.bin_directory = os.environ.get("TEST_NEW_POSTGRES_BIN", cluster.bin_directory)
    dump_path = cluster.data_directory / "upgrade" / "dump"
    dump = dump_path.read_bytes()
    dump_path.write_bytes(dump[:-1000])
    assert "pg_restore: error" in run_service("upgrade-database", check=False).stderr
    assert run_service("database", check=False).stderr == refusal.stderr

    dump_path.write_bytes(dump)
    run_service("upgrade-database")
    assert "needs no upgrade" in run_service("dump-database").stdout
    assert "docker-entrypoint.sh" in run_service("database", check=False).stderr  # Only the image has it.
    [new_directory] = cluster.data_directory.glob("*/docker")
    major_version = (new_directory / "PG_VERSION").read_text().strip()
    assert {path.name for path in cluster.data_directory.iterdir()} == {major_version, "previous"}

    cluster.data_directory = new_directory
    cluster.start()
    api = start_app()
    assert api.get("/users").json() == expected_users
    assert api.with_key(key).is_match("Søren", alice[3])
    assert api.get_outcomes("Søren") == ["done", "match"]
