"""1:1 verification: decide whether an attempt shows the user that it claims."""

from collections.abc import Sequence

from service import engine
from service.errors import RequestError
from service.store.users import User
from service.usecases.batch import Batch
from service.usecases.context import Caller, Context
from service.usecases.rate_limits.attempts import ScoredAttempt, check_lockout, record_attempt
from service.usecases.schemas.faces import Lockout, Verification
from service.usecases.templates import load_template
from service.usecases.verification.probes import Attempt, Probe, ProbeRequest, detect_single_images, read_probe
from service.usecases.verification.results import build_audit_columns, build_response_fields


class VerifyRequest(ProbeRequest):
    """A claim that `attempt` shows the user with `user_id`. The stages of `verify_users` set the other attributes."""

    action = "verify"
    user: User
    template: engine.Template
    target_far: float
    decision: engine.Decision

    def __init__(self, context: Context, caller: Caller, user_id: str, attempt: Attempt | Probe) -> None:
        super().__init__(context, caller, attempt)
        self.user_id = user_id


def verify_users(requests: Sequence[VerifyRequest]) -> list[Verification | Exception]:
    """Return the result or the exception for each of `requests`. A mismatch is a result."""
    batch = Batch(requests)
    batch.run_each(_load_user)
    batch.run_together(detect_single_images)
    batch.run_each(read_probe)
    batch.run_together(_score_probes)
    return batch.run_each(_record_decision)


def _load_user(request: VerifyRequest) -> None:
    request.user, request.template = load_template(request.context, request.user_id)
    request.target_far = request.context.resolve_far(request.user.target_far)
    check_lockout(request.context, request.caller, request.user, request.action)


def _score_probes(requests: list[VerifyRequest]) -> None:
    attempts = [_build_engine_attempt(request) for request in requests if not request.probe.embeddings]
    decisions = iter(requests[0].context.engine.verify(attempts))
    for request in requests:
        if frames := request.probe.embeddings:
            request.decision = request.context.engine.decide(request.template, frames, request.target_far)
        else:
            request.decision = next(decisions)


def _record_decision(request: VerifyRequest) -> Verification:
    """Count and audit the attempt, and return the decision unless a lockout or a rate limit rejects it."""
    decision = request.decision
    try:
        lockout = _record_attempt(request, decision, commit_rejection=False)
    except RequestError:
        # The stages that an early accept skipped may raise the score past a rate limit's stricter threshold. Match
        # and mismatch both take this path, so that a rejection's latency does not reveal which it was.
        [decision] = request.context.engine.complete_decisions([_build_engine_attempt(request)], [decision])
        lockout = _record_attempt(request, decision, commit_rejection=True)
    fields = build_response_fields(request.caller, request.probe, request.target_far, decision)
    name = request.context.read_name(request.user) if decision.match else None
    return Verification(user_id=request.user_id, name=name, lockout=lockout, **fields)


def _record_attempt(request: VerifyRequest, decision: engine.Decision, *, commit_rejection: bool) -> Lockout | None:
    columns = build_audit_columns(request.probe, request.target_far, decision)
    scored = ScoredAttempt(
        request.action, request.user, "match" if decision.match else "mismatch", decision.matches_among, columns
    )
    return record_attempt(request.context, request.caller, scored, commit_rejection=commit_rejection)


def _build_engine_attempt(request: VerifyRequest) -> engine.Attempt:
    return engine.Attempt(request.template, request.probe.crops, request.target_far)
