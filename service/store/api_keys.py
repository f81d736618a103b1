"""API keys. Only a hash is stored; a plain SHA-256 is enough, since a key is 256 random bits."""

import hashlib
import secrets
import time
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, delete, select

from service.store import sessions
from service.store.database import Database, Reader, build_insert
from service.store.tables import api_keys
from service.store.tenants import DEFAULT_TENANT

ENVIRONMENT_KEY_NAME = "environment"
"""The audit log's name for the key in `EVENLIGHT_API_KEY`, which is never stored."""


class Scope(StrEnum):
    VERIFY = "verify"
    IDENTIFY = "identify"
    ENROLL = "enroll"
    UNLOCK = "unlock"
    READ = "read"
    EXPORT = "export"
    DELETE = "delete"
    METRICS = "metrics"
    ADMIN = "admin"


class ApiKey(NamedTuple):
    name: str
    scopes: tuple[Scope, ...]
    tenant: str = DEFAULT_TENANT
    require_challenge: bool = False
    """Whether every attempt made with this key must be made through an active session."""
    created_at: float = 0.0
    require_liveness: Literal["passive"] | None = None
    """The check that every attempt made with this key must pass, whether or not it asks for it."""

    @property
    def is_admin(self) -> bool:
        return Scope.ADMIN in self.scopes


_SELECT = select(*(api_keys.c[name] for name in ApiKey._fields))
_FIND = _SELECT.where(api_keys.c.digest == bindparam("digest"))
_LIST = _SELECT.order_by(api_keys.c.tenant, api_keys.c.created_at)
_INSERT = build_insert(api_keys)
_DELETE = delete(api_keys).where(api_keys.c.tenant == bindparam("tenant"), api_keys.c.name == bindparam("name"))


def hash_secret(secret: str) -> bytes:
    """Return the SHA-256 digest under which `secret` is stored."""
    return hashlib.sha256(secret.encode()).digest()


def create_key(
    database: Database,
    name: str,
    scopes: list[Scope],
    tenant: str = DEFAULT_TENANT,
    *,
    require_challenge: bool = False,
    require_liveness: Literal["passive"] | None = None,
) -> str:
    """Store a new key and return its secret. Raises `ConflictError` if `tenant` already has a key called `name`."""
    secret = f"evl_{secrets.token_urlsafe(32)}"
    with database.transaction() as session:
        scope_names = " ".join(scope for scope in Scope if scope in scopes)
        session.execute(
            _INSERT,
            tenant=tenant,
            name=name,
            digest=hash_secret(secret),
            scopes=scope_names,
            require_challenge=int(require_challenge),
            require_liveness=require_liveness,
            created_at=time.time(),
        )
    return secret


def find_key(reader: Reader, secret_digest: bytes) -> ApiKey | None:
    """Return the key whose secret hashes to `secret_digest`, or None."""
    return next((_parse_row(*row) for row in reader.execute(_FIND, digest=secret_digest)), None)


def list_keys(reader: Reader) -> list[ApiKey]:
    """Return the keys of all tenants, ordered by tenant and creation time."""
    return [_parse_row(*row) for row in reader.execute(_LIST)]


def revoke_key(database: Database, key: ApiKey) -> None:
    """Delete `key` and its liveness sessions, which invalidates their tokens."""
    with database.transaction() as session:
        session.execute(_DELETE, tenant=key.tenant, name=key.name)
        sessions.delete_key_sessions(session, key.tenant, key.name)


def _parse_row(name: str, scopes: str, tenant: str, require_challenge: int, *others: Any) -> ApiKey:
    return ApiKey(name, tuple(map(Scope, scopes.split())), tenant, bool(require_challenge), *others)
