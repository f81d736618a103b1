"""Liveness sessions. A backend creates and reads them with its key, and a browser sends frames with a token."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from service.api.access import require_scopes
from service.api.body import read_body
from service.api.openapi import build_request_schema
from service.api.runtime import get_runtime, run_on_database, run_on_engine
from service.api.session_requests import FrameBody, SessionBody
from service.api.state import get_caller, get_state
from service.store.api_keys import Scope
from service.usecases.context import Context
from service.usecases.schemas.sessions import FrameResult, NewSession, SessionReport
from service.usecases.sessions import frames, lifecycle

FRAMES_PATH = "/sessions/{session_id}/frames"
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-Request-Id",
    "Access-Control-Max-Age": "7200",
}

router = APIRouter(tags=["Sessions"])

SessionId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]+$", max_length=64)]
SessionContext = Annotated[Context, require_scopes(Scope.VERIFY, Scope.IDENTIFY, Scope.ENROLL)]
Token = Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(scheme_name="token", auto_error=False))]


@router.post("/sessions", status_code=201, openapi_extra=build_request_schema(SessionBody))
async def create_session(request: Request, context: SessionContext) -> NewSession:
    """Start a ten-minute session, with a key that has the action's scope. Give the browser its `token` or `url`."""
    body = await read_body(request, SessionBody)
    caller, base_url = get_caller(request, body.source), str(context.settings.public_url or request.base_url)
    create = partial(lifecycle.create_session, context, caller, body.to_request(context, caller), base_url, body.image)
    return await (run_on_engine(request, create) if body.image else run_on_database(request, create))


@router.get("/sessions/{session_id}")
async def get_session(request: Request, context: SessionContext, session_id: SessionId) -> SessionReport:
    """Read a session's result, until an hour after it expires. Trust only this, and never the browser."""
    return await run_on_database(request, lifecycle.read_session, context, get_caller(request), session_id)


@router.post(FRAMES_PATH, openapi_extra=build_request_schema(FrameBody))
async def send_frame(request: Request, token: Token, session_id: SessionId) -> FrameResult:
    """Send the camera's current frame, unmirrored, with the session's token. Show the prompt and advice at once."""
    state, context = get_state(request), get_runtime(request).context
    authenticate = partial(frames.authenticate_token, context, session_id, token.credentials.strip() if token else "")
    stored = authenticate() if context.database.in_process else await run_on_database(request, authenticate)
    state.caller = stored.request.build_caller(state.request_id)
    body = await read_body(request, FrameBody)
    result = await run_on_engine(request, frames.process_frame, stored, body.image, state.request_id)
    state.outcome = "ok" if result.status == "running" else result.code or result.status
    return result


@router.options(FRAMES_PATH, include_in_schema=False)
async def allow_frames() -> Response:
    """Answer a CORS preflight. `RequestMiddleware` adds the origin, so that errors have it too."""
    return Response(status_code=204, headers=_PREFLIGHT_HEADERS)
