"""Erasure records. Each holds an HMAC of the user id, under a key of its tenant that is stored encrypted."""

import hmac
import logging
import secrets
import time
from typing import NamedTuple

from sqlalchemy import BigInteger, Integer, bindparam, delete, select

from service.errors import DamagedRecordError
from service.logs import log_event
from service.store import outbox
from service.store.cipher import RecordCipher, TenantOwner
from service.store.database import Reader, Session, build_insert
from service.store.tables import erasure_keys, erasures
from service.store.users import User
from service.store.webhooks import EventType

HASH_KEY_BYTES = 32


class Erasure(NamedTuple):
    id: int
    at: float
    key_name: str


_BY_TENANT = erasure_keys.c.tenant == bindparam("tenant")
_KEY = select(erasure_keys.c.sealed).where(_BY_TENANT)
_DELETE_KEY = delete(erasure_keys).where(_BY_TENANT)
_INSERT_KEY = build_insert(erasure_keys)
_INSERT = build_insert(erasures)
_SELECT = select(*(erasures.c[name] for name in Erasure._fields)).where(
    erasures.c.id < bindparam("before", type_=BigInteger)
)
_PAGE = (
    _SELECT.where(erasures.c.tenant == bindparam("tenant"))
    .order_by(erasures.c.id.desc())
    .limit(bindparam("limit", type_=Integer))
)
_BY_DIGEST = _SELECT.where(erasures.c.digest == bindparam("digest"))


def record_erasure(cipher: RecordCipher, key_name: str, session: Session, user: User, version: int) -> None:
    """Record that `key_name` erased `user` at the gallery `version`, whose lock also guards the tenant's hash key."""
    encrypt, tenant, owner = cipher.create_encryptor(session), user.tenant, TenantOwner(user.tenant)
    if not (hash_key := _find_hash_key(session, cipher, tenant)):
        hash_key = secrets.token_bytes(HASH_KEY_BYTES)
        session.execute(_DELETE_KEY, tenant=tenant)
        session.execute(_INSERT_KEY, tenant=tenant, sealed=encrypt(erasure_keys, hash_key, owner))
    digest, now = _hash_user_id(hash_key, user.user_id), time.time()
    session.execute(_INSERT, tenant=tenant, digest=digest, at=now, key_name=key_name, ref=user.ref, stamp=version)
    sealed_id = outbox.encrypt_user_id(encrypt, user)
    outbox.add_event(session, tenant, EventType.USER_DELETED, {"key_name": key_name}, sealed_user_id=sealed_id)


def list_erasures(
    reader: Reader, cipher: RecordCipher, tenant: str, user_id: str | None, *, before: int, limit: int
) -> list[Erasure]:
    """Return up to `limit` erasures of `user_id`, or of anyone for None, with an id below `before`, newest first."""
    if user_id is None:
        return list(map(Erasure._make, reader.execute(_PAGE, tenant=tenant, before=before, limit=limit)))
    if not (hash_key := _find_hash_key(reader, cipher, tenant)):
        return []
    rows = reader.execute(_BY_DIGEST, digest=_hash_user_id(hash_key, user_id), before=before)
    return sorted(map(Erasure._make, rows), reverse=True)[:limit]


def _find_hash_key(reader: Reader, cipher: RecordCipher, tenant: str) -> bytes | None:
    """A damaged key counts as missing, so that it cannot prevent an erasure."""
    try:
        for (record,) in reader.execute(_KEY, tenant=tenant):
            return cipher.decrypt(erasure_keys, TenantOwner(tenant), record)
    except DamagedRecordError:
        log_event(logging.ERROR, "damaged_record", tenant=tenant, table=erasure_keys.name)
    return None


def _hash_user_id(hash_key: bytes, user_id: str) -> bytes:
    return hmac.digest(hash_key, user_id.encode(), "sha256")
