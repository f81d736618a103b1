"""How a worker loads its gallery, and keeps it current."""

import time
from threading import Event

import pytest
from harness import get_error, only_sqlite, run_concurrently, wait_until

from service.engine import Gallery
from service.store import galleries
from service.usecases.identification import gallery


def search_photo(api, photo):
    result = api.post_images("/identify", [photo]).raise_for_status().json()
    return result["user_id"], result["users"]


def test_searches_wait_for_a_slow_load_that_reads_no_templates(start_app, monkeypatch, alice, bob, carol):
    people = {"alice": alice, "bob": bob, "carol": carol}
    api = start_app()
    api.enroll_all(**{user_id: photos[:3] for user_id, photos in people.items()})
    list_changes = galleries.list_changes

    def list_changes_slowly(*args, **kwargs):
        time.sleep(0.03)  # Longer than a time slice, so that the searches take turns loading.
        return list_changes(*args, **kwargs)

    monkeypatch.setattr(galleries, "list_changes", list_changes_slowly)
    monkeypatch.setattr(gallery, "PAGE_SIZE", 1)
    monkeypatch.setattr(gallery, "LOAD_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(Gallery, "build_code", pytest.fail)
    results = run_concurrently(lambda photos=photos: search_photo(api, photos[3]) for photos in people.values())
    assert results == [(user_id, 3) for user_id in people]


def test_changes_on_another_replica_are_applied_without_a_reload(start_app, alice, bob, carol):
    api, replica = start_app(), start_app()
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    assert search_photo(replica, alice[3]) == ("alice", 2)
    index = replica.http.app.state.runtime.context.gallery.index
    api.enroll("alice", carol[:3], mode="replace")
    api.delete_user("bob")
    api.enroll_all(dave=alice[:3])
    assert [search_photo(replica, photos[3]) for photos in (alice, bob, carol)] == [
        ("dave", 2),
        (None, 2),
        ("alice", 2),
    ]
    assert replica.http.app.state.runtime.context.gallery.index is index


@only_sqlite
def test_a_missing_or_damaged_search_code_is_computed_from_the_template(api, database, alice, bob):
    api.enroll_all(alice=alice[:3])
    database.execute_sql("DELETE FROM search_codes")
    api.enroll_all(bob=bob[:3])
    database.execute_sql("UPDATE search_codes SET sealed = :garbage", garbage=bytes(300))
    assert [search_photo(api, photos[3]) for photos in (alice, bob)] == [("alice", 2), ("bob", 2)]


@only_sqlite
def test_a_worker_is_ready_once_it_has_loaded_the_tenants_that_search(start_app, create_key, monkeypatch, alice):
    api = start_app()
    api.enroll_all(alice=alice[:1])
    api.with_key(create_key("enroll", "--tenant", "acme")).enroll_all(alice=alice[:1])
    create_key("identify")
    released, list_changes = Event(), galleries.list_changes
    monkeypatch.setattr(
        galleries, "list_changes", lambda *args, **kwargs: released.wait(60) and list_changes(*args, **kwargs)
    )
    restarted = start_app()
    assert get_error(restarted.get("/readyz")) == (503, "overloaded")
    released.set()
    wait_until(lambda: restarted.get("/readyz").is_success)
    caches = restarted.http.app.state.runtime.context.galleries
    assert {tenant: len(cache.index) for tenant, cache in caches.items()} == {"default": 1}
