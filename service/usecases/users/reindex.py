"""Migrate users to the configured engine, by rebuilding their templates from the stored crops."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import batched

from service.engine import Engine, load_engine
from service.errors import ConflictError, DamagedRecordError, DatabaseUnavailableError, SetupError
from service.parallel import map_in_processes
from service.settings import PREFIX
from service.store import faces, maintenance, users
from service.store.faces import StoredTemplate
from service.store.location import record_location
from service.store.maintenance import ServedModel
from service.store.users import User
from service.usecases.context import Context
from service.usecases.templates import rebuild_template, store_templates

BATCH_SIZE = 16
"""Users per job and per transaction, to amortize the overhead of both."""

type CropBatch = list[tuple[User, list[bytes]]]


def count_stale_users(context: Context) -> int:
    """Return how many users, of all tenants, have no template for the configured models."""
    current_count = faces.count_templates(context.database).get((context.engine.name, context.engine.model_id), 0)
    return max(0, users.count_users(context.database) - current_count)


def check_engine_compatible(context: Context) -> None:
    """Raise `SetupError` if only other engines made the stored templates, which usually means a lost setting."""
    stored = sorted({engine for engine, _ in faces.count_templates(context.database)})
    if stored and (name := context.engine.name) not in stored:
        raise SetupError(
            f"The stored templates were made by the {stored[0]} engine, not by {name}. To move the users, run "
            f"`evenlight reindex --engine {name}` and start again. To stay, set {PREFIX}ENGINE={stored[0]}."
        )


def record_active_engine(context: Context) -> None:
    """Record the service's database and models, for commands whose shell lacks its settings."""
    record_location(context.settings, context.database)
    with suppress(DatabaseUnavailableError):  # A temporarily read-only database must not prevent startup.
        maintenance.set_served_model(context.database, ServedModel(context.engine.name, context.engine.model_id))


def check_prunable(context: Context) -> None:
    """Raise `SetupError` if `prune_templates` could delete the templates that the service uses."""
    engine, served = context.engine.name, maintenance.get_served_model(context.database)
    if served is None and "engine" not in context.settings.model_fields_set:
        raise SetupError("No service has recorded its engine yet. Name the one to keep with --engine.")
    if served and served.model_id != context.engine.model_id:
        used = f"the {served.engine} engine" if served.engine != engine else f"other models of the {engine} engine"
        raise SetupError(
            f"The service last started with {used}, whose templates --prune would delete. Give this command the "
            f"service's settings and `--engine {served.engine}`, or first restart the service with this command's."
        )


def reindex_users(context: Context, tenant: str | None = None) -> tuple[int, dict[User, str]]:
    """Build the missing templates of `tenant`, or of all. Return their count, and why each remaining user has none."""
    rebuilt_count, reasons = 0, dict[int, str]()
    for batch, templates in map_in_processes(
        _rebuild_batch,
        _read_batches(context, tenant, reasons),
        setup=partial(load_engine, context.settings.build_engine_config()),
        label="Rebuilding",
        total=count_stale_users(context),
        get_size=len,
    ):
        rebuilt_count += _store_templates(context, list(zip((user for user, _ in batch), templates, strict=True)))
    remaining = _scan_stale_users(context, tenant)
    return rebuilt_count, {user: reasons.get(user.ref, "Changed meanwhile. Run this again.") for user in remaining}


def prune_templates(context: Context, tenant: str | None = None) -> None:
    """Delete other models' templates of the users in `tenant`, or in all, who have one of the configured models."""
    for user in users.scan_users(context.database, tenant=tenant):
        with context.database.transaction(durable=False) as session:
            if users.lock_if_unchanged(session, user):
                faces.remove_other_templates(session, user, keep=context.engine.model_id)
    context.database.overwrite_deleted_data()


def _scan_stale_users(context: Context, tenant: str | None) -> Iterator[User]:
    model_id = context.engine.model_id
    return users.scan_users(context.database, faces.MISSING_TEMPLATE_PAGE, tenant=tenant, model_id=model_id)


def _read_batches(context: Context, tenant: str | None, reasons: dict[int, str]) -> Iterator[CropBatch]:
    for stale_users in batched(_scan_stale_users(context, tenant), BATCH_SIZE, strict=False):
        batch = []
        for user in stale_users:
            try:
                with suppress(ConflictError):
                    batch.append((user, faces.read_crops(context.database, context.cipher, user)))
            except DamagedRecordError as error:
                reasons[user.ref] = str(error)
        yield batch


def _rebuild_batch(engine: Engine, batch: CropBatch) -> list[StoredTemplate]:
    return [rebuild_template(engine, crops) for _, crops in batch]


def _store_templates(context: Context, rebuilt: list[tuple[User, StoredTemplate]]) -> int:
    try:
        return store_templates(context, rebuilt)
    except ConflictError:  # The service rebuilt one of them first.
        return sum(_store_templates(context, [pair]) for pair in rebuilt) if len(rebuilt) > 1 else 0
