"""Map every exception to a response in the format of RFC 9457, problem details."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from service.api.state import get_state
from service.engine import DecoderProcessError, ImageErrorCode, UnusableImageError
from service.errors import (
    RETRY_SECONDS,
    ConflictError,
    DamagedRecordError,
    DatabaseUnavailableError,
    ErrorCode,
    OverloadedError,
    RequestError,
)
from service.logs import describe_exception, log_event
from service.store.keyring import MissingKeyError
from service.usecases.images import format_image_label
from service.usecases.schemas import OMIT_IF_NONE, Schema
from service.usecases.schemas.faces import Lockout, PhotoVerdict

MEDIA_TYPE = "application/problem+json"
MAX_VALIDATION_ERRORS = 5
STATUSES: dict[ErrorCode | ImageErrorCode, int] = {
    **dict.fromkeys(ImageErrorCode, 422),
    ImageErrorCode.IMAGE_TOO_LARGE: 413,
    **{code: code.status for code in ErrorCode},
}


class Problem(Schema):
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """What to do, in words that an app can show."""
    request_id: str
    image_index: Annotated[int | None, OMIT_IF_NONE] = None
    """The index in `images` of the request, from 0, of the image that `detail` names."""
    images: Annotated[list[PhotoVerdict] | None, OMIT_IF_NONE] = None
    """Each photo's verdict, when an enrollment or a burst could use none."""
    user_id: Annotated[str | None, OMIT_IF_NONE] = None
    """Whose face a `duplicate_face` is. Only an admin key sees it."""
    lockout: Annotated[Lockout | None, OMIT_IF_NONE] = None
    liveness_score: Annotated[float | None, OMIT_IF_NONE] = None
    """The passive check's log odds of a live face, if it ran. Only an admin key sees it."""


async def handle_error(request: Request, exception: Exception) -> Response:
    """Return the response for `exception`, and log the cause if it is the service's fault."""
    state = get_state(request)
    error = _convert_exception(exception, state.request_id)
    # The traceback's frames refer to the uploads and to the exception, a cycle that only the collector would free.
    exception.__traceback__ = exception.__context__ = None
    status, state.outcome = HTTPStatus(STATUSES[error.code]), error.code.value
    headers = dict(exception.headers or {}) if isinstance(exception, HTTPException) else {}
    if error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    if status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    problem = Problem(
        title=status.phrase,
        status=status,
        code=error.code.value,
        detail=error.detail.encode(errors="replace").decode(),
        request_id=state.request_id,
        **error.extensions,
    )
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def _convert_exception(error: Exception, request_id: str) -> RequestError:
    match error:
        case RequestError():
            return error
        case UnusableImageError():
            return RequestError(error.code, error.detail)
        case RequestValidationError():
            items = error.errors()[:MAX_VALIDATION_ERRORS]
            index = next((part for item in items for part in item["loc"] if isinstance(part, int)), None)
            detail = " ".join(map(_format_validation_error, items))
            return RequestError(ErrorCode.INVALID_REQUEST, detail, image_index=index)
        case HTTPException(status_code=404 | 405):
            code = ErrorCode[HTTPStatus(error.status_code).name]
            return RequestError(code, f"{error.detail}. The routes are described at /docs.")
        case ConflictError():
            return OverloadedError()
        case DatabaseUnavailableError() | MissingKeyError():
            log_event(logging.ERROR, "database_unavailable", request_id=request_id, cause=str(error))
            detail = "The database is unavailable. Try again."
            return RequestError(ErrorCode.DATABASE_UNAVAILABLE, detail, RETRY_SECONDS)
        case DecoderProcessError():
            log_event(logging.ERROR, "decoder_unavailable", request_id=request_id, cause=str(error))
            detail = "The service could not read the image. Try again."
            return RequestError(ErrorCode.DECODER_UNAVAILABLE, detail, RETRY_SECONDS)
        case DamagedRecordError():
            return RequestError(ErrorCode.DAMAGED_RECORD, str(error))
    log_event(logging.ERROR, "internal_error", request_id=request_id, **describe_exception(error))
    return RequestError(ErrorCode.INTERNAL_ERROR, "The service failed. Its log has the cause under this request id.")


def _format_validation_error(item: Mapping[str, Any]) -> str:
    """Name the field and omit its value, which may be a whole image."""
    location: Sequence[str | int] = item["loc"] or ["The body"]
    name = format_image_label(location[-1]) if isinstance(location[-1], int) else location[-1][:40]
    return f"{name}: {item['msg'].removeprefix('Value error, ')}."
