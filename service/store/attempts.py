"""Per-user failure counters. The lockout policy is in `service.usecases.rate_limits`."""

from sqlalchemy import Double, bindparam, exists, select, update

from service.store.database import Session
from service.store.rate_limits import BUCKET_NOT_EMPTY, BucketKey
from service.store.tables import users
from service.store.users import BY_REF, COLUMNS, User

LOCKED_UNTIL = 1e11
"""The `wait_until` of a locked user: a time in the year 5138."""
CLOCK_SKEW_SECONDS = 10
"""A backoff that starts further in the future than this is ignored, because the clock was set back."""

_NOW = bindparam("now", type_=Double)
LOCKED_OUT = users.c.wait_until >= LOCKED_UNTIL
WAITING = ~LOCKED_OUT & (users.c.wait_until > _NOW) & (users.c.failed_at <= _NOW + CLOCK_SKEW_SECONDS)
SUSPENDED = users.c.suspended == 1
EXPIRED = users.c.expires_at.is_not(None) & (users.c.expires_at <= _NOW)

_RESET = update(users).where(BY_REF).values(failures=0, withheld=0, wait_until=0.0, failed_at=None)
_RECORD_MATCH = _RESET.values(matched_at=_NOW)
_RECORD_UNRESTRICTED_MATCH = _RECORD_MATCH.where(
    users.c.wait_until <= _NOW, ~SUSPENDED, ~EXPIRED, ~exists().where(BUCKET_NOT_EMPTY)
).returning(users.c.ref)
_RECORD_FAILURE = (
    update(users).where(BY_REF).values(failures=users.c.failures + 1, failed_at=_NOW, wait_until=bindparam("until"))
)
_RECORD_WITHHELD = update(users).where(BY_REF).values(withheld=users.c.withheld + 1)
_LOCK = select(*COLUMNS).where(BY_REF).with_for_update(key_share=True)


def record_match_if_unrestricted(session: Session, user: User, bucket_key: BucketKey, now: float) -> bool:
    """Record a match in one statement. Return False instead if `user` is not active or a bucket is not empty."""
    return bool(session.execute(_RECORD_UNRESTRICTED_MATCH, user_ref=user.ref, now=now, **bucket_key._asdict()))


def lock_user(session: Session, user: User) -> User | None:
    """Lock `user`'s row until the transaction ends, and return its current state, or None if it was deleted."""
    return next(map(User._make, session.execute(_LOCK, user_ref=user.ref)), None)


def record_match(session: Session, user: User, now: float) -> None:
    session.execute(_RECORD_MATCH, user_ref=user.ref, now=now)


def record_failure(session: Session, user: User, now: float, *, wait_until: float) -> None:
    session.execute(_RECORD_FAILURE, user_ref=user.ref, now=now, until=wait_until)


def record_withheld(session: Session, user: User) -> None:
    session.execute(_RECORD_WITHHELD, user_ref=user.ref)


def reset_lockout(session: Session, user: User) -> None:
    session.execute(_RESET, user_ref=user.ref)
