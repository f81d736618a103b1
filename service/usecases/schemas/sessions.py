"""Responses of the session routes."""

from datetime import datetime
from typing import Annotated, Literal

from service.engine import Advice
from service.engine.liveness.guidance import Prompt
from service.usecases.schemas import OMIT_IF_NONE, Schema
from service.usecases.schemas.faces import Comparison, Enrollment, Identification, Lockout, Verification

Action = Literal["verify", "identify", "enroll", "compare"]
Liveness = Literal["active", "passive"]
SessionStatus = Literal["running", "succeeded", "failed", "expired"]


class NewSession(Schema):
    session_id: str
    token: str
    """For the browser. It can only send this session's frames."""
    url: str
    """The hosted capture page. It contains the token."""
    expires_at: datetime


class FaceBox(Schema):
    box: tuple[float, float, float, float]
    """Left, top, width, height, in pixels of the frame."""


class FrameResult(Schema):
    status: SessionStatus
    prompt: Prompt | None = None
    """Show it at once. Left and right are the person's own. Null once the session has ended."""
    advice: tuple[Advice, ...] = ()
    """At most one item, which is repeated while it applies."""
    progress: float = 0
    """0 to 1."""
    face: FaceBox | None = None
    interval_ms: int
    """The shortest useful time between two frames."""
    code: Annotated[str | None, OMIT_IF_NONE] = None
    """If it failed: not_live, not_recognized, not_enrolled, abandoned or too_many_frames."""
    return_url: Annotated[str | None, OMIT_IF_NONE] = None
    """Once the session has ended, with `session_id` in its query."""


class SessionOutcome(Schema):
    user_id: str | None = None
    """The user that the request named or, for `identify`, who was found."""
    live: bool | None = None
    """Null until the check has ended."""
    match: bool | None = None
    """Null if no decision was made. For `enroll`, whether the user was enrolled."""
    code: Annotated[str | None, OMIT_IF_NONE] = None
    """Why it failed: not_live, not_recognized, abandoned, too_many_frames, or an error code of the action's route."""
    detail: Annotated[str | None, OMIT_IF_NONE] = None
    finished_at: datetime | None = None
    lockout: Annotated[Lockout | None, OMIT_IF_NONE] = None
    liveness_score: Annotated[float | None, OMIT_IF_NONE] = None
    """The passive check's log odds of a live face. Only an admin key sees it."""
    result: Annotated[Verification | Identification | Comparison | Enrollment | None, OMIT_IF_NONE] = None
    """What the action's own route would answer. For an admin key's session, only an admin key sees it."""


class SessionReport(SessionOutcome):
    session_id: str
    status: SessionStatus
    """`succeeded` means live, and matched or enrolled."""
    action: Action
    liveness: Liveness
    expires_at: datetime
