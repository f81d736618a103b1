"""Per-request state, which `RequestMiddleware` creates."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from fastapi import Request

from service.usecases.context import Caller

SCOPE_KEY = "evenlight.state"


@dataclass(slots=True)
class RequestState:
    request_id: str
    outcome: str = "ok"
    """For the log and the metrics: ok, match, mismatch or an error code."""
    caller: Caller | None = None
    """None until the key is authenticated."""
    reauthenticate: Callable[[], Awaitable[object]] | None = None
    """Raises `RequestError` if the key has been revoked since."""
    is_abandoned: Callable[[], bool] = lambda: False
    """Whether the client has disconnected."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed when the request ends."""


def get_state(request: Request) -> RequestState:
    state: RequestState = request.scope[SCOPE_KEY]
    return state


def get_caller(request: Request, source: str | None = None) -> Caller:
    """Return the caller that `require_scopes` authenticated, with `source` if the body named one."""
    caller = get_state(request).caller
    assert caller, "the route must depend on require_scopes"
    return caller._replace(source=source) if source else caller
