"""`evenlight keys create`, `list` and `revoke`."""

import pytest
from harness import get_error, only_sqlite


def test_a_key_works_from_its_creation_until_it_is_revoked(api, run_cli):
    key = run_cli("keys", "create", "front-door", "--scope", "unlock", "--scope", "verify").split()[0]
    assert api.with_key(key).get("/key").json()["scopes"] == ["verify", "unlock"]
    listed = run_cli("keys", "list")
    assert listed.splitlines()[1].split()[:2] == ["front-door", "verify,unlock"]
    assert key not in listed
    assert "exists" in run_cli("keys", "create", "front-door", "--scope", "admin", status=2)

    run_cli("keys", "revoke", "front-door")
    assert get_error(api.with_key(key).get("/key")) == (401, "unauthorized")
    assert "No key is named" in run_cli("keys", "revoke", "front-door", status=2)


@only_sqlite
def test_a_lost_admin_key_is_replaced_without_one(api, create_key, alice):
    api.enroll_all(alice=alice[:1])
    assert api.with_key(create_key("admin")).list_user_ids() == ["alice"]


@pytest.mark.parametrize("name", ["environment", "two words", ""])
def test_a_name_that_would_confuse_the_audit_trail_is_rejected(run_cli, name):
    with pytest.raises(SystemExit, match="2"):
        run_cli("keys", "create", name, "--scope", "admin")


def test_tenants_may_give_their_keys_one_name(api, run_cli, create_key):
    default_api = api.with_key(create_key("verify"))
    acme_api = api.with_key(create_key("verify", "--tenant", "acme", "--require-challenge"))
    assert [acme_api.get("/key").json()[field] for field in ("tenant", "require_challenge")] == ["acme", True]
    listed = run_cli("keys", "list", "--tenant", "acme")
    assert listed.splitlines()[1].split()[:4] == ["verify", "verify", "acme", "required"]
    assert "default" not in listed

    assert "acme, default. Choose one with --tenant" in run_cli("keys", "revoke", "verify", status=2)
    run_cli("keys", "revoke", "verify", "--tenant", "acme")
    assert [default_api.get("/key").status_code, acme_api.get("/key").status_code] == [200, 401]
