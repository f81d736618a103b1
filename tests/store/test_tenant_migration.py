"""Schema 0001 had no tenants. Its rows are written here as release 0.1.0 wrote them."""

import base64
import hashlib
import time

from alembic import command
from alembic.config import Config
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import MetaData

from service.engine import load_engine, pack_crop
from service.settings import load_settings
from service.store.schema import get_migrations_directory

KEY = bytes(range(32))
KEY_ID = hashlib.sha256(b"evenlight key id" + KEY).digest()[:8]


def encrypt_crop(user_id, crop, nonce):
    header = b"\x01" + KEY_ID
    return header + nonce + AESGCM(KEY).encrypt(nonce, crop, header + f"crops/{user_id}".encode())


def populate_schema_0001(connection, crops):
    config, schema, now = Config(), MetaData(), time.time()
    config.set_main_option("script_location", str(get_migrations_directory()))
    config.attributes["connection"] = connection
    command.upgrade(config, "0001")
    schema.reflect(connection)

    def insert_row(table, **row):
        connection.execute(schema.tables[table].insert(), row)

    insert_row("installation", id=1, key_id=KEY_ID.hex())
    insert_row(
        "api_keys", name="old", digest=hashlib.sha256(b"old-key").digest(), scopes="admin", created_at=now, wait_until=0
    )
    for ref, user_id in enumerate(["Søren", "Łukasz"], start=1):
        state = {
            "revision": 1,
            "photos": len(crops),
            "created_at": now,
            "enrolled_at": now,
            "failures": 2,
            "wait_until": 0,
        }
        insert_row("users", ref=ref, user_id=user_id, folded_id=user_id.lower(), **state)
        insert_row(
            "audit",
            user_ref=ref,
            at=now,
            action="create",
            outcome="done",
            key_name="old",
            engine="builtin",
            model_id="old",
        )
        for position, crop in enumerate(crops):
            insert_row(
                "crops", user_ref=ref, position=position, sealed=encrypt_crop(user_id, crop, bytes([ref, position] * 6))
            )


def test_keys_and_users_migrate_to_the_default_tenant_intact(database, start_app, create_key, alice):
    engine = load_engine(load_settings().build_engine_config())
    with database.engine.begin() as connection:
        populate_schema_0001(connection, [pack_crop(engine.detect_face(photo).crop) for photo in alice[:2]])

    api = start_app(encryption_key=base64.b64encode(KEY).decode()).with_key("old-key")
    assert [api.get("/key").json()[field] for field in ("tenant", "require_challenge")] == ["default", False]
    assert [api.list_user_ids(search=text) for text in ("", "soren", "lukasz")] == [
        ["Łukasz", "Søren"],
        ["Søren"],
        ["Łukasz"],
    ]
    assert [entry["user_id"] for entry in api.get("/audit").json()["entries"]] == ["Łukasz", "Søren"]
    assert api.get_user("Søren")["failures"] == 2
    assert api.is_match("Søren", alice[2])
    api.enroll("Søren", alice[3:4], mode="add").raise_for_status()
    *migrated_ids, added_id = (photo["id"] for photo in api.get_user("Søren", "/photos")["photos"])
    assert (migrated_ids, added_id > 1) == ([0, 1], True)

    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    assert acme.list_user_ids() == []
    acme.enroll_all(Søren=alice[:1])
    api.delete_user("Søren")
    assert database.execute_sql("SELECT count(*) FROM crops") == [(3,)]
