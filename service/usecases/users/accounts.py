"""List, read, update, unlock, export and erase users. A function that takes a `user_id` raises `UnknownUserError`."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from service.errors import ErrorCode, RequestError, UnknownUserError
from service.profiles import Metadata, ProfileChanges
from service.store import attempts, erasures, faces, profiles, user_search, users
from service.store.api_keys import Scope
from service.store.audit import MAX_ID
from service.store.user_search import Status
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.images import encode_data_uri
from service.usecases.rate_limits.attempts import get_lockout_status
from service.usecases.schemas.users import (
    AuditEntry,
    Erasure,
    ErasurePage,
    ExportedTemplate,
    UserExport,
    UserPage,
    UserSummary,
)
from service.usecases.users.audit_trail import iterate_entry_batches
from service.usecases.users.photos import load_photos


def list_users(
    context: Context, caller: Caller, search: str, status: Status | None, cursor: str, limit: int
) -> UserPage:
    """Return up to `limit` users after `cursor` who have `status` and whose id or name contains `search`."""
    if status not in ("waiting", "locked") and {Scope.READ, Scope.ADMIN}.isdisjoint(caller.key.scopes):
        raise RequestError(ErrorCode.FORBIDDEN, "An unlock key lists users only with status=waiting or status=locked.")
    total, rows, skipped_names = user_search.search_users(
        context.database, context.cipher, context.tenant, search, status, after=cursor, limit=limit + 1
    )
    page = _summarize_users(context, caller, rows[:limit])
    next_cursor = page[-1].user_id if len(rows) > limit else None
    return UserPage(users=page, total=total, next=next_cursor, names_skipped=skipped_names or None)


def read_user(context: Context, caller: Caller, user_id: str) -> UserSummary:
    return _summarize_users(context, caller, [context.get_user(user_id)])[0]


def update_user(context: Context, caller: Caller, user_id: str, changes: ProfileChanges) -> UserSummary:
    """Apply `changes` to the profile of `user_id`, with an audit entry for each kind of change, and return the user."""
    database, user = context.database, context.get_user(user_id)
    replaces_text = "name" in changes or "metadata" in changes
    with database.erasure_transaction() if replaces_text else database.transaction() as session:
        encrypt = context.cipher.create_encryptor(session)
        if not (before := attempts.lock_user(session, user)):
            raise UnknownUserError
        user = profiles.update_profile(session, encrypt, before, changes)
        actions = {
            "update": replaces_text,
            "suspend" if user.suspended else "resume": user.suspended != before.suspended,
            "set_expiry": user.expires_at != before.expires_at,
        }
        for action in filter(actions.get, actions):
            context.record_audit(session, caller, user, action, "done")
    return _summarize_users(context, caller, [user])[0]


def unlock_user(context: Context, caller: Caller, user_id: str) -> UserSummary:
    user = context.get_user(user_id)
    with context.database.transaction() as session:
        attempts.reset_lockout(session, user)
        context.record_audit(session, caller, user, "unlock", "done")
    return read_user(context, caller, user_id)


def export_user(context: Context, caller: Caller, user_id: str) -> tuple[UserExport, Iterator[list[AuditEntry]]]:
    """Return the export of `user_id` with an empty `audit`, and the batches of entries that belong there."""
    user, photos = load_photos(context, user_id)
    templates = [
        ExportedTemplate(engine=engine, model_id=model_id, data=base64.b64encode(data).decode())
        for engine, model_id, data in faces.read_templates(context.database, context.cipher, user)
    ]
    with context.database.transaction() as session:
        context.record_audit(session, caller, user, "export", "done")
    crops = [encode_data_uri(photo.crop) for photo in photos]
    [summary] = _summarize_users(context, caller, [user])
    export = UserExport(user=summary, crops=crops, templates=templates, audit=[])
    return export, iterate_entry_batches(context, user)


def erase_user(context: Context, caller: Caller, user_id: str) -> None:
    record = partial(erasures.record_erasure, context.cipher, caller.key.name)
    if not list(users.erase_users(context.database, [context.get_user(user_id)], record)):
        raise UnknownUserError


def list_erasures(context: Context, user_id: str | None, cursor: int | None, limit: int) -> ErasurePage:
    """Return up to `limit` erasures after `cursor`: those of `user_id`, or for None all."""
    rows = erasures.list_erasures(
        context.database, context.cipher, context.tenant, user_id, before=cursor or MAX_ID, limit=limit + 1
    )
    page = [Erasure.model_validate(row._asdict()) for row in rows[:limit]]
    return ErasurePage(erasures=page, next=page[-1].id if len(rows) > limit else None)


def _summarize_users(context: Context, caller: Caller, selected: list[User]) -> list[UserSummary]:
    if {Scope.READ, Scope.EXPORT, Scope.ADMIN}.isdisjoint(caller.key.scopes):
        return [_summarize_user(context, user, None) for user in selected]
    metadata = profiles.read_metadata(context.database, context.cipher, selected)
    return [_summarize_user(context, *pair) for pair in zip(selected, metadata, strict=True)]


def _summarize_user(context: Context, user: User, metadata: Metadata | None) -> UserSummary:
    status = get_lockout_status(user)
    derived = {
        "name": context.read_name(user),
        "metadata": metadata,
        # Pydantic would read a number beyond the year 2603 as milliseconds.
        "expires_at": None if user.expires_at is None else datetime.fromtimestamp(user.expires_at, UTC),
        "target_far": context.resolve_far(user.target_far),
        "own_target_far": user.target_far,
        "status": status,
        "wait_until": user.wait_until if status == "waiting" else None,
    }
    return UserSummary.model_validate(user._asdict() | derived)
