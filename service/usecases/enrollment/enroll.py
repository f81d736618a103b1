"""Create a user, add to their photos, or replace them: the checks that come before `save_draft`."""

import json
from collections.abc import Sequence

from service.engine import MIN_FAR, Embeddings
from service.errors import ErrorCode, RequestError, UnknownUserError
from service.store import faces
from service.store.database import retry_on_conflict
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.enrollment import drafts
from service.usecases.enrollment.idempotency import IdempotencyRecord
from service.usecases.enrollment.saving import EnrollRequest, save_draft
from service.usecases.identification.gallery import compute_load_deadline, sync_gallery
from service.usecases.images import Upload
from service.usecases.rate_limits.attempts import ScoredAttempt, charge_search, record_attempt
from service.usecases.schemas.faces import Enrollment, PhotoVerdict
from service.usecases.templates import embed_stored_crops
from service.usecases.verification.liveness import check_passive_liveness, needs_passive_check


def enroll_images(
    context: Context,
    caller: Caller,
    request: EnrollRequest,
    images: Sequence[Upload],
    idempotency_key: str | None,
    *,
    passive: bool = False,
) -> Enrollment:
    """Enroll `images`, or return the response to an earlier request with `idempotency_key`. Raises `RequestError`."""
    passive = needs_passive_check(caller, is_requested=passive)
    record = None
    if idempotency_key:
        flags = ["unique"] * request.unique + ["force"] * request.force
        flags += [json.dumps(request.profile, sort_keys=True)] * bool(request.profile)
        fields = request.user_id, request.mode, request.target_far, *flags
        record = IdempotencyRecord.from_request(caller, idempotency_key, fields, images)
    candidates = drafts.extract_candidates(context.engine, images, context.checkpoint, score_liveness=passive)
    score = None
    if passive and (usable := [photo.face for photo in drafts.select_usable(candidates).values()]):
        user = None if request.mode == "create" else context.find_user(request.user_id)
        score = check_passive_liveness(context, caller, request.mode, user, usable)
        caller = caller._replace(liveness="passive")
    response = enroll_candidates(context, caller, request, candidates, record)
    return response.model_copy(update={"liveness_score": score if caller.key.is_admin else None})


def enroll_candidates(
    context: Context,
    caller: Caller,
    request: EnrollRequest,
    candidates: list[drafts.Candidate],
    record: IdempotencyRecord | None = None,
) -> Enrollment:
    """Enroll `candidates`, which have passed any liveness check that applies. Raises `RequestError`."""
    if request.unique:
        sync_gallery(context, compute_load_deadline())
    return retry_on_conflict(_Enroller(context, caller, request, candidates, record).try_enroll)


def check_request(context: Context, caller: Caller, request: EnrollRequest, user: User | None) -> None:
    """Raise `RequestError` if `request` fails whatever its photos show. `user` is the one with its id, if any."""
    if request.force and not caller.key.is_admin:
        raise RequestError(ErrorCode.FORBIDDEN, "Only an admin key can force an enrollment.")
    if "expires_at" in request.profile and request.mode != "create" and not caller.key.is_admin:
        raise RequestError(ErrorCode.FORBIDDEN, "Only an admin key can change an enrolled user's expires_at.")
    if user and request.mode == "create":
        detail = "This user is enrolled already. Add to their photos, or replace them."
        raise RequestError(ErrorCode.USER_EXISTS, detail)
    if not user and request.mode != "create":
        raise UnknownUserError
    current_far = context.resolve_far(user.target_far if user else None)
    if (request.target_far or 0) > current_far and not caller.key.is_admin:
        raise RequestError(ErrorCode.FORBIDDEN, f"Only an admin key can loosen the target FAR, which is {current_far}.")


class _Enroller:
    """One request's state across retries after a write conflict, so that it is counted and audited only once."""

    def __init__(
        self,
        context: Context,
        caller: Caller,
        request: EnrollRequest,
        candidates: list[drafts.Candidate],
        record: IdempotencyRecord | None,
    ) -> None:
        self._context, self._caller, self._request = context, caller, request
        self._candidates, self._record = candidates, record
        self._verified_ref: int | None = None
        self._is_search_charged = False

    def try_enroll(self) -> Enrollment:
        context, caller, request = self._context, self._caller, self._request
        # The user is read first: if a concurrent duplicate of this request created them, its response is then stored.
        user = context.find_user(request.user_id)
        if self._record and (response := self._record.find_response(context)):
            return response
        check_request(context, caller, request, user)
        current_far = context.resolve_far(user.target_far if user else None)
        target_far, is_admin = request.target_far or current_far, caller.key.is_admin
        enrolled: list[Embeddings] = []
        if user and (request.mode == "add" or not is_admin):
            crops = faces.read_crops(context.database, context.cipher, user)
            enrolled = embed_stored_crops(context.engine, crops, context.checkpoint)
        if user and not is_admin:
            self._verify_identity(user, enrolled, current_far)
        context.checkpoint()
        kept = enrolled if request.mode == "add" else []
        draft = drafts.build_draft(
            context.engine, self._candidates, kept, target_far, force=request.force, report_near_miss=is_admin
        )
        context.checkpoint()
        if request.unique and not self._is_search_charged:
            charge_search(context, caller, user, request.mode)
            self._is_search_charged = True
        return save_draft(context, caller, request, user, draft, self._record)

    def _verify_identity(self, user: User, enrolled: list[Embeddings], target_far: float) -> None:
        """Count the photos as one attempt. All must match, or one request could try `MAX_PHOTOS` faces."""
        if not (new := [photo.embeddings for photo in drafts.select_usable(self._candidates).values()]):
            return
        screening = self._context.engine.screen(new, enrolled, target_far=target_far)
        match = screening.recognized and not any(screening.errors)
        if match and self._verified_ref == user.ref:
            return
        scored = ScoredAttempt(
            self._request.mode,
            user,
            "match" if match else "mismatch",
            lambda strictness: screening.min_far <= max(target_far / strictness, MIN_FAR),
        )
        lockout = record_attempt(self._context, self._caller, scored)
        if not match:
            detail = "Every photo must match the enrolled user. Take them again, or ask an administrator to add them."
            verdicts = self._explain_mismatch(new, enrolled, target_far / len(new))
            raise RequestError(ErrorCode.NOT_RECOGNIZED, detail, images=verdicts, lockout=lockout)
        self._verified_ref = user.ref

    def _explain_mismatch(self, new: list[Embeddings], enrolled: list[Embeddings], far: float) -> list[PhotoVerdict]:
        """Flag each photo that fails at `far`, its share of the user's FAR, so all verdicts are worth one guess."""
        errors = self._context.engine.screen(new, enrolled, target_far=max(far, MIN_FAR)).errors
        verdicts = drafts.build_verdicts(self._candidates)
        for index, error in zip(drafts.select_usable(self._candidates), errors, strict=True):
            if error or far < MIN_FAR:
                verdicts[index] = verdicts[index].with_error(drafts.DIFFERENT_PERSON)
        return [verdict.model_copy(update={"used": False}) for verdict in verdicts]
