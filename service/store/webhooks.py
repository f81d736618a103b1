"""Webhooks. The signing secret is encrypted, and so is the URL, which is the credential of many receivers."""

import base64
import json
import secrets
import time
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from service.store.cipher import RecordCipher, TenantOwner
from service.store.database import Database, Reader, build_insert
from service.store.tables import webhooks

SECRET_PREFIX = "whsec_"
SECRET_BYTES = 32


class EventType(StrEnum):
    ATTEMPT_MATCHED = "attempt.matched"
    ATTEMPT_FAILED = "attempt.failed"
    SESSION_FINISHED = "session.finished"
    USER_LOCKED = "user.locked"
    USER_DELETED = "user.deleted"


class Endpoint(NamedTuple):
    url: str
    secret: str


class Webhook(NamedTuple):
    id: str
    tenant: str
    event_types: str
    """Separated by commas."""
    created_at: float
    sealed: bytes

    def decrypt_endpoint(self, cipher: RecordCipher) -> Endpoint:
        """Raises `DamagedRecordError`."""
        return Endpoint(**json.loads(cipher.decrypt(webhooks, TenantOwner(self.tenant), self.sealed)))


COLUMNS = [webhooks.c[name] for name in Webhook._fields]
_LIST = select(*COLUMNS).order_by(webhooks.c.tenant, webhooks.c.created_at)
_INSERT = build_insert(webhooks)
_DELETE = delete(webhooks).where(webhooks.c.id == bindparam("id"))


def create_webhook(
    database: Database, cipher: RecordCipher, tenant: str, url: str, event_types: Collection[str]
) -> tuple[Webhook, Endpoint]:
    """Subscribe `url` to `tenant`'s `event_types`, and return the webhook and its endpoint with a new secret."""
    endpoint = Endpoint(url, SECRET_PREFIX + base64.b64encode(secrets.token_bytes(SECRET_BYTES)).decode())
    names = ",".join(name for name in EventType if name in event_types)
    with database.transaction() as session:
        record = cipher.create_encryptor(session)(
            webhooks, json.dumps(endpoint._asdict()).encode(), TenantOwner(tenant)
        )
        webhook = Webhook(f"wh_{secrets.token_hex(6)}", tenant, names, time.time(), record)
        session.execute(_INSERT, **webhook._asdict())
    return webhook, endpoint


def list_webhooks(reader: Reader) -> list[Webhook]:
    """Return the webhooks of all tenants, ordered by tenant and creation time."""
    return list(map(Webhook._make, reader.execute(_LIST)))


def delete_webhook(database: Database, webhook: Webhook) -> None:
    """Delete `webhook` and its undelivered messages."""
    with database.transaction() as session:
        session.execute(_DELETE, id=webhook.id)
