"""Authenticate and authorize a request, and validate its URL, before any of its body is read."""

import hmac
from functools import partial
from typing import Annotated, Any

from fastapi import Request, Security
from fastapi.dependencies.utils import get_flat_params  # Undocumented: tests/api/test_openapi.py pins its behaviour.
from fastapi.params import Query
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer, SecurityScopes

from service.api.runtime import Runtime, get_runtime
from service.api.state import get_state
from service.errors import ErrorCode, RequestError
from service.store import api_keys
from service.store.api_keys import ENVIRONMENT_KEY_NAME, ApiKey, Scope
from service.usecases.context import Caller, Context

_ENVIRONMENT_KEY = ApiKey(ENVIRONMENT_KEY_NAME, (Scope.ADMIN,))
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(scheme_name="key", auto_error=False))]


def require_scopes(*scopes: Scope) -> Any:
    """Return a dependency that admits an admin key or one with any of `scopes`, and provides its tenant's `Context`.

    The route must call `read_body`, since FastAPI would read a declared body before the key is checked.
    """
    return Security(_authorize_request, scopes=[scope.value for scope in Scope if scope in (*scopes, Scope.ADMIN)])


async def _authorize_request(request: Request, allowed: SecurityScopes, bearer: _Bearer) -> Context:
    if bearer is None:
        raise RequestError(ErrorCode.UNAUTHORIZED, "Send an API key in the header `Authorization: Bearer KEY`.")
    state, runtime = get_state(request), get_runtime(request)
    state.reauthenticate = authenticate = partial(_authenticate_key, runtime, bearer.credentials.strip())
    key = await authenticate()
    state.caller = Caller(key, state.request_id)
    if not any(scope in allowed.scopes for scope in key.scopes):
        raise RequestError(ErrorCode.FORBIDDEN, f"This route needs a key with the scope {' or '.join(allowed.scopes)}.")
    if b"%2f" in request.scope["raw_path"].lower():  # The id "alice/export" must not reach alice's export.
        raise RequestError(ErrorCode.INVALID_REQUEST, "user_id: a user id is printable text without '/'.")
    if request.scope["query_string"]:
        _check_query_names(request)
    return runtime.context.for_tenant(key.tenant)


async def _authenticate_key(runtime: Runtime, secret: str) -> ApiKey:
    database, configured = runtime.context.database, runtime.context.settings.api_key
    digest = api_keys.hash_secret(secret)
    if configured and hmac.compare_digest(digest, api_keys.hash_secret(configured.get_secret_value())):
        return _ENVIRONMENT_KEY
    # Never cached, so that a revocation takes effect at once on every replica.
    find_key = partial(api_keys.find_key, database, digest)
    if key := find_key() if database.in_process else await runtime.database_scheduler.run(find_key):
        return key
    detail = "The API key is wrong or revoked. `evenlight keys create` makes a new one."
    raise RequestError(ErrorCode.UNAUTHORIZED, detail)


def _check_query_names(request: Request) -> None:
    """Reject query parameters that the route would ignore, since one may be a misspelled or misplaced `target_far`."""
    parameters = get_flat_params(request.scope["route"].dependant)
    known = [parameter.alias for parameter in parameters if isinstance(parameter.field_info, Query)]
    for name in request.query_params:
        if name not in known:
            detail = f"{name[:40]}: Unknown query parameter. This route takes {', '.join(known) or 'none'}."
            raise RequestError(ErrorCode.INVALID_REQUEST, detail)
        if len(request.query_params.getlist(name)) > 1:
            raise RequestError(ErrorCode.INVALID_REQUEST, f"{name}: Send this query parameter only once.")
