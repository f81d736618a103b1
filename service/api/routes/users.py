"""Routes that administer users, and read the audit trail."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from service.api.access import require_scopes
from service.api.body import read_body
from service.api.openapi import build_request_schema
from service.api.profile_fields import ProfileFields
from service.api.requests import Body, ShortText, ThresholdBody, UserId
from service.api.runtime import run_on_database, run_on_engine
from service.api.state import get_caller
from service.api.times import Since, Until
from service.settings import Far
from service.store.api_keys import Scope
from service.store.audit import MAX_ID, AuditFilter
from service.store.user_search import Status
from service.usecases.context import Context
from service.usecases.schemas.users import (
    AuditEntry,
    AuditKeys,
    AuditPage,
    ErasurePage,
    StoredPhotos,
    UserAuditPage,
    UserExport,
    UserPage,
    UserSummary,
    UserThreshold,
)
from service.usecases.users import accounts, audit_trail, photos, thresholds

router = APIRouter(tags=["Users"])

Limit = Annotated[int, Query(ge=1, le=1000)]
AuditCursor = Annotated[str, Query(pattern=audit_trail.CURSOR_PATTERN)]
IdCursor = Annotated[int | None, Query(ge=1, le=MAX_ID)]

AdminContext = Annotated[Context, require_scopes()]
ReadContext = Annotated[Context, require_scopes(Scope.READ)]
StatusContext = Annotated[Context, require_scopes(Scope.READ, Scope.UNLOCK)]

_ENTRIES = TypeAdapter(list[AuditEntry])


class ProfileBody(ProfileFields, Body):
    suspended: bool = False
    """A suspended user matches nowhere, and keeps their photos and history."""


@router.get("/users")
async def list_users(
    request: Request,
    context: StatusContext,
    search: ShortText = "",
    status: Status | None = None,
    cursor: ShortText = "",
    limit: Limit = 100,
) -> UserPage:
    """List users in the order of their ids. `search` is a part of an id or a name.

    Case and accents are ignored, and a space matches an underscore. An unlock key may list only the users who are
    `waiting` or `locked`.
    """
    caller = get_caller(request)
    return await run_on_database(request, accounts.list_users, context, caller, search, status, cursor, limit)


@router.get("/users/{user_id}")
async def read_user(request: Request, context: StatusContext, user_id: UserId) -> UserSummary:
    """Show a user's profile, enrollment and lockout state."""
    return await run_on_database(request, accounts.read_user, context, get_caller(request), user_id)


@router.patch("/users/{user_id}", openapi_extra=build_request_schema(ProfileBody))
async def update_user(request: Request, context: AdminContext, user_id: UserId) -> UserSummary:
    """Change a user's name, metadata, suspension or expiry. An absent field stays as it is, and null clears it."""
    changes = (await read_body(request, ProfileBody)).to_profile_changes()
    return await run_on_database(request, accounts.update_user, context, get_caller(request), user_id, changes)


@router.delete("/users/{user_id}", status_code=204)
async def delete_user(
    request: Request, context: Annotated[Context, require_scopes(Scope.DELETE)], user_id: UserId
) -> None:
    """Erase a user with their templates, crops, profile and audit trail. Only an erasure record remains."""
    await run_on_database(request, accounts.erase_user, context, get_caller(request), user_id)


@router.get("/erasures")
async def list_erasures(
    request: Request, context: ReadContext, user_id: UserId | None = None, cursor: IdCursor = None, limit: Limit = 100
) -> ErasurePage:
    """List when users were erased and by which key, newest first. Only `user_id` can tell whose an erasure was."""
    return await run_on_database(request, accounts.list_erasures, context, user_id, cursor, limit)


@router.get("/users/{user_id}/threshold")
async def read_threshold(
    request: Request, context: ReadContext, user_id: UserId, target_far: Far | None = None
) -> UserThreshold:
    """Show a user's threshold and the statistics behind it. `target_far` asks what it would be at another FAR."""
    return await run_on_engine(request, thresholds.read_threshold, context, user_id, target_far)


@router.put("/users/{user_id}/threshold", openapi_extra=build_request_schema(ThresholdBody))
async def set_threshold(request: Request, context: AdminContext, user_id: UserId) -> UserThreshold:
    """Give a user a false accept rate of their own. It survives new photos and a change of engine."""
    caller, body = get_caller(request), await read_body(request, ThresholdBody)
    return await run_on_engine(request, thresholds.set_target_far, context, caller, user_id, body.target_far)


@router.get("/users/{user_id}/photos")
async def list_photos(request: Request, context: AdminContext, user_id: UserId) -> StoredPhotos:
    """Show the crops that a user's template is made from."""
    return await run_on_database(request, photos.list_photos, context, user_id)


@router.delete("/users/{user_id}/photos/{photo}", status_code=204)
async def delete_photo(
    request: Request, context: AdminContext, user_id: UserId, photo: Annotated[int, Path(description="Its `id`.")]
) -> None:
    """Erase one of a user's photos, and rebuild their template from the rest. The last one cannot be erased."""
    await run_on_engine(request, photos.erase_photo, context, get_caller(request), user_id, photo)


@router.post("/users/{user_id}/unlock")
async def unlock_user(
    request: Request, context: Annotated[Context, require_scopes(Scope.UNLOCK)], user_id: UserId
) -> UserSummary:
    """Clear a user's failures, so that they can try again at once."""
    return await run_on_database(request, accounts.unlock_user, context, get_caller(request), user_id)


@router.get("/users/{user_id}/export", response_model=UserExport)
async def export_user(
    request: Request, context: Annotated[Context, require_scopes(Scope.EXPORT)], user_id: UserId
) -> StreamingResponse:
    """Export everything stored about a user, decrypted."""
    export, batches = await run_on_database(request, accounts.export_user, context, get_caller(request), user_id)

    async def stream_export() -> AsyncIterator[bytes]:
        """The audit trail is unbounded, so it is streamed into the empty list that ends the export."""
        yield export.model_dump_json().encode().removesuffix(b"]}")
        separator = b""
        while entries := await run_on_database(request, lambda: next(batches, None)):
            yield separator + _ENTRIES.dump_json(entries)[1:-1]
            separator = b","
        yield b"]}"

    return StreamingResponse(stream_export(), media_type="application/json")


@router.get("/users/{user_id}/audit")
async def read_audit(
    request: Request, context: ReadContext, user_id: UserId, cursor: IdCursor = None, limit: Limit = 100
) -> UserAuditPage:
    """List a user's attempts and changes, newest first."""
    return await run_on_database(
        request, audit_trail.list_user_entries, context, get_caller(request), user_id, cursor, limit
    )


@router.get("/audit")
async def search_audit(
    request: Request,
    context: ReadContext,
    since: Since = None,
    until: Until = None,
    action: ShortText = "",
    outcome: ShortText = "",
    key: ShortText = "",
    source: ShortText = "",
    cursor: AuditCursor = "",
    limit: Limit = 100,
) -> AuditPage:
    """List everyone's attempts and changes, newest first. `key` is the name of the API key that made them."""
    filters = AuditFilter(since, until, action, outcome, key, source)
    return await run_on_database(
        request, audit_trail.search_entries, context, get_caller(request), filters, cursor, limit
    )


@router.get("/audit/keys")
async def list_audit_keys(request: Request, context: ReadContext) -> AuditKeys:
    """List the key names by which /audit can be filtered."""
    return await run_on_database(request, audit_trail.list_key_names, context)
