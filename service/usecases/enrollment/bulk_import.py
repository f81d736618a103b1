"""Enroll many users from their files."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple

from service.datasets.roster import RosterEntry
from service.engine import load_engine
from service.errors import RequestError
from service.parallel import map_in_processes, split_batches
from service.store import erasures
from service.store.api_keys import ApiKey, Scope
from service.store.audit import MAX_ID
from service.store.database import retry_on_conflict
from service.usecases.context import Caller, Context
from service.usecases.enrollment.drafts import MAX_PHOTOS, Draft
from service.usecases.enrollment.import_worker import Problems, build_drafts, list_problems
from service.usecases.enrollment.saving import EnrollRequest, find_duplicates, save_draft
from service.usecases.identification.gallery import sync_gallery
from service.usecases.identification.search import InMemoryGallery
from service.user_id import parse_user_id

BATCH_PHOTO_COUNT = 32


class ImportResult(NamedTuple):
    user_id: str
    status: Literal["enrolled", "skipped", "erased", "failed"]
    problems: Problems = ()
    photo_count: int = 0


def import_users(
    context: Context, roster: Mapping[str, RosterEntry], *, unique: bool, dry_run: bool, include_erased: bool = False
) -> Iterator[ImportResult]:
    """Enroll `roster`, and yield each user's result once it is durable. A `dry_run` stores nothing.

    Existing users are skipped, so an interrupted import can be resumed, and so are erased ones unless
    `include_erased`. `unique` rejects duplicate faces.
    """
    pending = []
    for user_id, (paths, _) in roster.items():
        if result := _check_user(context, user_id, len(paths), include_erased=include_erased):
            yield result
        else:
            pending.append((user_id, paths))
    target_far = context.settings.target_far
    save = partial(_simulate_save, InMemoryGallery(context.engine, target_far)) if dry_run else _save_user
    for batch, drafts in map_in_processes(
        partial(build_drafts, target_far=target_far),
        split_batches(pending, BATCH_PHOTO_COUNT, lambda user: len(user[1])),
        setup=partial(load_engine, context.settings.build_engine_config()),
        label="Enrolling",
        total=len(pending),
        get_size=len,
    ):
        for (user_id, _), draft in zip(batch, drafts, strict=True):
            if isinstance(draft, Draft):
                yield save(context, EnrollRequest(user_id, unique=unique, profile=roster[user_id].profile), draft)
            else:
                yield ImportResult(user_id, "failed", draft)


def _check_user(context: Context, user_id: str, file_count: int, *, include_erased: bool) -> ImportResult | None:
    try:
        if user := context.find_user(parse_user_id(user_id)):
            return ImportResult(user_id, "skipped", photo_count=user.photos)
    except ValueError as error:
        return ImportResult(user_id, "failed", (f"Change the name: {error}.",))
    if not include_erased and erasures.list_erasures(
        context.database, context.cipher, context.tenant, parse_user_id(user_id), before=MAX_ID, limit=1
    ):
        return ImportResult(user_id, "erased")
    if not 1 <= file_count <= MAX_PHOTOS:
        return ImportResult(user_id, "failed", (f"There are {file_count} files. A user has 1 to {MAX_PHOTOS} photos.",))
    return None


def _save_user(context: Context, request: EnrollRequest, draft: Draft) -> ImportResult:
    user_id, caller = request.user_id, Caller(ApiKey("evenlight import", (Scope.ADMIN,), context.tenant))

    def try_save() -> ImportResult:
        if user := context.find_user(user_id):
            return ImportResult(user_id, "skipped", photo_count=user.photos)
        save_draft(context, caller, request, None, draft)
        return _report_enrolled(user_id, draft)

    try:
        return retry_on_conflict(try_save)
    except RequestError as error:
        return _report_duplicate(user_id, error.extensions["user_id"])


def _simulate_save(earlier: InMemoryGallery, context: Context, request: EnrollRequest, draft: Draft) -> ImportResult:
    """Return what `_save_user` would, had the `earlier` users been saved."""
    user_id = request.user_id
    if request.unique:
        sync_gallery(context)
        if duplicates := find_duplicates(context, draft.embeddings):
            return _report_duplicate(user_id, duplicates[0].user_id)
        if matches := earlier.find_matches(draft.embeddings):
            return _report_duplicate(user_id, matches[0])
        earlier.add_user(user_id, draft.template)
    return _report_enrolled(user_id, draft)


def _report_enrolled(user_id: str, draft: Draft) -> ImportResult:
    return ImportResult(user_id, "enrolled", list_problems(draft.verdicts), len(draft.crops))


def _report_duplicate(user_id: str, duplicate_id: str) -> ImportResult:
    return ImportResult(user_id, "failed", (f"The user {duplicate_id!r} has this face.",))
