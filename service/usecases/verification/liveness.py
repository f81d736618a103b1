"""Which liveness check a request needs, and the passive check."""

from collections.abc import Sequence

from service.engine import Face
from service.engine.liveness.passive import decide_passive_liveness
from service.errors import ErrorCode, RequestError
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.rate_limits.attempts import ScoredAttempt, record_attempt

NOT_LIVE_DETAIL = "This looks like a photo or a screen. Face the camera yourself, in good light."


def needs_passive_check(caller: Caller, *, is_requested: bool) -> bool:
    """Return whether the photos of `caller` get the passive check. Raises `RequestError` if photos cannot suffice."""
    if caller.key.require_challenge:
        detail = "A photo is not enough here. Do the head-turn check."
        raise RequestError(ErrorCode.CHALLENGE_REQUIRED, detail)
    return is_requested or caller.key.require_liveness == "passive"


def check_passive_liveness(
    context: Context, caller: Caller, action: str, user: User | None, faces: Sequence[Face]
) -> float:
    """Return the pooled liveness score of `faces`, or count a failed `action` on `user` and raise `RequestError`."""
    decision = decide_passive_liveness(faces)
    if not decision.live:
        lockout = record_attempt(context, caller, ScoredAttempt(action, user, "not_live"))
        score = decision.score if caller.key.is_admin else None
        raise RequestError(ErrorCode.NOT_LIVE, NOT_LIVE_DETAIL, lockout=lockout, liveness_score=score)
    return decision.score
