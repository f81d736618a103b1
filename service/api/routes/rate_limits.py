"""Routes that list and reset rate limits."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from service.api.access import require_scopes
from service.api.requests import ShortText
from service.api.runtime import run_on_database
from service.api.state import get_caller
from service.usecases.context import Context
from service.usecases.rate_limits.buckets import list_limited_callers, reset_rate_limits
from service.usecases.schemas.users import SlowedCallers

router = APIRouter(tags=["Operations"])


@router.get("/throttles")
async def list_throttles(request: Request, context: Annotated[Context, require_scopes()]) -> SlowedCallers:
    """List the keys and sources that are rate-limited."""
    return await run_on_database(request, list_limited_callers, context)


@router.delete("/throttles", status_code=204)
async def clear_throttles(
    request: Request, context: Annotated[Context, require_scopes()], key: Annotated[ShortText | None, Query()] = None
) -> None:
    """Reset the rate limits of the key of this name and its sources or, without `key`, of every key."""
    await run_on_database(request, reset_rate_limits, context, get_caller(request), key)
