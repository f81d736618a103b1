"""The `users` table. A user id is unique only within a tenant, so other queries take the `User` found here."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import Double, Select, bindparam, delete, func, select, update

from service.errors import ConflictError
from service.store.database import Database, Reader, Session, build_clock_increment, build_insert
from service.store.tables import galleries, users
from service.user_id import fold_text

SCAN_PAGE_SIZE = 200
ERASE_BATCH_SIZE = 20
"""Small, because requests may wait for each commit."""


class User(NamedTuple):
    ref: int
    """The primary key. Random, so that it is never reused."""
    tenant: str
    user_id: str
    revision: int
    """Incremented when the photos or the target FAR change, for optimistic locking."""
    photos: int
    target_far: float | None
    """Overrides the `target_far` setting unless None."""
    created_at: float
    enrolled_at: float
    matched_at: float | None = None
    failures: int = 0
    wait_until: float = 0.0
    failed_at: float | None = None
    withheld: int = 0
    """Attempts whose result a rate limit withheld, since the last match or unlock."""
    suspended: int = 0
    expires_at: float | None = None
    sealed_name: bytes | None = None


type ErasureRecorder = Callable[[Session, User, int], None]
"""Called in an erasure's transaction with the deleted user and the new gallery version."""


COLUMNS = [users.c[name] for name in User._fields]
BY_REF = users.c.ref == bindparam("user_ref")
IN_TENANT = users.c.tenant == bindparam("tenant")
BY_ID = IN_TENANT & (users.c.user_id == bindparam("user_id"))
_INACTIVE = (users.c.enrolled_at < bindparam("since")) & (
    func.coalesce(users.c.matched_at, 0.0) < bindparam("since", type_=Double)
)

PAGE = (
    select(*COLUMNS)
    .where(IN_TENANT, users.c.user_id > bindparam("after"))
    .order_by(users.c.user_id)
    .limit(SCAN_PAGE_SIZE)
)
INACTIVE_PAGE = PAGE.where(_INACTIVE)
_TENANTS = select(users.c.tenant).distinct().order_by(users.c.tenant)
_FIND = select(*COLUMNS).where(BY_ID)
_COUNT = select(func.count()).select_from(users)
_LOCK = select(users.c.revision).where(BY_REF).with_for_update(key_share=True)
_INSERT = build_insert(users)
_UPDATE = (
    update(users)
    .where(BY_REF)
    .values({name: bindparam(name) for name in ("revision", "stamp", "photos", "target_far", "enrolled_at")})
)
_DELETE = delete(users).where(BY_REF).returning(users.c.ref)
_DELETE_INACTIVE = _DELETE.where(_INACTIVE)
_INSERT_GALLERY = build_insert(galleries)
_ADVANCE_VERSION = (
    update(galleries)
    .where(galleries.c.tenant == bindparam("of_tenant"))
    .values(
        stamp=build_clock_increment(galleries.c.stamp), user_count=galleries.c.user_count + bindparam("added_count")
    )
    .returning(galleries.c.stamp)
)


def find_user(reader: Reader, user_id: str, tenant: str) -> User | None:
    return next(map(User._make, reader.execute(_FIND, tenant=tenant, user_id=user_id)), None)


def count_users(reader: Reader) -> int:
    return int(reader.execute(_COUNT)[0][0])


def scan_users(
    reader: Reader, pages: Select[*tuple[Any, ...]] = PAGE, *, tenant: str | None = None, **values: Any
) -> Iterator[User]:
    """Yield every user that `pages` selects, in `tenant` or in all tenants, without holding a transaction open."""
    for (name,) in [(tenant,)] if tenant else reader.execute(_TENANTS):
        after = ""
        while batch := list(map(User._make, reader.execute(pages, tenant=name, after=after, **values))):
            yield from batch
            after = batch[-1].user_id


def lock_if_unchanged(session: Session, user: User) -> bool:
    """Lock `user`'s row until the transaction ends, and return True if its revision is unchanged."""
    return session.execute(_LOCK, user_ref=user.ref) == [(user.revision,)]


def create_user(
    session: Session, user_id: str, tenant: str, *, photos: int, target_far: float | None, now: float
) -> User:
    """Insert and return a user. Raises `ConflictError` if `tenant` already has `user_id`."""
    user = User(secrets.randbits(63), tenant, user_id, 1, photos, target_far, created_at=now, enrolled_at=now)
    session.execute(
        _INSERT,
        **user._asdict(),
        folded_id=fold_text(user_id),
        next_photo_id=0,
        stamp=_advance_version(session, tenant, added_count=1),
    )
    return user


def update_user(session: Session, user: User, **changes: Any) -> User:
    """Apply `changes` to `photos`, `target_far` or `enrolled_at`. Raises `ConflictError` if `user` is stale."""
    if not lock_if_unchanged(session, user):
        raise ConflictError
    updated = user._replace(revision=user.revision + 1, **changes)
    session.execute(_UPDATE, user_ref=user.ref, stamp=_advance_version(session, user.tenant), **updated._asdict())
    return updated


def erase_users(
    database: Database,
    selected: Iterable[User],
    record: ErasureRecorder | None = None,
    *,
    inactive_since: float | None = None,
) -> Iterator[User]:
    """Delete and yield each `selected` user. With `inactive_since`, skip any who enrolled or matched since then."""
    statement = _DELETE if inactive_since is None else _DELETE_INACTIVE
    for batch in batched(selected, ERASE_BATCH_SIZE, strict=False):
        with database.erasure_transaction() as session:
            erased = [user for user in batch if session.execute(statement, user_ref=user.ref, since=inactive_since)]
            counts = sorted(Counter(user.tenant for user in erased).items())  # Same lock order as `update_user`.
            versions = {tenant: _advance_version(session, tenant, added_count=-count) for tenant, count in counts}
            for user in erased:
                if record:
                    record(session, user, versions[user.tenant])
        yield from erased


def _advance_version(session: Session, tenant: str, *, added_count: int = 0) -> int:
    """Return the next gallery version. The row stays locked, so changes commit in version order.

    Versions follow the clock, so a worker's gallery notices new changes even after a failover lost commits.
    """
    if not session.durable:
        raise ValueError("A change to users requires a transaction with durable=True")
    clock = time.time_ns()
    if rows := session.execute(_ADVANCE_VERSION, of_tenant=tenant, clock=clock, added_count=added_count):
        return int(rows[0][0])
    session.execute(_INSERT_GALLERY, tenant=tenant, stamp=clock, user_count=added_count)
    return clock
