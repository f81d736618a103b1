"""Listing a user's stored photos, and erasing one."""

from harness import get_error, only_sqlite, run_concurrently


def list_photos(api):
    return {photo["id"]: photo["crop"] for photo in api.get_user("alice", "/photos")["photos"]}


def erase_photo(api, photo_id):
    return api.call("DELETE", f"/users/alice/photos/{photo_id}")


def test_erasing_a_photo_leaves_the_template_that_the_others_make(api, alice):
    api.enroll_all(alice=alice[:3], without=[alice[0], alice[2]])
    assert erase_photo(api, list(list_photos(api))[1]).status_code == 204
    export, expected = (api.get_user(user_id, "/export") for user_id in ("alice", "without"))
    assert list(list_photos(api).values()) == export["crops"] == expected["crops"]
    assert export["templates"] == expected["templates"]
    assert (export["user"]["photos"], export["audit"][1]["action"]) == (2, "delete_photo")


def test_an_id_never_comes_to_mean_another_photo(api, alice):
    api.enroll_all(alice=alice[:3])
    first, second, third = before = list_photos(api)
    assert [erase_photo(api, photo_id).status_code for photo_id in (first, third)] == [204, 204]
    api.enroll("alice", alice[3:4], mode="add").raise_for_status()
    assert list_photos(api).items() & before.items() == {(second, before[second])}
    assert get_error(erase_photo(api, third)) == get_error(erase_photo(api, 2**70)) == (404, "unknown_photo")
    api.enroll("alice", alice[:3], mode="replace").raise_for_status()
    assert list_photos(api).keys().isdisjoint(before)


def test_the_last_photo_stays_also_in_a_race(api, alice):
    api.enroll_all(alice=alice[:2])
    responses = run_concurrently(lambda photo_id=photo_id: erase_photo(api, photo_id) for photo_id in list_photos(api))
    assert [get_error(response) for response in responses if response.status_code != 204] == [(409, "last_photo")]
    assert api.is_match("alice", alice[2])


@only_sqlite
def test_the_photo_and_the_template_made_from_it_leave_the_disk(api, database, alice):
    api.enroll_all(alice=alice[:2])
    photo_id = min(list_photos(api))
    records = database.execute_sql(
        "SELECT sealed FROM crops WHERE position = :id UNION SELECT sealed FROM templates", id=photo_id
    )
    fragments = [sealed[-64:] for (sealed,) in records]
    assert [fragment in database.read_disk_bytes() for fragment in fragments] == [True, True]
    erase_photo(api, photo_id)
    assert [fragment in database.read_disk_bytes() for fragment in fragments] == [False, False]
