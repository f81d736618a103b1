"""The service's exceptions and error codes. The engine's are in `service.engine.errors`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from service.engine import ImageErrorCode

RETRY_SECONDS = 1


class ErrorCode(StrEnum):
    """A problem response's `code`, with its HTTP `status`."""

    status: int

    def __new__(cls, code: str, status: int) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.status = code, status
        return member

    MALFORMED_BODY = "malformed_body", 400
    UNAUTHORIZED = "unauthorized", 401
    FORBIDDEN = "forbidden", 403
    NOT_RECOGNIZED = "not_recognized", 403
    USER_SUSPENDED = "user_suspended", 403
    USER_EXPIRED = "user_expired", 403
    UNKNOWN_SESSION = "unknown_session", 404
    UNKNOWN_USER = "unknown_user", 404
    UNKNOWN_PHOTO = "unknown_photo", 404
    NOT_FOUND = "not_found", 404
    METHOD_NOT_ALLOWED = "method_not_allowed", 405
    UPLOAD_STALLED = "upload_stalled", 408
    USER_EXISTS = "user_exists", 409
    DUPLICATE_FACE = "duplicate_face", 409
    LAST_PHOTO = "last_photo", 409
    BODY_TOO_LARGE = "body_too_large", 413
    TOO_MANY_IMAGES = "too_many_images", 413
    UNSUPPORTED_MEDIA_TYPE = "unsupported_media_type", 415
    INVALID_REQUEST = "invalid_request", 422
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused", 422
    NOT_LIVE = "not_live", 422
    CHALLENGE_REQUIRED = "challenge_required", 422
    USER_WAITING = "user_waiting", 429
    USER_LOCKED = "user_locked", 429
    KEY_SLOWED = "key_slowed", 429
    DAMAGED_RECORD = "damaged_record", 500
    INTERNAL_ERROR = "internal_error", 500
    OVERLOADED = "overloaded", 503
    DATABASE_UNAVAILABLE = "database_unavailable", 503
    DECODER_UNAVAILABLE = "decoder_unavailable", 503


class RequestError(Exception):
    """A rejected request. `detail` tells the caller what to do, and `extensions` are further fields of the response."""

    def __init__(
        self, code: ErrorCode | ImageErrorCode, detail: str, retry_after: int | None = None, **extensions: Any
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after
        self.extensions = extensions

    def __str__(self) -> str:
        return self.detail


class OverloadedError(RequestError):
    def __init__(self, detail: str = "The service is too busy. Try again shortly.") -> None:
        super().__init__(ErrorCode.OVERLOADED, detail, RETRY_SECONDS)


class UnknownUserError(RequestError):
    def __init__(self) -> None:
        super().__init__(ErrorCode.UNKNOWN_USER, "No user has this id. Check the id, or enroll the user first.")


class SetupError(Exception):
    """A configuration or environment error that the operator must fix. The message says how."""


class DatabaseUnavailableError(SetupError):
    """The database cannot be reached or written to."""


class DamagedRecordError(SetupError):
    """An encrypted record was altered, moved from another user or lost."""

    def __init__(self) -> None:
        super().__init__("This user's stored photos are damaged. An administrator can replace them.")


class ConflictError(Exception):
    """A concurrent write won. The transaction was rolled back, and the operation can be retried from its reads."""
