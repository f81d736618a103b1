"""The layer around every request: its state, its error response, its log line and its metrics."""

import logging
import random
import re
import time
from http import HTTPMethod

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.metrics import Metrics
from service.api.problems import handle_error
from service.api.routes.sessions import FRAMES_PATH
from service.api.state import SCOPE_KEY, RequestState
from service.logs import log_event

_REQUEST_ID = re.compile(rb"[A-Za-z0-9._:=-]{1,64}")
_METHODS = frozenset(HTTPMethod)
_MONITORING_ROUTES = ("/healthz", "/readyz", "/metrics")
_CORS_HEADERS = (b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"Retry-After, X-Request-Id")
"""Any origin may send frames, since only a session's token authorizes them and no cookie does."""


class RequestMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started_at, status = time.perf_counter(), 0
        scope[SCOPE_KEY] = state = RequestState(_choose_request_id(scope))

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = int(message["status"])
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", state.request_id.encode())]
                if state.caller:
                    message["headers"].append((b"cache-control", b"no-store"))
                if _get_route(scope) == FRAMES_PATH:
                    message["headers"] += _CORS_HEADERS
            await send(message)

        try:
            with state.cleanup:
                await self._app(scope, receive, send_with_headers)
        except Exception as error:
            response = await handle_error(Request(scope), error)
            if not status:
                await response(scope, receive, send_with_headers)
        self._record_request(scope, state, status, time.perf_counter() - started_at)
        del scope[SCOPE_KEY]  # Breaks the reference cycle through `is_abandoned`.

    def _record_request(self, scope: Scope, state: RequestState, status: int, seconds: float) -> None:
        route = _get_route(scope)
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.record_request(method, route, status, state.outcome, seconds)
        is_routine = route in _MONITORING_ROUTES or (route == FRAMES_PATH and state.outcome == "ok")
        level = logging.DEBUG if is_routine and status < 400 else logging.INFO
        log_event(
            logging.ERROR if status >= 500 else level,
            "request",
            request_id=state.request_id,
            method=method,
            route=route,
            status=status,
            outcome=state.outcome,
            key=state.caller and state.caller.key.name,
            tenant=state.caller and state.caller.key.tenant,
            ms=round(seconds * 1000, 1),
        )


def _get_route(scope: Scope) -> str:
    """Return the route's pattern, since the path may hold a user id."""
    return getattr(scope.get("route"), "path", "other")


def _choose_request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value.decode())
    return random.randbytes(8).hex()
