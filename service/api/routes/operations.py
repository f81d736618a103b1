"""Routes for orchestrators, monitoring and clients that ask about their own key."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from service import __version__
from service.api.access import require_scopes
from service.api.runtime import get_runtime, run_on_database
from service.api.state import get_caller
from service.errors import ErrorCode, OverloadedError, RequestError
from service.store import api_keys, maintenance
from service.store.api_keys import Scope
from service.store.tenants import DEFAULT_TENANT
from service.usecases.context import Context
from service.usecases.schemas import Schema

router = APIRouter(tags=["Operations"])

READY_UPLOAD_BYTES = 2**20
PRELOAD_WAIT_SECONDS = 0.5


class Health(Schema):
    status: Literal["ok"]


class Readiness(Health):
    engine: str
    model_id: str
    version: str


class CurrentKey(Schema):
    name: str
    scopes: tuple[Scope, ...]
    """admin includes all the others."""
    tenant: str
    require_challenge: bool
    require_liveness: str | None
    target_far: float
    """The service's target FAR, which users follow unless they have their own."""


@router.get("/healthz")
async def check_health() -> Health:
    """Answer while the process lives, even when it is overloaded or its database is down."""
    return Health(status="ok")


@router.get("/readyz")
async def check_readiness(request: Request) -> Readiness:
    """Answer 200 if the database accepts writes, galleries are loaded and there is memory for uploads, or else 503."""
    runtime = get_runtime(request)
    database = runtime.context.database
    await run_on_database(request, maintenance.check_readiness, database, runtime.context.cipher)
    if not runtime.gallery_preload.done():
        _, pending = await asyncio.wait([runtime.gallery_preload], timeout=PRELOAD_WAIT_SECONDS)
        if pending:
            raise OverloadedError("This worker is still loading its users for search.")
    if not runtime.upload_budget.has_room(DEFAULT_TENANT, READY_UPLOAD_BYTES):
        # One tenant that has exhausted its share must not take the replica away from the others.
        tenants = {key.tenant for key in await run_on_database(request, api_keys.list_keys, database)}
        if not any(runtime.upload_budget.has_room(tenant, READY_UPLOAD_BYTES) for tenant in tenants):
            raise OverloadedError("Uploads in progress have exhausted this worker's memory for request bodies.")
    engine = runtime.context.engine
    return Readiness(status="ok", engine=engine.name, model_id=engine.model_id, version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(
    request: Request, context: Annotated[Context, require_scopes(Scope.METRICS)]
) -> PlainTextResponse:
    """Report this replica's requests, over all its workers, in Prometheus's text format."""
    if context.tenant != DEFAULT_TENANT:
        raise RequestError(ErrorCode.FORBIDDEN, "Metrics cover every tenant, so they need a key of the default tenant.")
    return PlainTextResponse(get_runtime(request).metrics.render(), media_type="text/plain; version=0.0.4")


@router.get("/key")
async def read_own_key(request: Request, context: Annotated[Context, require_scopes(*Scope)]) -> CurrentKey:
    """Show what the calling key may do."""
    key = get_caller(request).key
    return CurrentKey(
        name=key.name,
        scopes=key.scopes,
        tenant=key.tenant,
        require_challenge=key.require_challenge,
        require_liveness=key.require_liveness,
        target_far=context.settings.target_far,
    )
