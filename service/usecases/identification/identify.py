"""1:N identification: name the one user whom an attempt shows, or nobody."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from service.engine import Decision, Embeddings
from service.errors import UnknownUserError
from service.usecases.batch import Batch
from service.usecases.identification.gallery import SearchHit, compute_load_deadline, search_gallery, sync_gallery
from service.usecases.rate_limits.attempts import ScoredAttempt, record_attempt
from service.usecases.schemas.faces import Identification
from service.usecases.verification.probes import ProbeRequest, detect_single_images, read_probe
from service.usecases.verification.results import build_audit_columns, build_response_fields


class IdentifyRequest(ProbeRequest):
    """A search for the user in `attempt`. The stages of `identify_users` set the other attributes."""

    action = "identify"
    frames: list[Embeddings]
    hits: list[SearchHit]
    search_count = 1
    """How many faces of one photo share the target FAR."""
    is_outscored = False
    """Whether another face of the photo matches the same user better."""


def identify_users(requests: Sequence[IdentifyRequest]) -> list[Identification | Exception]:
    """Return the result or the exception for each of `requests`. Identifying nobody is a result."""
    batch, deadline = Batch(requests), compute_load_deadline()
    batch.run_each(lambda request: sync_gallery(request.context, deadline))
    batch.run_together(detect_single_images)
    batch.run_each(read_probe)
    batch.run_together(embed_probes)
    batch.run_each(search_users)
    return batch.run_each(record_decision)


def embed_probes(requests: list[IdentifyRequest]) -> None:
    """Set the `frames` of `requests`. There is no early accept: ruling out the runners-up needs every stage."""
    frames = iter(requests[0].context.engine.embed([crop for request in requests for crop in request.probe.crops]))
    for request in requests:
        request.frames = request.probe.embeddings or list(islice(frames, len(request.probe.faces)))


def search_users(request: IdentifyRequest) -> None:
    """Set `request.hits`."""
    request.hits = search_gallery(request.context, request.frames, request.search_count)


def record_decision(request: IdentifyRequest) -> Identification:
    """Count and audit the search of `request`, and return its result. Raises `RequestError` if that is withheld."""
    context, caller, probe, hits = request.context, request.caller, request.probe, request.hits
    target_far = context.settings.target_far
    decision = _apply_user_far(request, hits[0]) if hits else None
    scored = ScoredAttempt(request.action, None, "mismatch")
    if sum(hit.decision.match for hit in hits) > 1 or request.is_outscored:
        scored = ScoredAttempt(request.action, None, "ambiguous")
    elif decision and decision.match:
        scored = ScoredAttempt(request.action, hits[0].user, "match", hits[0].decision.matches_among)
    user = scored.user
    columns = build_audit_columns(probe, target_far, decision)
    try:
        record_attempt(context, caller, scored._replace(audit_columns=columns, search_count=request.search_count))
    except UnknownUserError:  # Deleted during the search.
        user = None
    fields = build_response_fields(caller, probe, target_far, decision and replace(decision, match=user is not None))
    user_count = len(context.gallery.index) if caller.key.is_admin else None
    user_id, name = (user.user_id, context.read_name(user)) if user else (None, None)
    return Identification(user_id=user_id, name=name, users=user_count, **fields)


def _apply_user_far(request: IdentifyRequest, hit: SearchHit) -> Decision:
    """A user's own `target_far` can raise the search's threshold for them, and never lowers it."""
    if hit.user.target_far is None:
        return hit.decision
    user_decision = request.context.engine.decide(
        hit.template, request.frames, hit.user.target_far, request.search_count
    )
    return max(hit.decision, user_decision, key=lambda decision: decision.threshold)
