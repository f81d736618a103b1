"""End a session: count a failed check, or run its action on the probe as the action's own route would."""

import time
from collections.abc import Sequence
from typing import Any

from service.engine.liveness.guidance import Guidance
from service.engine.liveness.passive import decide_passive_liveness
from service.errors import ErrorCode, RequestError
from service.store import sessions, tables
from service.store.database import retry_on_conflict
from service.usecases.context import Caller, Context
from service.usecases.enrollment.drafts import Candidate, UsablePhoto
from service.usecases.enrollment.enroll import enroll_candidates
from service.usecases.identification.identify import IdentifyRequest, identify_users
from service.usecases.rate_limits.attempts import ScoredAttempt, record_attempt
from service.usecases.schemas.faces import DecisionReport, Enrollment
from service.usecases.schemas.sessions import SessionOutcome
from service.usecases.sessions.limits import refund_session
from service.usecases.sessions.records import ProbeFrame, SessionRequest, SessionState, StoredSession
from service.usecases.verification.compare import compare_probe
from service.usecases.verification.liveness import NOT_LIVE_DETAIL
from service.usecases.verification.probes import Probe
from service.usecases.verification.verify import VerifyRequest, verify_users

NOT_RECOGNIZED_DETAIL = "Your face was not recognized."


def finish_session(stored: StoredSession, state: SessionState, conclusion: Guidance, request_id: str | None) -> None:
    """Decide the session whose check ended with `conclusion`, store the outcome, and delete its face data.

    An error of the service's own, such as overload, is raised, and leaves the session to be decided again.
    """
    context, row, request = stored
    fields: dict[str, Any] = {"user_id": request.user_id}
    try:
        _fill_outcome(fields, stored, state, conclusion, request.build_caller(request_id))
    except RequestError as error:
        if isinstance(error.code, ErrorCode) and error.code.status >= 500:
            raise
        fields |= {"code": error.code.value, "detail": error.detail, "lockout": error.extensions.get("lockout")}
        if error.code is ErrorCode.NOT_RECOGNIZED:
            fields["match"] = False
    outcome = SessionOutcome.model_validate(fields | {"finished_at": time.time()})
    finished = request.model_copy(update={"outcome": outcome, "enrollment": None})

    def try_finish() -> None:
        if not sessions.find_state(context.database, row):  # Deleted with its user or its key.
            return
        user = context.find_user(outcome.user_id) if outcome.user_id else None
        user_ref = user.ref if user else None
        with context.database.transaction(durable=False) as session:
            sealed = finished.encrypt(context, session, tables.sessions)
            sessions.finish_session(session, row._replace(user_ref=user_ref, sealed=sealed))
            if outcome.live:
                refund_session(context, session, request, row.user_ref if outcome.match else None)
            context.emit_event(
                session,
                "session.finished",
                user_ref,
                session_id=row.id,
                status=stored._replace(request=finished).status,
                action=request.action,
                **outcome.model_dump(include={"live", "match"}),
                code=outcome.code,
                **request.build_caller(request_id)
                ._replace(liveness=request.liveness if outcome.live else None)
                .describe(),
            )

    retry_on_conflict(try_finish)


def _fill_outcome(
    fields: dict[str, Any], stored: StoredSession, state: SessionState, conclusion: Guidance, caller: Caller
) -> None:
    """Add to `fields` step by step, so that a `RequestError` leaves those that are known."""
    context, row, request = stored
    detail = conclusion.advice.detail if conclusion.advice else NOT_LIVE_DETAIL
    is_live, frames = conclusion.verdict == "live", []
    if is_live:
        frames = [ProbeFrame.decrypt(context, frame) for frame in sessions.list_frames(context.database, row)]
        passive = decide_passive_liveness([frame.to_face() for frame in frames])
        # After head turns the passive check would refuse too many live people, so it applies only on demand.
        if request.liveness == "passive" or caller.key.require_liveness:
            is_live = passive.live
        fields["liveness_score"] = passive.score
    fields["live"] = is_live
    if not is_live:
        user = context.find_user(request.user_id) if request.user_id and row.user_ref is not None else None
        if conclusion.verdict in ("abandoned", "too_many_frames"):
            fields |= {"code": conclusion.verdict, "detail": detail}
            context.commit_audit(caller, user, request.audit_action, conclusion.verdict)
            return
        lockout = record_attempt(context, caller, ScoredAttempt(request.audit_action, user, "not_live"))
        raise RequestError(ErrorCode.NOT_LIVE, detail, lockout=lockout)
    result = _run_action(context, caller._replace(liveness=request.liveness), request, state, frames)
    fields |= {"result": result, "match": True, "user_id": getattr(result, "user_id", None)}
    if isinstance(result, DecisionReport) and not result.match:
        raise RequestError(ErrorCode.NOT_RECOGNIZED, NOT_RECOGNIZED_DETAIL, lockout=getattr(result, "lockout", None))


def _run_action(
    context: Context, caller: Caller, request: SessionRequest, state: SessionState, frames: Sequence[ProbeFrame]
) -> DecisionReport | Enrollment:
    if request.enrollment:
        photos = (UsablePhoto(frame.to_face(), frame.to_embeddings(), frame.png) for frame in frames)
        return enroll_candidates(context, caller, request.enrollment, [Candidate(None, photo) for photo in photos])
    faces = {index: frame.to_face() for index, frame in enumerate(frames)}
    score = decide_passive_liveness(list(faces.values())).score
    probe = Probe(faces, liveness_score=score, embeddings=[frame.to_embeddings() for frame in frames])
    if state.reference:
        return compare_probe(context, caller, state.reference, probe, request.target_far)
    if request.user_id:
        result: DecisionReport | Exception = verify_users([VerifyRequest(context, caller, request.user_id, probe)])[0]
    else:
        result = identify_users([IdentifyRequest(context, caller, probe)])[0]
    if isinstance(result, Exception):
        raise result
    return result
