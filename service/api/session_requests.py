"""Request bodies of the session routes."""

from typing import Annotated

from pydantic import Field, HttpUrl

from service.api.requests import EnrollOptions, Image, ImageBody, SourcedBody, UserId
from service.errors import ErrorCode, RequestError
from service.usecases.context import Caller, Context
from service.usecases.schemas.sessions import Action, Liveness
from service.usecases.sessions.records import SessionRequest

_COMMON_FIELDS = {"action", "liveness", "return_url", "source"}
_ACTION_FIELDS: dict[Action, set[str]] = {
    "verify": {"user_id"},
    "identify": set(),
    "enroll": {"user_id", *EnrollOptions.model_fields},
    "compare": {"image", "target_far"},
}
_REQUIRED_FIELDS = {"user_id", "image"}


class FrameBody(ImageBody):
    max_bytes = 4 * 2**20


class SessionBody(EnrollOptions, SourcedBody):
    """Beside the first three fields and `source`, an action takes only those of its own route."""

    max_images = 1

    action: Action
    liveness: Liveness = "active"
    """`active` prompts for head turns. `passive` only checks a few frames for a print or a screen."""
    return_url: Annotated[HttpUrl, Field(max_length=2000)] | None = None
    """Where the hosted page goes at the end, with `session_id` added to the query."""
    user_id: UserId | None = None
    """For `verify` and `enroll`."""
    image: Image | None = None
    """For `compare`: the reference, such as an ID card."""

    def to_request(self, context: Context, caller: Caller) -> SessionRequest:
        """Raises `RequestError` if a field of the action is missing, or one of another action is given."""
        allowed, given = _ACTION_FIELDS[self.action], {name for name in self.model_fields_set if getattr(self, name)}
        if extra := sorted(given - allowed - _COMMON_FIELDS):
            raise RequestError(ErrorCode.INVALID_REQUEST, f"{extra[0]}: A session to {self.action} does not take this.")
        if missing := sorted(allowed & _REQUIRED_FIELDS - given):
            raise RequestError(ErrorCode.INVALID_REQUEST, f"{missing[0]}: Field required for action={self.action}.")
        return SessionRequest(
            key=caller.key,
            source=caller.source,
            model_id=context.engine.model_id,
            action=self.action,
            liveness=self.liveness,
            user_id=self.user_id,
            target_far=self.target_far,
            enrollment=self.to_enroll_request(self.user_id) if self.action == "enroll" and self.user_id else None,
            return_url=str(self.return_url) if self.return_url else None,
        )
