"""Rate-limit a caller who fails far more often than genuine users do, without blocking others who share the key.

A bucket's level is in seconds: a failure raises it, and time and matches drain it. docs/security.md gives the rules.
"""

import math
import time
from collections.abc import Callable

from service.errors import ErrorCode, RequestError
from service.settings import Settings
from service.store import rate_limits
from service.store.database import Session
from service.store.rate_limits import RETENTION_SECONDS, BucketKey, BucketKind, BucketState
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.schemas.users import SlowedCaller, SlowedCallers

FAILURE_COST_SECONDS = 10
MISS_COST_SECONDS = 2
"""For a search that identifies nobody. Visitors are legitimate, and one camera sees at most one in that time."""
MAX_MATCH_CREDIT_SECONDS = 5
"""One user's matches together drain a bucket no faster than time does."""
REPEAT_WINDOW_SECONDS = 600
"""A user's further failures within this time count only toward their own lockout."""
SOURCES_PER_KEY = 5
"""A source's costs count against its key divided by this, so that inventing sources is limited too."""
INITIAL_STRICTNESS = 10
MAX_WITHHELD_ATTEMPTS = 1000


class Bucket:
    """The leaky bucket of `key`, locked for the transaction of `session`."""

    def __init__(self, session: Session, settings: Settings, key: BucketKey, now: float) -> None:
        self._session, self._key, self._now = session, key, now
        stored = rate_limits.lock_bucket(session, key)
        self._is_new = stored is None
        drained_at, self.streak = stored if stored and stored.drained_at > now - RETENTION_SECONDS else (now, 0)
        capacity = _compute_capacity(settings)
        # The level exceeds this bound only if the clock was set back.
        self._level = min(max(drained_at - now, 0), capacity + FAILURE_COST_SECONDS)
        self.wait_seconds = max(self._level - capacity, 0)

    def charge(self, seconds: float, *, streak: int) -> None:
        """Raise the level by `seconds`, which may be negative, and store `streak`."""
        if seconds > 0 or not self._is_new:
            state = BucketState(self._now + self._level + seconds, streak)
            rate_limits.save_bucket(self._session, self._key, state, new=self._is_new)

    def build_error(self) -> RequestError:
        seconds = math.ceil(self.wait_seconds)
        detail = f"There have been too many tries here. {format_retry_advice(seconds)}"
        return RequestError(ErrorCode.KEY_SLOWED, detail, seconds)


class AttemptLimiter:
    """The buckets that an attempt counts against: its key's and, if it names one, its source's. An admin has none."""

    def __init__(self, session: Session, context: Context, caller: Caller, now: float) -> None:
        weights = {"": 1 / SOURCES_PER_KEY, caller.source: 1.0}
        self._now = now
        self._buckets = [
            (Bucket(session, context.settings, build_bucket_key(caller, "attempts", source), now), weight)
            for source, weight in weights.items()
            if not caller.key.is_admin
        ]

    def find_rejection(self, user: User | None, matches_among: Callable[[int], bool]) -> RequestError | None:
        """Return an error if a bucket is full, unless the attempt `matches_among` a strictness that each error raises.

        So genuine users still pass, while n guesses are worth only log(n). The attempts withheld for `user` raise the
        strictness too, or being rate-limited would bypass that user's lockout.
        """
        withheld = user.withheld if user else 0
        for bucket, _ in reversed(self._buckets):
            strictness = INITIAL_STRICTNESS + bucket.streak + withheld
            if bucket.wait_seconds and (withheld >= MAX_WITHHELD_ATTEMPTS or not matches_among(strictness)):
                bucket.charge(0, streak=bucket.streak + 1)
                return bucket.build_error()
        return None

    def charge_attempt(self, user: User | None, *, match: bool, search_count: int = 1) -> None:
        """Charge or credit the buckets. `user` is as before the attempt, or None if a search identified nobody."""
        seconds = MISS_COST_SECONDS / search_count
        if user:
            is_repeat = user.failed_at is not None and user.failed_at > self._now - REPEAT_WINDOW_SECONDS
            seconds = 0 if is_repeat else FAILURE_COST_SECONDS
            if match:  # Also refunds the user's failures.
                seconds -= FAILURE_COST_SECONDS + min(abs(self._now - (user.matched_at or 0)), MAX_MATCH_CREDIT_SECONDS)
        for bucket, weight in self._buckets:
            bucket.charge(seconds * weight, streak=bucket.streak if bucket.wait_seconds else 0)


def build_bucket_key(caller: Caller, kind: BucketKind, source: str) -> BucketKey:
    return BucketKey(caller.key.tenant, caller.key.name, kind, source)


def list_limited_callers(context: Context) -> SlowedCallers:
    """Return the buckets that are full or within one failure of it, so that a steady guesser stays listed."""
    capacity = _compute_capacity(context.settings)
    at = time.time() + max(capacity - FAILURE_COST_SECONDS, 0)
    rows = [
        {**key._asdict(), "source": key.source or None, "until": drained_at - capacity}
        for key, drained_at in rate_limits.list_nonempty_buckets(context.database, context.tenant, at=at)
    ]
    return SlowedCallers(throttles=list(map(SlowedCaller.model_validate, rows)))


def reset_rate_limits(context: Context, caller: Caller, key_name: str | None) -> None:
    """Empty the buckets of the key `key_name` or, for None, of all the tenant's keys."""
    with context.database.transaction() as session:
        rate_limits.clear_buckets(session, context.tenant, key_name)
        context.record_audit(session, caller, None, "clear_throttles", "done")


def format_retry_advice(seconds: int) -> str:
    if seconds > 90:
        return f"Try again in {math.ceil(seconds / 60)} minutes."
    return f"Try again in {seconds} seconds." if seconds > 1 else "Try again in a moment."


def _compute_capacity(settings: Settings) -> int:
    return (settings.slow_key_after - 1) * FAILURE_COST_SECONDS
