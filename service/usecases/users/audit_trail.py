"""Read the audit trail of one user or of a tenant, newest first. Only an admin key sees scores."""

import json
import math
from collections.abc import Iterator

from service.store import api_keys, audit
from service.store.audit import AuditFilter
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.schemas.users import AuditEntry, AuditKeys, AuditPage, UserAuditPage

BATCH_SIZE = 1000
CURSOR_PATTERN = r"^([0-9]{1,12}\.[0-9]{1,20}_[0-9]{1,18})?$"
"""The last entry's time and id. An id alone could not be located once that entry's user is deleted."""


def list_user_entries(context: Context, caller: Caller, user_id: str, cursor: int | None, limit: int) -> UserAuditPage:
    """Return up to `limit` entries of `user_id` after `cursor`. Raises `UnknownUserError`."""
    user = context.get_user(user_id)
    rows = audit.list_user_entries(context.database, user, before=cursor or audit.MAX_ID, limit=limit + 1)
    page = [_build_entry(row, with_scores=caller.key.is_admin) for row in rows[:limit]]
    return UserAuditPage(entries=page, next=page[-1].id if len(rows) > limit else None)


def search_entries(context: Context, caller: Caller, filters: AuditFilter, cursor: str, limit: int) -> AuditPage:
    """Return up to `limit` entries after `cursor` that pass `filters`."""
    at, _, entry_id = cursor.partition("_")
    before = (float(at), int(entry_id)) if cursor else (math.inf, 0)
    rows = audit.search_entries(context.database, context.tenant, filters, before=before, limit=limit + 1)
    page = [_build_entry(row, with_scores=caller.key.is_admin) for row in rows[:limit]]
    return AuditPage(entries=page, next="{at}_{id}".format_map(rows[limit - 1]) if len(rows) > limit else None)


def list_key_names(context: Context) -> AuditKeys:
    """Return the names by which the tenant's entries can be filtered."""
    names = {key.name for key in api_keys.list_keys(context.database) if key.tenant == context.tenant}
    return AuditKeys(key_names=sorted(names | audit.list_key_names(context.database, context.tenant)))


def iterate_entry_batches(context: Context, user: User) -> Iterator[list[AuditEntry]]:
    """Yield all entries of `user`, with scores. No transaction stays open between batches."""
    before = audit.MAX_ID
    while rows := audit.list_user_entries(context.database, user, before=before, limit=BATCH_SIZE):
        yield [_build_entry(row, with_scores=True) for row in rows]
        before = rows[-1]["id"]


def _build_entry(row: audit.Entry, *, with_scores: bool) -> AuditEntry:
    hidden = {} if with_scores else {"score": None, "threshold": None}
    return AuditEntry.model_validate(row | hidden | {"quality": json.loads(row["quality"] or "null")})
