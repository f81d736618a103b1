"""Listing, reading, exporting and deleting users, and their ids."""

import base64
import io
import unicodedata

from harness import build_user_path, get_error, only_linux, only_sqlite
from PIL import Image

USER_IDS = [
    "ana+door@example.org",
    "Sánchez",
    "김민준",
    "who? 100% me #1",
    "a%2Fb",
    " padded ",
    "'; DROP TABLE users; --",
    "<img src=x>\\",
    "محمد\u200cعلی",
    "😀" * 255,
]


def test_any_printable_id_works_on_every_route_in_either_normal_form(database, start_server, alice):
    api = start_server().api  # The test client would decode a path twice.
    for user_id in USER_IDS:
        decomposed = unicodedata.normalize("NFD", user_id)
        assert api.enroll(decomposed, alice[:1]).json()["user_id"] == user_id
        assert api.list_user_ids() == api.list_user_ids(search=decomposed[:9]) == [user_id]
        for spelling in {user_id, decomposed}:
            assert api.is_match(spelling, alice[1])
            assert (
                api.set_target_far(spelling, 0.01).json()["user_id"]
                == api.unlock_user(spelling).json()["user_id"]
                == user_id
            )
            assert api.get_user(spelling, "/threshold")["user_id"] == user_id
            assert api.get_user(spelling, "/export")["user"] == api.get_user(spelling)
            assert "match" in api.get_outcomes(spelling)
        assert api.delete_user(decomposed).status_code == 204
    assert api.list_user_ids() == []


@only_sqlite
def test_other_ids_are_rejected(api, alice):
    api.enroll_all(alice=alice[:1])
    for user_id in ("alice/export", "x" * 256, "alice\n", "nul\0", "\u202eecila"):
        assert get_error(api.enroll(user_id, alice[:1])) == (422, "invalid_request")
        assert get_error(api.get(build_user_path(user_id))) == (422, "invalid_request")
    for user_id in ("", ".", ".."):
        assert get_error(api.enroll(user_id, alice[:1])) == (422, "invalid_request")


def test_users_are_paged_in_one_order_and_searched_as_plain_text(api, alice):
    user_ids = ["100%", "a_b", "Ángela", "axb", "Łukasz", "Søren", "Zoe", "zoe"]
    api.enroll_all(**dict.fromkeys(reversed(user_ids), alice[:1]))
    first = api.get("/users", limit=4).json()
    second = api.get("/users", limit=4, cursor=first["next"]).json()
    assert [user["user_id"] for user in first["users"] + second["users"]] == user_ids
    assert (first["total"], second["total"], second["next"]) == (8, 8, None)
    found = {text: api.list_user_ids(search=text) for text in ("%", "_", "ZOE", "angel", "/")}
    assert found == {"%": ["100%"], "_": ["a_b"], "ZOE": ["Zoe", "zoe"], "angel": ["Ángela"], "/": []}
    assert api.list_user_ids(search="lukasz") + api.list_user_ids(search="soren") == ["Łukasz", "Søren"]
    assert get_error(api.get("/users", search="\0")) == (422, "invalid_request")


def test_an_unlock_key_can_ask_who_is_locked_out_but_not_who_is_enrolled(
    start_app, create_key, advance_clock, alice, bob
):
    api = start_app(lockout_after=1)
    api.enroll_all(**dict.fromkeys(["ann", "lee", "wen", "wim"], alice[:1]))
    for user_id in ["wim"] + ["lee"] * 10:
        api.verify(user_id, bob[0])
        advance_clock(3601)
    api.verify("wen", bob[0])
    found = {status: api.list_user_ids(status=status) for status in ("active", "waiting", "locked")}
    assert found == {"active": ["ann", "wim"], "waiting": ["wen"], "locked": ["lee"]}
    assert api.get("/users", status="active", search="w").json()["total"] == 1

    desk = api.with_key(create_key("unlock"))
    lee = api.get_user("lee") | {"metadata": None}
    assert desk.get("/users", status="locked").json() == {"users": [lee], "total": 1, "next": None}
    assert get_error(desk.get("/users")) == get_error(desk.get("/users", status="active")) == (403, "forbidden")


def test_an_unknown_user_is_404_on_every_route(api):
    reads = [
        api.get(build_user_path("nobody", suffix)) for suffix in ("", "/threshold", "/audit", "/export", "/photos")
    ]
    writes = [api.delete_user("nobody"), api.unlock_user("nobody"), api.set_target_far("nobody", 0.01)]
    assert {get_error(response) for response in reads + writes} == {(404, "unknown_user")}


def test_delete_removes_every_row_of_that_user_alone(api, database, alice, bob):
    api.enroll_all(bob=bob[:1])
    bobs_rows = database.read_user_rows()
    api.enroll("alice", alice[:2], {"Idempotency-Key": "1"})
    api.verify("alice", alice[3])
    assert api.delete_user("alice").status_code == 204
    assert database.read_user_rows() == bobs_rows
    assert get_error(api.verify("alice", alice[3])) == (404, "unknown_user")


def test_export_holds_the_crops_the_template_and_the_trail(api, alice):
    api.enroll_all(alice=alice[:2])
    api.verify("alice", alice[3])
    response = api.get("/users/alice/export")
    export = response.json()
    crops = [base64.b64decode(uri.removeprefix("data:image/png;base64,")) for uri in export["crops"]]
    assert [Image.open(io.BytesIO(crop)).size for crop in crops] == [(160, 160)] * 2
    assert api.post_images("/compare", [alice[0], crops[0]]).json()["match"]
    assert [template["model_id"] for template in export["templates"]] == [api.get("/readyz").json()["model_id"]]
    assert [entry["action"] for entry in export["audit"]] == ["export", "verify", "create"]
    assert response.headers["cache-control"] == "no-store"


@only_linux
@only_sqlite
def test_a_long_trail_is_exported_without_being_held_in_memory(database, start_server, alice):
    server = start_server()
    server.api.enroll_all(alice=alice[:1])
    server.api.get_user("alice", "/export")
    columns = "tenant, user_ref, at, action, outcome, key_name, engine, model_id"
    for _ in range(15):
        database.execute_sql(f"INSERT INTO audit ({columns}) SELECT {columns} FROM audit")
    before = server.peak_memory_megabytes
    ids = [entry["id"] for entry in server.api.get_user("alice", "/export")["audit"]]
    assert ids == [entry_id for (entry_id,) in database.execute_sql("SELECT id FROM audit ORDER BY id DESC")]
    assert server.peak_memory_megabytes - before < 25  # Held whole, these 65,537 entries take over 200.
