"""Limit the sessions that are opened and never pass, since each is a new chance for a recording."""

import time

from service.store import rate_limits
from service.store.database import Session
from service.usecases.context import Context
from service.usecases.rate_limits.buckets import (
    FAILURE_COST_SECONDS,
    MISS_COST_SECONDS,
    SOURCES_PER_KEY,
    Bucket,
    build_bucket_key,
)
from service.usecases.sessions.records import SessionRequest

FREE_SESSION_COUNT = 3
"""Beyond this many sessions of one user without a success, the n-th is n times harder for a recording."""
MAX_STRICTNESS = 64


def charge_session(context: Context, session: Session, request: SessionRequest, user_ref: int | None) -> int:
    """Charge for opening `request`, and return the factor that divides its replay rate. Raises `RequestError`.

    Only a session that names the user `user_ref` becomes stricter, so passers-by at a kiosk cost others nothing.
    """
    if request.key.is_admin:
        return 1
    charges = _lock_shared_buckets(context, session, request)
    user_bucket = None
    if user_ref is not None:
        key = build_bucket_key(request.build_caller(None), "challenges", f"user {user_ref}")
        charges.append((user_bucket := Bucket(session, context.settings, key, time.time()), FAILURE_COST_SECONDS))
    for bucket, seconds in charges:
        if bucket.wait_seconds:
            raise bucket.build_error()
        bucket.charge(seconds, streak=bucket.streak + 1 if bucket is user_bucket else 0)
    return min(max(user_bucket.streak + 2 - FREE_SESSION_COUNT, 1), MAX_STRICTNESS) if user_bucket else 1


def refund_session(context: Context, session: Session, request: SessionRequest, user_ref: int | None) -> None:
    """Undo the charge for `request`, which passed its check. Reset the bucket of `user_ref`, who was recognized."""
    if request.key.is_admin:
        return
    for bucket, seconds in _lock_shared_buckets(context, session, request):
        bucket.charge(-seconds, streak=0)
    if user_ref is not None:
        rate_limits.delete_bucket(
            session, build_bucket_key(request.build_caller(None), "challenges", f"user {user_ref}")
        )


def _lock_shared_buckets(context: Context, session: Session, request: SessionRequest) -> list[tuple[Bucket, float]]:
    """Return the key's bucket and the source's, each with the cost of one session in seconds."""
    has_own_bucket = request.source or request.action == "verify"
    costs = {"": MISS_COST_SECONDS / (SOURCES_PER_KEY if has_own_bucket else 1)}
    if request.source:
        costs[f"source {request.source}"] = MISS_COST_SECONDS
    caller, now = request.build_caller(None), time.time()
    return [
        (Bucket(session, context.settings, build_bucket_key(caller, "challenges", source), now), seconds)
        for source, seconds in costs.items()
    ]
