"""The store's half of an enrollment: check for a duplicate face, and write a draft in one durable transaction."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from service.engine import Embeddings
from service.errors import ConflictError, ErrorCode, RequestError
from service.logs import log_event
from service.profiles import ProfileChanges
from service.store import attempts, faces, galleries, profiles, users
from service.store.database import Session
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.enrollment.drafts import Draft
from service.usecases.enrollment.idempotency import IdempotencyRecord
from service.usecases.identification.gallery import search_gallery, sync_gallery
from service.usecases.rate_limits.attempts import get_lockout_status
from service.usecases.schemas.faces import Enrollment
from service.usecases.templates import serialize_template

Mode = Literal["create", "add", "replace"]


@dataclass(frozen=True)
class EnrollRequest:
    user_id: str
    mode: Mode = "create"
    target_far: float | None = None
    """Becomes the user's own FAR. None leaves theirs unchanged."""
    unique: bool = False
    force: bool = False
    profile: ProfileChanges = field(default_factory=ProfileChanges)


def save_draft(
    context: Context,
    caller: Caller,
    request: EnrollRequest,
    user: User | None,
    draft: Draft,
    record: IdempotencyRecord | None = None,
) -> Enrollment:
    """Store `draft` for `user`, or for a new user if None. Raises `RequestError` for a duplicate face.

    Raises `ConflictError` if `user` is stale or, with `request.unique`, another user changed since the search.
    """
    engine, database, cursor, locked_duplicates = context.engine, context.database, None, []
    if request.unique:
        sync_gallery(context)
        cursor = context.gallery.cursor
        locked_duplicates = _reject_duplicates(context, caller, request, user, draft)
    removed_count = user.photos if user and request.mode == "replace" else 0
    user_far = request.target_far or (user.target_far if user else None)
    threshold = engine.compute_threshold(draft.template, context.resolve_far(user_far))
    template = serialize_template(engine, draft.template)
    with database.erasure_transaction() if removed_count else database.transaction() as session:
        encrypt = context.cipher.create_encryptor(session)
        user = _upsert_user(session, context, request, user, len(draft.crops), user_far)
        # The upsert locks the gallery's version, so every enrollment that the search could have missed is visible.
        if cursor:
            changes = galleries.list_changes(session, user.tenant, engine.model_id, after=cursor, limit=2)
            if any(row.ref != user.ref for row in changes):
                raise ConflictError
        if request.profile:
            user = profiles.update_profile(session, encrypt, attempts.lock_user(session, user) or user, request.profile)
        faces.add_crops(session, encrypt, user, draft.crops)
        faces.add_template(session, encrypt, user, template)
        response = Enrollment(
            user_id=user.user_id,
            name=context.read_name(user),
            threshold=threshold.value,
            target_far=threshold.target_far,
            own_target_far=user.target_far,
            photos=user.photos,
            removed=removed_count,
            images=draft.verdicts,
            advice=engine.get_enrollment_advice(draft.template),
        )
        columns = {
            "threshold": threshold.value,
            "target_far": threshold.target_far,
            "own_target_far": request.target_far,
        }
        context.record_audit(session, caller, user, request.mode, "forced" if request.force else "done", **columns)
        if record:
            record.store_response(session, encrypt, user, response)
    for duplicate in locked_duplicates:
        refs = {"user_ref": user.ref, "locked_user_ref": duplicate.ref}
        log_event(logging.WARNING, "locked_user_duplicated", request_id=caller.request_id, tenant=user.tenant, **refs)
    return response


def find_duplicates(context: Context, frames: Sequence[Embeddings], exclude: User | None = None) -> list[User]:
    """Return the users other than `exclude` who match `frames`, best first. The gallery must be synchronized."""
    matches = (hit.user for hit in search_gallery(context, frames) if hit.decision.match)
    return [user for user in matches if not (exclude and user.ref == exclude.ref)]


def _reject_duplicates(
    context: Context, caller: Caller, request: EnrollRequest, user: User | None, draft: Draft
) -> list[User]:
    """Raise `RequestError` for a duplicate that `caller` may learn of, and return the others: the locked users.

    Any refusal would confirm a guess at a locked user's face. A waiting user is refused exactly like an active one,
    or a few deliberate failures would allow anyone a second account.
    """
    duplicates = find_duplicates(context, draft.embeddings, exclude=user)
    for duplicate in duplicates:
        if duplicate.user_id == request.user_id:  # A concurrent duplicate of this request created the user.
            raise ConflictError
        if caller.key.is_admin:
            detail = f"This face is enrolled already, as {duplicate.user_id}."
            error = RequestError(ErrorCode.DUPLICATE_FACE, detail, user_id=duplicate.user_id)
        elif get_lockout_status(duplicate) != "locked":
            error = RequestError(ErrorCode.DUPLICATE_FACE, "This face is enrolled already, under another id.")
        else:
            continue
        # Not in the other user's audit trail, which non-admin keys can read.
        context.commit_audit(caller, user, request.mode, error.code.value)
        raise error
    return duplicates


def _upsert_user(
    session: Session, context: Context, request: EnrollRequest, user: User | None, new_count: int, far: float | None
) -> User:
    now = time.time()
    if user is None:
        return users.create_user(session, request.user_id, context.tenant, photos=new_count, target_far=far, now=now)
    photo_count = new_count + (user.photos if request.mode == "add" else 0)
    user = users.update_user(session, user, photos=photo_count, target_far=far, enrolled_at=now)
    faces.remove_templates(session, user)
    if request.mode == "replace":
        faces.remove_crops(session, user)
        attempts.reset_lockout(session, user)
    return user
