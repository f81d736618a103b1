"""Routes that take images."""

from typing import Annotated

from fastapi import APIRouter, Header, Request

from service.api.access import require_scopes
from service.api.body import read_body
from service.api.openapi import build_request_schema
from service.api.requests import CompareBody, DetectBody, EnrollBody, IdentifyBody, ImageBody, VerifyBody
from service.api.runtime import get_runtime, run_on_engine
from service.api.scheduler import BatchFunction
from service.api.state import get_caller, get_state
from service.errors import ErrorCode, RequestError
from service.store.api_keys import Scope
from service.usecases.context import Context
from service.usecases.enrollment.enroll import enroll_images
from service.usecases.identification.group import detect_group, identify_group
from service.usecases.identification.identify import IdentifyRequest, identify_users
from service.usecases.schemas.faces import (
    Comparison,
    DecisionReport,
    Detection,
    Enrollment,
    Identification,
    Previews,
    Verification,
)
from service.usecases.verification.compare import compare_images
from service.usecases.verification.previews import build_detection, build_previews
from service.usecases.verification.probes import ProbeRequest
from service.usecases.verification.verify import VerifyRequest, verify_users

router = APIRouter(tags=["Faces"])

IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="A retry with the same value gets the first response."),
]


@router.post("/verify", openapi_extra=build_request_schema(VerifyBody))
async def verify_user(request: Request, context: Annotated[Context, require_scopes(Scope.VERIFY)]) -> Verification:
    """Decide whether a photo or a burst shows an enrolled user. A different person is a 200 with `match: false`."""
    body = await read_body(request, VerifyBody)
    item = VerifyRequest(context, get_caller(request, body.source), body.user_id, body.to_attempt())
    return await _run_attempt(request, verify_users, item)


@router.post("/identify", openapi_extra=build_request_schema(IdentifyBody))
async def identify_user(
    request: Request, context: Annotated[Context, require_scopes(Scope.IDENTIFY)]
) -> Identification:
    """Name the one user whom a photo or a burst shows (1:N). Nobody is a 200 with `user_id: null`."""
    body = await read_body(request, IdentifyBody)
    caller, attempt = get_caller(request, body.source), body.to_attempt()
    if not body.all_faces:
        return await _run_attempt(request, identify_users, IdentifyRequest(context, caller, attempt))
    if len(attempt.images) > 1:
        raise RequestError(ErrorCode.INVALID_REQUEST, "all_faces: Send one image with this, and not a burst.")
    result = await run_on_engine(request, identify_group, context, caller, attempt.images[0], passive=attempt.passive)
    get_state(request).outcome = "match" if any(face.match for face in result.faces or ()) else "mismatch"
    return result


@router.post("/detect", openapi_extra=build_request_schema(DetectBody))
async def detect_face(
    request: Request, context: Annotated[Context, require_scopes(Scope.VERIFY, Scope.IDENTIFY, Scope.ENROLL)]
) -> Detection:
    """Find the face in a photo, with its yaw, quality and advice. Nothing is scored, counted or stored."""
    body = await read_body(request, DetectBody)
    return await run_on_engine(request, detect_group if body.all_faces else build_detection, context.engine, body.image)


@router.post("/enroll", status_code=201, openapi_extra=build_request_schema(EnrollBody))
async def enroll_user(
    request: Request, context: Annotated[Context, require_scopes(Scope.ENROLL)], idempotency_key: IdempotencyKey = None
) -> Enrollment:
    """Create a user from photos, add to their photos, or replace them. `images` gives each photo's verdict."""
    body = await read_body(request, EnrollBody)
    caller = get_caller(request, body.source)
    options = body.to_enroll_request(body.user_id)
    return await run_on_engine(
        request, enroll_images, context, caller, options, body.images, idempotency_key, passive=bool(body.liveness)
    )


@router.post("/compare", openapi_extra=build_request_schema(CompareBody))
async def compare_photos(request: Request, context: Annotated[Context, require_scopes(Scope.VERIFY)]) -> Comparison:
    """Decide whether two photos show one person. Only an audit entry is stored."""
    body = await read_body(request, CompareBody)
    return await run_on_engine(
        request, compare_images, context, get_caller(request), body.images, body.target_far, passive=bool(body.liveness)
    )


@router.post("/previews", openapi_extra=build_request_schema(ImageBody))
async def preview_normalizations(request: Request, context: Annotated[Context, require_scopes()]) -> Previews:
    """Show a photo's face under each illumination normalization. Nothing is stored."""
    body = await read_body(request, ImageBody)
    return await run_on_engine(request, build_previews, context.engine, body.image)


async def _run_attempt[Item: ProbeRequest, Result: DecisionReport](
    request: Request, function: BatchFunction[Item, Result], item: Item
) -> Result:
    state, scheduler = get_state(request), get_runtime(request).engine_scheduler
    result = await scheduler.run_batched(function, item, state.is_abandoned, is_batchable=item.attempt.is_batchable)
    state.outcome = "match" if result.match else "mismatch"
    return result
