"""No key sees or changes another tenant's users."""

from harness import get_error

from service.store import outbox
from service.store.tables import metadata

VARYING = {"request_id", "id", "tenant", "session_id", "token", "url"}
"""With the times, these differ between any two runs."""


def call_every_route(api, photos):
    """Call whatever /openapi.json lists, about the user alice and her face: before enrolling her, and after."""
    fields = {"user_id": "alice", "target_far": 0.001, "unique": True, "action": "enroll"}
    routes = [
        (method.upper(), path.format(user_id="alice", photo=0, session_id="none"), operation)
        for path, operations in api.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
        if not path.endswith("/frames")  # It takes no key.
    ]
    routes.sort(key=lambda route: (route[1] == "/enroll", route[0] == "DELETE", route[1] == "/users/alice"))
    answers = []
    for method, path, operation in routes + routes[:-1]:
        content = operation.get("requestBody", {}).get("content", {})
        media_type = "multipart/form-data" if "multipart/form-data" in content else next(iter(content), None)
        names = content[media_type]["schema"]["properties"] if content else {}
        values = {name: value for name, value in fields.items() if name in names}
        if files := [("images", photo) for photo in photos if "images" in names]:
            body = {"data": values, "files": files}
        elif "image" in names and path != "/sessions":
            body = {"data": values, "files": {"image": photos[0]}}
        else:
            body = {"json": values} if content else {}
        response = api.call(method, path, {"Idempotency-Key": "1"}, **body)
        assert response.is_success or response.status_code in (403, 404, 409), (method, path, response.text)
        answers.append((method, path, response.status_code, read_body(response)))
    return answers


def read_body(response):
    return (
        strip_varying_fields(response.json())
        if "json" in response.headers.get("content-type", "") and response.content
        else None
    )


def strip_varying_fields(value):
    if isinstance(value, dict):
        return {
            name: strip_varying_fields(part)
            for name, part in value.items()
            if name not in VARYING and not name.endswith("_at") and name != "at"
        }
    return [*map(strip_varying_fields, value)] if isinstance(value, list) else value


def read_default_tenant_rows(database):
    owned = {"tenant": "tenant = 'default'", "user_ref": "user_ref IN (SELECT ref FROM users WHERE tenant = 'default')"}
    return {
        (name, column): set(database.execute_sql(f"SELECT * FROM {name} WHERE {condition}"))
        for name, table in metadata.tables.items()
        for column, condition in owned.items()
        if column in table.columns
    }


def test_every_route_answers_as_if_no_other_tenant_existed(
    start_app, database, create_key, create_webhook, monkeypatch, alice, bob
):
    monkeypatch.setattr(outbox, "list_due_queues", lambda _: [])  # Delivery would change the rows.
    api = start_app(slow_key_after=2)
    alone = call_every_route(api.with_key(create_key("admin", "--tenant", "first")), alice[:2])
    assert {status for _, path, status, _ in alone if path.startswith("/users/")} == {200, 204, 404}

    # The same id, face, key name and Idempotency-Key, in the tenant that an unscoped route would fall back on.
    other_tenant = api.with_key(create_key("admin"))
    create_webhook("attempt.matched")
    other_tenant.enroll_all(erased=alice[:1])
    other_tenant.delete_user("erased").raise_for_status()
    other_tenant.enroll(
        "alice", alice[:2], {"Idempotency-Key": "1"}, name="Alice", metadata='{"a": 1}'
    ).raise_for_status()
    other_tenant.enroll_all(twin=alice[2:3], bob=bob[:1])
    assert [other_tenant.verify("alice", photo).status_code for photo in bob] == [200] * 5 + [429]
    door = api.with_key(create_key("verify"))
    assert [door.is_match(user_id, bob[1]) for user_id in ("bob", "twin")] == [True, False]
    door.call("POST", "/sessions", json={"action": "verify", "user_id": "bob"}).raise_for_status()
    rows = read_default_tenant_rows(database)
    assert all(rows.values()), "every table must hold something to leak"

    assert call_every_route(api.with_key(create_key("admin", "--tenant", "second")), alice[:2]) == alone
    assert read_default_tenant_rows(database) == rows


def test_one_id_is_two_users_with_their_own_faces_and_failures(api, create_key, alice, bob):
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    api.enroll_all(sam=alice[:1])
    acme.enroll_all(sam=bob[:1])
    assert [api.is_match("sam", alice[1]), acme.is_match("sam", alice[1])] == [True, False]
    assert [api.get_user("sam")["failures"], acme.get_user("sam")["failures"]] == [0, 1]
    assert api.delete_user("sam").status_code == 204
    assert acme.is_match("sam", bob[1])


def test_a_user_moved_to_another_tenant_does_not_decrypt(api, database, create_key, alice):
    keys = {
        "default": api,
        **{name: api.with_key(create_key("admin", "--tenant", name)) for name in ("acme", "globex")},
    }
    for source, destination in (("default", "acme"), ("acme", "default"), ("acme", "globex")):
        keys[source].enroll_all(alice=alice[:1])
        database.execute_sql("UPDATE users SET tenant = :destination", destination=destination)
        assert get_error(keys[destination].verify("alice", alice[1])) == (500, "damaged_record")
        assert get_error(keys[destination].get("/users/alice/photos")) == (500, "damaged_record")
        keys[destination].delete_user("alice").raise_for_status()
