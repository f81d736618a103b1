"""`evenlight tenants list` and `erase`."""

from harness import get_error, only_sqlite

from service.store.tables import metadata


def test_erasing_a_tenant_removes_every_row_of_that_tenant_alone(api, database, run_cli, create_key, alice, bob):
    def read_rows():
        return {
            name: set(database.execute_sql(f"SELECT * FROM {name}")) for name in metadata.tables if name != "upkeep"
        }

    api.with_key(create_key("admin")).enroll_all(sam=alice[:1])
    before = read_rows()
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    acme.enroll("sam", bob[:1], {"Idempotency-Key": "1"}).raise_for_status()
    acme.enroll_all(kim=bob[1:2])
    assert not acme.is_match("sam", alice[0])
    assert acme.post_images("/identify", alice[:1]).json()["user_id"] is None
    acme.call("POST", "/sessions", json={"action": "identify"}).raise_for_status()
    listed = run_cli("tenants", "list").splitlines()
    assert [line.split() for line in listed[1:3]] == [["acme", "1", "2"], ["default", "1", "1"]]

    assert "Would erase acme (keys: 1, users: 2)" in run_cli("tenants", "erase", "acme")
    assert acme.list_user_ids() == ["kim", "sam"]
    run_cli("tenants", "erase", "acme", "--yes")
    assert read_rows() == before
    assert get_error(acme.get("/users")) == (401, "unauthorized")
    assert "No tenant is named acme" in run_cli("tenants", "erase", "acme", "--yes", status=2)


@only_sqlite
def test_an_erased_tenant_s_users_leave_no_id_on_the_disk(api, database, run_cli, create_key, alice):
    api.with_key(create_key("enroll", "--tenant", "acme")).enroll_all(marguerite=alice[:1])
    assert b"marguerite" in database.read_disk_bytes()
    run_cli("tenants", "erase", "acme", "--yes")
    assert b"marguerite" not in database.read_disk_bytes()
