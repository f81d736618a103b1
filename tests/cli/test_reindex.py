"""Moving users between engines."""

import pytest
from harness import only_sqlite

from service.usecases.users import reindex


@pytest.fixture
def classic_api(start_app, alice, bob, carol):
    """A running service whose users were enrolled by the classic engine."""
    api = start_app(engine="classic")
    api.enroll_all(alice=alice[:2], bob=bob[:2], carol=carol[:2])
    return api


@pytest.fixture
def after_each_rebuild(monkeypatch):
    """Rebuilds in this process, calling a function between each user's rebuilding and storing."""

    def install(interfere, batch=16):
        def map_in_this_process(function, items, *, setup, **_):
            engine = setup()
            for item in items:
                result = function(engine, item)
                for user, _ in item:
                    interfere(user.user_id)
                yield item, result

        monkeypatch.setattr(reindex, "map_in_processes", map_in_this_process)
        monkeypatch.setattr(reindex, "BATCH_SIZE", batch)

    return install


def list_engines(api, user_id):
    return sorted(template["engine"] for template in api.get_user(user_id, "/export")["templates"])


def test_new_templates_are_built_beside_the_old_while_the_service_runs(classic_api, start_app, run_cli, alice, bob):
    classic_api.set_target_far("alice", 0.002)
    assert "Rebuilt: 3. Not moved: 0." in run_cli("reindex")
    assert list_engines(classic_api, "alice") == ["builtin", "classic"]
    assert classic_api.is_match("alice", alice[3])

    builtin_api = start_app()
    fresh = builtin_api.enroll("fresh", alice[:2], target_far=0.002).json()
    moved = builtin_api.verify("alice", alice[3]).json()
    assert (moved["match"], moved["target_far"], moved["threshold"]) == (True, 0.002, fresh["threshold"])
    assert not builtin_api.is_match("alice", bob[0])

    assert "Rebuilt: 0." in run_cli("reindex", "--prune")
    assert list_engines(builtin_api, "alice") == ["builtin"]


@only_sqlite
def test_another_engine_does_not_start_without_it(classic_api, start_server):
    server = start_server(wait=False)
    assert server.process.wait() == 2
    assert "`evenlight reindex --engine builtin`" in server.log


def test_it_resumes_and_lists_who_it_could_not_move(classic_api, database, start_app, run_cli, after_each_rebuild):
    def interrupt(user_id):
        if user_id == "bob":
            raise KeyboardInterrupt

    after_each_rebuild(interrupt, batch=1)
    run_cli("reindex", status=130)
    database.execute_sql("DELETE FROM crops WHERE user_ref = (SELECT ref FROM users WHERE user_id = 'carol')")
    rebuilt = []
    after_each_rebuild(rebuilt.append)
    assert run_cli("reindex", status=1).startswith("Not moved: carol: ")
    assert rebuilt == ["bob"]
    start_app()
    run_cli("reindex", "--prune", status=1)
    assert sorted(database.execute_sql("SELECT engine FROM templates")) == [("builtin",), ("builtin",), ("classic",)]


def test_it_never_undoes_a_delete_or_a_replace(classic_api, start_app, run_cli, after_each_rebuild, alice, bob, carol):
    changes = {
        "alice": lambda: classic_api.delete_user("alice"),
        "bob": lambda: classic_api.enroll("bob", alice[:1], mode="replace"),
        "carol": lambda: (classic_api.delete_user("carol"), classic_api.enroll("carol", alice[:1])),
    }
    after_each_rebuild(lambda user_id: changes[user_id]())
    assert "Not moved: bob: Changed meanwhile" in run_cli("reindex", status=1)

    builtin_api = start_app()  # It rebuilds what it lacks at each user's first attempt.
    assert builtin_api.list_user_ids() == ["bob", "carol"]
    for user_id, earlier in (("bob", bob[0]), ("carol", carol[0])):
        assert not builtin_api.is_match(user_id, earlier)
        assert builtin_api.is_match(user_id, alice[1])
        assert list_engines(builtin_api, user_id) == ["builtin", "classic"]


@only_sqlite
def test_a_user_whom_the_service_rebuilt_first_costs_no_other_their_template(
    classic_api, start_app, run_cli, after_each_rebuild, bob
):
    builtin_api = start_app()
    after_each_rebuild(lambda _: builtin_api.verify("bob", bob[2]))
    assert "engine: 3. Rebuilt: 2. Not moved: 0." in run_cli("reindex")


@only_sqlite
def test_it_takes_every_tenant_or_one(classic_api, run_cli, create_key, after_each_rebuild, alice):
    acme = classic_api.with_key(create_key("admin", "--tenant", "acme"))
    acme.enroll_all(alice=alice[:1])
    after_each_rebuild(lambda _: None)
    assert "Rebuilt: 3." in run_cli("reindex", "--tenant", "default")
    assert list_engines(acme, "alice") == ["classic"]
    assert "Rebuilt: 1." in run_cli("reindex")
    assert list_engines(acme, "alice") == ["builtin", "classic"]


@only_sqlite
def test_prune_keeps_the_templates_that_the_service_uses(classic_api, database, run_cli, monkeypatch):
    rows = database.read_user_rows()
    assert "last started with the classic engine" in run_cli("reindex", "--prune", status=2)
    monkeypatch.setenv("EVENLIGHT_NORMALIZATION", "norm1")
    assert "other models" in run_cli("reindex", "--engine", "classic", "--prune", status=2)
    assert database.read_user_rows() == rows
