"""Keys and their scopes."""

import re
from pathlib import Path

import pytest
from harness import NO_FACE, get_error, only_sqlite

from service.store.api_keys import Scope

OPEN_ROUTES = {"GET /healthz", "GET /readyz"}
TOKEN_ROUTE = "POST /sessions/{session_id}/frames"


@pytest.fixture(scope="module")
def documented_scopes():
    """The table of routes in the manual: route -> the scopes that it lists."""
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
    rows = re.findall(r"^\| `([A-Z]+ /[^`]*)` \| ([^|]*) \|", manual, re.MULTILINE)
    return {route: {*Scope} if scopes == "any" else set(scopes.split(", ")) for route, scopes in rows}


@only_sqlite
def test_each_route_admits_the_scopes_that_the_manual_gives_it(api, create_key, documented_scopes):
    paths = api.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}".replace("user_id", "id") for path in paths for method in paths[path]}
    assert routes == set(documented_scopes)
    keys = {scope: create_key(scope) for scope in Scope}
    for route in routes - OPEN_ROUTES - {TOKEN_ROUTE}:
        method, path = route.replace("{id}", "nobody").replace("{session_id}", "none").split()
        query = {"status": "locked"} if path == "/users" else {}
        statuses = {
            scope: api.with_key(key).call(method, path, params=query).status_code for scope, key in keys.items()
        }
        assert {scope for scope, status in statuses.items() if status not in (401, 403)} == documented_scopes[route], (
            route
        )
        assert get_error(api.http.request(method, path)) == (401, "unauthorized")
    assert [api.http.request(*route.split()).status_code for route in OPEN_ROUTES] == [200, 200]


@pytest.mark.parametrize("header", [b"Bearer wrong", b"Bearer ", b"Basic YTpi", b"Bearer \xe9"])
def test_a_wrong_key_is_rejected(api, header):
    response = api.http.get("/users", headers={"Authorization": header})
    assert get_error(response) == (401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


@only_sqlite
def test_a_verify_key_never_sees_scores(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:1])
    door = api.with_key(create_key("verify"))
    own = {"name": "verify", "scopes": ["verify"], "tenant": "default", "require_challenge": False}
    assert door.get("/key").json() == own | {"require_liveness": None, "target_far": 0.001}
    for photo, expected in ((alice[1], True), (bob[0], False)):
        for response in (door.verify("alice", photo), door.post_images("/compare", [alice[0], photo])):
            assert response.json()["match"] is expected
            assert "score" not in response.text
            assert "threshold" not in response.text


@pytest.mark.parametrize("mode", ["add", "replace"])
def test_an_enroll_key_cannot_take_over_an_account(api, create_key, alice, bob, mode):
    desk = api.with_key(create_key("enroll"))
    desk.enroll_all(alice=alice[:1])
    for photos in (bob[:1], [alice[1], *bob[:3]]):
        assert get_error(desk.enroll("alice", photos, mode=mode)) == (403, "not_recognized")
    assert get_error(desk.enroll("alice", [NO_FACE], mode=mode)) == (422, "no_face")
    assert (api.get_user("alice")["photos"], api.get_user("alice")["failures"]) == (1, 2)
    assert not api.is_match("alice", bob[4])
    assert desk.enroll("alice", alice[1:3], mode=mode).status_code == 201


@only_sqlite
def test_an_enroll_key_can_tighten_a_rate_but_not_loosen_it(api, create_key, alice):
    desk = api.with_key(create_key("enroll"))
    assert get_error(desk.enroll("alice", alice[:1], target_far=0.01)) == (403, "forbidden")
    assert desk.enroll("alice", alice[:1], target_far=1e-4).status_code == 201
    assert get_error(desk.enroll("alice", alice[:1], mode="replace", target_far=1e-3)) == (403, "forbidden")
    assert api.get_user("alice")["target_far"] == 1e-4
