"""Erasure records."""

from harness import DAY_SECONDS


def list_key_names(api, **params):
    return [erasure["key_name"] for erasure in api.get("/erasures", **params).raise_for_status().json()["erasures"]]


def test_an_erasure_is_recorded_and_found_by_its_id_in_its_tenant(
    api, database, create_key, run_cli, advance_clock, alice
):
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    assert list_key_names(api, user_id="alice") == []
    api.enroll_all(alice=alice[:1], bob=alice[:1])
    acme.enroll_all(alice=alice[:1])
    api.with_key(create_key("delete")).delete_user("alice").raise_for_status()
    assert api.delete_user("alice").status_code == 404
    assert list_key_names(acme) == list_key_names(acme, user_id="alice") == []

    api.enroll_all(alice=alice[:1])
    advance_clock(2 * DAY_SECONDS)
    run_cli("purge", "--days", "1", "--yes")
    assert list_key_names(api, user_id="alice") == ["evenlight purge", "delete"]
    assert list_key_names(api, user_id="Alice") == []
    first = api.get("/erasures", limit=2).json()
    assert [erasure.keys() for erasure in first["erasures"]] == [{"id", "at", "key_name"}] * 2
    assert list_key_names(api, cursor=first["next"]) == ["delete"]
    assert len(database.execute_sql("SELECT DISTINCT digest FROM erasures")) == 3  # Each tenant has its own hash key.


def test_profiles_erasures_and_webhooks_survive_rotation_and_a_restore(
    database, create_database, run_cli, start_app, create_webhook, receiver, monkeypatch, advance_clock, tmp_path, alice
):
    receiver.respond = lambda _: 500
    create_webhook("user.deleted")
    api = start_app()
    api.enroll("alice", alice[:3], name="Alice", metadata='{"desk": 7}', expires_at="2999-01-01")
    api.enroll_all(erased=alice[:1])
    api.delete_user("erased")
    expected = api.get_user("alice")
    run_cli("keys", "rotate")
    run_cli("backup", tmp_path / "backup")
    database.execute_sql("DELETE FROM outbox")

    monkeypatch.setenv("EVENLIGHT_ENCRYPTION_KEY", (database.data_dir / "encryption.key").read_text().split()[0])
    target = create_database("postgres" if database.url.startswith("sqlite") else "sqlite")
    assert "Webhooks that deliver again: 1." in run_cli("restore", tmp_path / "backup")
    receiver.deliveries.clear()
    advance_clock(60)
    api = start_app()
    assert api.get("/users").json() == {"users": [expected], "total": 1, "next": None}
    assert list_key_names(api, user_id="erased") == ["environment"]
    assert receiver.wait_for_events(1)[0]["data"]["user_id"] == "erased"
    assert api.post_images("/identify", alice[3:4]).json()["name"] == "Alice"
    assert len(target.execute_sql("SELECT * FROM search_codes")) == 1
