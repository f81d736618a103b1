"""What a deleted user leaves in SQLite's files."""

import random
import re
import sqlite3
from contextlib import closing

from harness import only_sqlite, wait_until

from service.settings import load_settings
from service.store import users
from service.store.schema import open_database

pytestmark = only_sqlite


def test_a_delete_leaves_neither_the_id_nor_a_record(api, database, alice, bob):
    api.enroll_all(bob=bob[:1])
    api.enroll("alice@example.org", alice[:1], {"Idempotency-Key": "1"})
    api.verify("alice@example.org", bob[0])
    records = database.execute_sql("SELECT sealed FROM crops JOIN users ON ref = user_ref WHERE user_id != 'bob'")
    fragments = [b"alice@", records[0][0][:32], records[0][0][-32:]]
    assert all(fragment in database.read_disk_bytes() for fragment in fragments)
    api.delete_user("alice@example.org")
    assert not [fragment for fragment in fragments if fragment in database.read_disk_bytes()]


def test_a_delete_during_a_long_read_is_erased_after_it(api, database, alice):
    api.enroll_all(alice=alice[:1])
    with closing(sqlite3.connect(database.data_dir / "evenlight.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM users")
        assert api.delete_user("alice").status_code == 204
    wait_until(lambda: b"alice" not in database.read_disk_bytes())


def test_no_copy_of_an_id_outlasts_the_rebalancing_of_many_rows_or_a_crash(api, database, alice):
    api.enroll("alice", alice[:1], {"Idempotency-Key": "1"})
    rng = random.Random(0)
    user_ids = [f"person-{rng.getrandbits(48):012x}" + "x" * rng.randint(0, 200) for _ in range(5000)]
    with closing(open_database(load_settings())) as store:
        with store.transaction() as session:
            created = {
                name: users.create_user(session, name, "default", photos=1, target_far=None, now=0) for name in user_ids
            }
        rng.shuffle(user_ids)
        assert len(list(users.erase_users(store, (created[user_id] for user_id in user_ids[1000:])))) == 4000
    with closing(open_database(load_settings())) as reopened:
        reopened.run_maintenance()
    found = set(re.findall(rb"person-[0-9a-f]{12}", database.read_disk_bytes()))
    assert found == {user_id.rstrip("x").encode() for user_id in user_ids[:1000]}
    assert api.is_match("alice", alice[1])
    assert api.enroll("alice", alice[:1], {"Idempotency-Key": "1"}).status_code == 201
