"""Which constraint violations are retried, and ids that must not repeat."""

from contextlib import closing

import pytest
from harness import build_user_path, get_error

from service.errors import ConflictError
from service.settings import load_settings
from service.store import users
from service.store.database import MAX_CONSTRAINT_CONFLICTS, IntegrityViolationError, retry_on_conflict
from service.store.faces import MAX_PHOTO_ID
from service.store.schema import open_database


@pytest.mark.parametrize(("user_id", "photos", "try_count"), [("alice", 1, MAX_CONSTRAINT_CONFLICTS), ("bob", None, 1)])
def test_a_violation_that_is_not_a_race_is_not_reported_as_one(database, user_id, photos, try_count):
    calls = []

    def insert_user(user_id, photos):
        calls.append(user_id)
        with store.transaction() as session:
            users.create_user(session, user_id, "default", photos=photos, target_far=None, now=0)

    with closing(open_database(load_settings())) as store:
        insert_user("alice", 1)
        with pytest.raises(ConflictError):
            insert_user("alice", 1)
        calls.clear()
        with pytest.raises(IntegrityViolationError, match="constraint") as caught:
            retry_on_conflict(lambda: insert_user(user_id, photos))
    assert len(calls) == try_count
    assert user_id not in str(caught.value)


def test_a_persistent_violation_is_a_500_and_not_overloaded(api, database, alice, bob):
    api.enroll_all(alice=alice[:1])
    database.execute_sql("CREATE UNIQUE INDEX one_user_per_tenant ON users (tenant)")
    assert get_error(api.enroll("bob", bob[:1])) == (500, "internal_error")


def test_a_reenrolled_user_gets_new_photo_ids(api, alice, bob):
    def list_photo_ids():
        return [photo["id"] for photo in api.get_user("alice", "/photos")["photos"]]

    api.enroll_all(alice=alice[:2])
    stale_ids = list_photo_ids()
    api.delete_user("alice")
    api.enroll_all(alice=bob[:2])
    for photo_id in stale_ids:
        assert get_error(api.call("DELETE", build_user_path("alice", f"/photos/{photo_id}")))[1] == "unknown_photo"
    first_id, second_id = list_photo_ids()
    assert max(stale_ids) < first_id < second_id <= MAX_PHOTO_ID
    assert api.call("DELETE", build_user_path("alice", f"/photos/{first_id}")).status_code == 204
