"""What a backend does with its key: create a session, and read its result."""

import secrets
import time
from urllib.parse import urlencode

from service.engine import ImageErrorCode
from service.engine.liveness.active import ActiveCheck
from service.engine.liveness.burst import BurstCheck
from service.engine.liveness.schedule import Schedule
from service.errors import ErrorCode, RequestError
from service.store import sessions, tables
from service.store.api_keys import hash_secret
from service.store.database import retry_on_conflict
from service.store.sessions import SessionRow
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.enrollment.enroll import check_request
from service.usecases.images import Upload
from service.usecases.rate_limits.attempts import check_lockout
from service.usecases.schemas.sessions import Action, NewSession, SessionOutcome, SessionReport
from service.usecases.sessions.limits import charge_session
from service.usecases.sessions.records import ACTION_SCOPES, TTL_SECONDS, SessionRequest, SessionState, find_session
from service.usecases.verification.compare import build_reference
from service.usecases.verification.liveness import needs_passive_check


def create_session(
    context: Context, caller: Caller, request: SessionRequest, base_url: str, image: Upload | None = None
) -> NewSession:
    """Store a session for `request`, whose reference is `image` for a comparison. Raises `RequestError`.

    A verification of an unknown id is created and fails as a mismatch does, so that its token reveals nothing.
    """
    _check_scope(caller, request.action)
    if request.liveness == "passive":
        needs_passive_check(caller, is_requested=True)
    elif context.settings.eyes:
        raise RequestError(ErrorCode.INVALID_REQUEST, "liveness: Head turns cannot be measured with EVENLIGHT_EYES.")
    reference = build_reference(context, image) if image else None
    session_id, token = secrets.token_urlsafe(16), secrets.token_urlsafe(32)

    def try_create() -> float:
        user, expires_at = _find_claimed_user(context, caller, request), time.time() + TTL_SECONDS
        user_ref = user.ref if user else None
        with context.database.transaction(durable=False, require_free_space=True) as session:
            strictness, state = charge_session(context, session, request, user_ref), SessionState(reference=reference)
            if request.liveness == "active":
                schedule = Schedule(context.settings.max_replay_rate / strictness)
                state.active = ActiveCheck(schedule, is_shared_camera=request.action == "identify")
            else:
                state.burst = BurstCheck()
            sealed = request.encrypt(context, session, tables.sessions)
            row = SessionRow(
                session_id, context.tenant, user_ref, caller.key.name, hash_secret(token), expires_at, sealed
            )
            sessions.add_session(session, row, state.encrypt(context, session))
        return expires_at

    # Browsers send a fragment to no server, so the token reaches neither logs nor referrers.
    url = f"{base_url.rstrip('/')}/capture#{urlencode({'session': session_id, 'token': token})}"
    fields = {"session_id": session_id, "token": token, "url": url, "expires_at": retry_on_conflict(try_create)}
    return NewSession.model_validate(fields)


def read_session(context: Context, caller: Caller, session_id: str) -> SessionReport:
    """Return the status and the outcome of the tenant's session with `session_id`. Raises `RequestError`."""
    stored = find_session(context, session_id)
    if not stored or stored.row.tenant != context.tenant:
        raise RequestError(ErrorCode.UNKNOWN_SESSION, "No session has this id. Results are kept for an hour.")
    request = stored.request
    _check_scope(caller, request.action)
    outcome = dict(request.outcome or SessionOutcome(user_id=request.user_id))
    if not caller.key.is_admin:
        outcome["liveness_score"] = None
        if request.key.is_admin:  # These may hold scores, or name another user.
            outcome |= {"result": None, "detail": None}
            if outcome["code"] == ImageErrorCode.NEAR_MISS:
                outcome["code"] = ImageErrorCode.DIFFERENT_PERSON.value
    fields = {"action": request.action, "liveness": request.liveness, "expires_at": stored.row.expires_at}
    return SessionReport.model_validate({**outcome, **fields, "session_id": session_id, "status": stored.status})


def _check_scope(caller: Caller, action: Action) -> None:
    if not caller.key.is_admin and (scope := ACTION_SCOPES[action]) not in caller.key.scopes:
        raise RequestError(ErrorCode.FORBIDDEN, f"A session to {action} needs a key with the scope {scope} or admin.")


def _find_claimed_user(context: Context, caller: Caller, request: SessionRequest) -> User | None:
    """Raise now what the decision would raise, so that nobody turns their head in vain."""
    user = context.find_user(request.user_id) if request.user_id else None
    if request.enrollment:
        check_request(context, caller, request.enrollment, user)
    if user and not (request.enrollment and caller.key.is_admin):
        check_lockout(context, caller, user, request.audit_action)
    return user
