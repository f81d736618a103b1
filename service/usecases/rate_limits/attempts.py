"""Record every scored attempt, and lock out guessing at one user as NIST SP 800-63B-4 section 3.2.3 requires."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from service.errors import ErrorCode, RequestError, UnknownUserError
from service.store import attempts
from service.store.attempts import CLOCK_SKEW_SECONDS, LOCKED_UNTIL
from service.store.database import Session, retry_on_conflict
from service.store.user_search import Status
from service.store.users import User
from service.store.webhooks import EventType
from service.usecases.context import Caller, Context
from service.usecases.rate_limits.buckets import AttemptLimiter, build_bucket_key, format_retry_advice
from service.usecases.schemas.faces import Lockout

INITIAL_BACKOFF_SECONDS = 30
MAX_BACKOFF_SECONDS = 3600
LOCK_FACTOR = 10
"""`LOCK_FACTOR * lockout_after` consecutive failures lock a user."""


class ScoredAttempt(NamedTuple):
    """An attempt whose outcome the caller has not been told yet."""

    action: str
    user: User | None
    """None if a search identified nobody."""
    outcome: Literal["match", "mismatch", "ambiguous", "not_live"]
    matches_among: Callable[[int], bool] = lambda _: False
    """Whether the score passes at a FAR that many times lower. It runs in a transaction: arithmetic only."""
    audit_columns: Mapping[str, object] = {}
    search_count: int = 1
    """How many searches share the request's FAR, and so its cost."""


def get_lockout_status(user: User) -> Status:
    if user.suspended:
        return "suspended"
    if user.expires_at is not None and user.expires_at <= time.time():
        return "expired"
    if user.wait_until >= LOCKED_UNTIL:
        return "locked"
    return "waiting" if (user.failed_at or 0) - CLOCK_SKEW_SECONDS <= time.time() < user.wait_until else "active"


def build_lockout_error(user: User) -> RequestError | None:
    """Return the error for an attempt on `user`, or None if their status is active."""
    match get_lockout_status(user):
        case "suspended":
            return RequestError(ErrorCode.USER_SUSPENDED, "This account is suspended. Ask an administrator.")
        case "expired":
            return RequestError(ErrorCode.USER_EXPIRED, "This account's access has ended. Ask an administrator.")
        case "locked":
            detail = "Too many failed attempts have locked this account. Ask for it to be unlocked."
            return RequestError(ErrorCode.USER_LOCKED, detail, MAX_BACKOFF_SECONDS)
        case "waiting":
            seconds = max(1, math.ceil(user.wait_until - time.time()))
            detail = f"Too many failed attempts. {format_retry_advice(seconds)}"
            return RequestError(ErrorCode.USER_WAITING, detail, seconds)
    return None


def check_lockout(context: Context, caller: Caller, user: User, action: str) -> None:
    """Audit and raise `RequestError` unless `user` is active, before any time is spent on scoring."""
    if error := build_lockout_error(user):
        context.commit_audit(caller, user, action, error.code.value)
        raise error


def record_attempt(
    context: Context, caller: Caller, attempt: ScoredAttempt, *, commit_rejection: bool = True
) -> Lockout | None:
    """Count and audit `attempt`, and return the lockout that it started, if any.

    Raises `RequestError` if its outcome must be withheld, in which case nothing is written unless `commit_rejection`.
    One transaction both counts and decides, so that concurrent guesses gain nothing, on any number of replicas.
    """

    def try_record() -> RequestError | Lockout | None:
        # A match needs less space than a failure, and must not succeed where a failure could not be counted.
        with context.database.transaction(durable=False, require_free_space=True) as session:
            result = _count_attempt(session, context, caller, attempt)
            if not isinstance(result, RequestError):
                outcome, columns = attempt.outcome, attempt.audit_columns
                context.record_audit(session, caller, attempt.user, attempt.action, outcome, **columns)
            elif commit_rejection:
                context.record_audit(session, caller, attempt.user, attempt.action, result.code.value)
            else:
                raise result
        return result

    if isinstance(result := retry_on_conflict(try_record), RequestError):
        raise result
    return result


def charge_search(context: Context, caller: Caller, user: User | None, action: str) -> None:
    """Charge `caller` for a 1:N search that admits nobody, whatever it finds. Raises `RequestError` if rate-limited."""

    def try_charge() -> RequestError | None:
        with context.database.transaction(durable=False, require_free_space=True) as session:
            limiter = AttemptLimiter(session, context, caller, time.time())
            if error := limiter.find_rejection(None, lambda _: False):
                context.record_audit(session, caller, user, action, error.code.value)
            else:
                limiter.charge_attempt(None, match=False)
        return error

    if not caller.key.is_admin and (error := retry_on_conflict(try_charge)):
        raise error


def _count_attempt(
    session: Session, context: Context, caller: Caller, attempt: ScoredAttempt
) -> RequestError | Lockout | None:
    user, match, now = attempt.user, attempt.outcome == "match", time.time()
    bucket_key = build_bucket_key(caller, "attempts", caller.source)
    if user and match and attempts.record_match_if_unrestricted(session, user, bucket_key, now):
        return None
    if user and not (user := attempts.lock_user(session, user)):
        return UnknownUserError()
    limiter = AttemptLimiter(session, context, caller, now)
    if error := limiter.find_rejection(user, lambda strictness: match and attempt.matches_among(strictness)):
        if user:
            attempts.record_withheld(session, user)
        return error
    if user and (error := build_lockout_error(user)):
        return error
    limiter.charge_attempt(user, match=match, search_count=attempt.search_count)
    if user and match:
        attempts.record_match(session, user, now)
    elif user:
        wait_until = _compute_wait_until(user.failures + 1, context.settings.lockout_after, now)
        attempts.record_failure(session, user, now, wait_until=wait_until)
        if wait_until == LOCKED_UNTIL:
            context.emit_event(session, EventType.USER_LOCKED, user.ref, **caller.describe())
        if error := build_lockout_error(user._replace(failed_at=now, wait_until=wait_until, expires_at=None)):
            return Lockout.model_validate({"code": error.code.value, "retry_after": error.retry_after})
    return None


def _compute_wait_until(failure_count: int, lockout_after: int, now: float) -> float:
    if failure_count < lockout_after:
        return 0.0
    if failure_count >= lockout_after * LOCK_FACTOR:
        return LOCKED_UNTIL
    doublings = min(failure_count - lockout_after, MAX_BACKOFF_SECONDS.bit_length())
    return now + min(INITIAL_BACKOFF_SECONDS << doublings, MAX_BACKOFF_SECONDS)
