"""Synchronize and search this process's index of a tenant's users. Shortlisted users are reread from the database."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from service.engine import Decision, Embeddings, Gallery, Template
from service.errors import ConflictError, DamagedRecordError, OverloadedError
from service.logs import log_event
from service.store import api_keys, faces, galleries
from service.store.api_keys import Scope
from service.store.galleries import Change
from service.store.users import User
from service.usecases.context import Context, GalleryCache
from service.usecases.identification.search import SHORTLIST_SIZE, decide_shortlist
from service.usecases.templates import decrypt_or_rebuild

PAGE_SIZE = 2000
LOAD_TIMEOUT_SECONDS = 20
"""How long one request rebuilds missing templates before it gets a 503. The next request continues the load."""


class SearchHit(NamedTuple):
    user: User
    template: Template
    decision: Decision


def compute_load_deadline() -> float:
    return time.monotonic() + LOAD_TIMEOUT_SECONDS


def sync_gallery(context: Context, deadline: float = math.inf) -> None:
    """Load every committed change into `context.gallery`.

    Raises `OverloadedError` if templates are still being rebuilt at the monotonic `deadline`. Loading stored search
    codes postpones it, so a search never fails because the gallery is large.
    """
    cache, database, tenant = context.gallery, context.database, context.tenant
    while (state := galleries.get_state(database, tenant)).version != cache.version:
        if cache.version > state.version or cache.initial_version < 0:  # The version falls if a tenant is erased.
            cache.clear(initial_version=state.version)
        started_at = time.monotonic()
        page = galleries.list_changes(database, tenant, context.engine.model_id, after=cache.cursor, limit=PAGE_SIZE)
        codes = [_decrypt_code(context, change) for change in page]
        if not all(codes):
            _load_slowly(context, page, codes, deadline)
            continue
        _apply_changes(cache, page, codes)
        if len(page) == PAGE_SIZE:
            context.checkpoint()
            deadline += time.monotonic() - started_at
            continue
        erased_after = max(cache.version, cache.initial_version)
        cache.index.remove(galleries.list_erased_refs(database, tenant, after_version=erased_after))
        if len(cache.index) <= state.user_count or galleries.get_state(database, tenant) != state or cache.version < 0:
            cache.version = state.version
            return
        cache.clear()  # Users vanished without erasure records: the database was restored, or a failover lost commits.


def preload_galleries(context: Context) -> None:
    """Load the gallery of each tenant that has a key with the identify scope. Searches rebuild missing templates."""
    keys = api_keys.list_keys(context.database)
    for tenant in {key.tenant for key in keys if Scope.IDENTIFY in key.scopes}:
        with suppress(OverloadedError):
            sync_gallery(context.for_tenant(tenant), deadline=-math.inf)


def search_gallery(context: Context, frames: Sequence[Embeddings], search_count: int = 1) -> list[SearchHit]:
    """Return the users most similar to `frames`, largest margin first. `search_count` searches share the FAR."""
    engine, index = context.engine, context.gallery.index
    rows = galleries.find_templates(context.database, index.search(frames, SHORTLIST_SIZE), engine.model_id)
    templates = {user: template for user in rows if (template := _read_template(context, user, rows[user]))}
    decisions = decide_shortlist(engine, templates, frames, context.settings.target_far, len(index) * search_count)
    return [SearchHit(user, templates[user], decision) for user, decision in decisions.items()]


def _decrypt_code(context: Context, change: Change) -> bytes | None:
    try:
        return change.ciphertext and faces.decrypt_search_code(context.cipher, change, change.ciphertext)
    except DamagedRecordError:
        return None


def _apply_changes(cache: GalleryCache, changes: list[Change], codes: Sequence[bytes | None]) -> None:
    """Skip the scan for old rows where none can exist: for a new user, and for a change from before the first load."""
    cache.index.remove([row.ref for row in changes if row.revision > 1 and row.version > cache.initial_version])
    cache.index.extend((row.ref for row, code in zip(changes, codes, strict=True) if code), filter(None, codes))
    if changes:
        cache.cursor = changes[-1].version, changes[-1].ref


def _load_slowly(context: Context, page: list[Change], codes: list[bytes | None], deadline: float) -> None:
    """Load `page` one user at a time, computing each of the missing `codes` from a template that may need a rebuild."""
    cache, has_progressed = context.gallery, False
    for change, stored_code in zip(page, codes, strict=True):
        if not (code := stored_code):
            if has_progressed and time.monotonic() > deadline:
                raise OverloadedError("The service is still starting. Try again shortly.")
            index, cursor, has_progressed = cache.index, cache.cursor, True
            context.checkpoint()
            records = galleries.find_templates(context.database, [change.ref], context.engine.model_id)
            for user, record in records.items():
                template = _read_template(context, user, record)
                code = Gallery.build_code(template) if template else None
            if cache.index is not index or cache.cursor != cursor:  # Another job advanced the load in a checkpoint.
                return
        _apply_changes(cache, [change], [code])


def _read_template(context: Context, user: User, ciphertext: bytes | None) -> Template | None:
    """Return None for a user who just changed or whose records are damaged: neither may fail everyone's search."""
    try:
        with suppress(ConflictError):
            return decrypt_or_rebuild(context, user, ciphertext)
    except DamagedRecordError:
        log_event(logging.ERROR, "damaged_record", tenant=user.tenant, user_ref=user.ref)
    return None
