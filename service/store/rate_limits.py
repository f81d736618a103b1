"""Leaky buckets of API keys and sources. The policy is in `service.usecases.rate_limits`."""

from typing import Literal, NamedTuple

from sqlalchemy import Double, Text, bindparam, delete, func, select, update

from service.store.database import Reader, Session, build_insert
from service.store.tables import throttles

RETENTION_SECONDS = 3600
"""How long a row is kept after its bucket has drained."""
MAX_LISTED = 1000

BucketKind = Literal["attempts", "challenges"]


class BucketKey(NamedTuple):
    tenant: str
    key_name: str
    kind: BucketKind
    source: str
    """Empty for the key as a whole."""


class BucketState(NamedTuple):
    drained_at: float
    """When the bucket will be empty. Stored in the column `paid_at`."""
    streak: int


_IN_TENANT = throttles.c.tenant == bindparam("tenant")
_BY_API_KEY = _IN_TENANT & (throttles.c.key_name == bindparam("key_name")) & (throttles.c.kind == bindparam("kind"))
_BY_SOURCE = throttles.c.source == bindparam("source")
_NOT_EMPTY = throttles.c.paid_at > bindparam("now", type_=Double)

BUCKET_NOT_EMPTY = _BY_API_KEY & (_BY_SOURCE | (throttles.c.source == "")) & _NOT_EMPTY
_LOCK = select(throttles.c.paid_at, throttles.c.streak).where(_BY_API_KEY, _BY_SOURCE).with_for_update()
_INSERT = build_insert(throttles)
_UPDATE = (
    update(throttles).where(_BY_API_KEY, _BY_SOURCE).values(paid_at=bindparam("paid_at"), streak=bindparam("streak"))
)
_DELETE = delete(throttles).where(_BY_API_KEY, _BY_SOURCE)
_LIST = (
    select(*(throttles.c[name] for name in BucketKey._fields), throttles.c.paid_at)
    .where(_IN_TENANT, _NOT_EMPTY)
    .order_by(throttles.c.paid_at.desc())
    .limit(MAX_LISTED)
)
_CLEAR = delete(throttles).where(
    _IN_TENANT, throttles.c.key_name == func.coalesce(bindparam("key_name", type_=Text), throttles.c.key_name)
)
_EXPIRE = delete(throttles).where(throttles.c.paid_at < bindparam("before"))


def lock_bucket(session: Session, key: BucketKey) -> BucketState | None:
    """Lock the bucket with `key` until the transaction ends and return its state, or None if it has no row."""
    return next(map(BucketState._make, session.execute(_LOCK, **key._asdict())), None)


def save_bucket(session: Session, key: BucketKey, state: BucketState, *, new: bool) -> None:
    """Insert `state` if `new`, else update it. Raises `ConflictError` on a concurrent insert."""
    session.execute(_INSERT if new else _UPDATE, **key._asdict(), paid_at=state.drained_at, streak=state.streak)


def delete_bucket(session: Session, key: BucketKey) -> None:
    session.execute(_DELETE, **key._asdict())


def list_nonempty_buckets(reader: Reader, tenant: str, *, at: float) -> list[tuple[BucketKey, float]]:
    """Return the key and drain time of each bucket that will not be empty at time `at`."""
    return [(BucketKey(*names), drained_at) for *names, drained_at in reader.execute(_LIST, tenant=tenant, now=at)]


def clear_buckets(session: Session, tenant: str, key_name: str | None) -> None:
    """Delete the buckets of the API key `key_name`, or all of `tenant`'s if it is None."""
    session.execute(_CLEAR, tenant=tenant, key_name=key_name)


def delete_expired(session: Session, *, now: float) -> None:
    session.execute(_EXPIRE, before=now - RETENTION_SECONDS)
