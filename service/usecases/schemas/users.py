"""Responses about users, the audit trail and rate limits."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from service.engine import Advice
from service.store.user_search import Status
from service.usecases.schemas import OMIT_IF_NONE, Schema
from service.usecases.schemas.faces import Quality


class CurvePoint(Schema):
    score: float
    far: float


class UserThreshold(Schema):
    """A user's threshold, and the statistics behind it."""

    user_id: str
    threshold: float
    target_far: float
    own_target_far: float | None
    """The user's own target FAR. Null if they follow the service's."""
    impostor_count: int
    """Look-alike impostor trials behind the fitted tail."""
    extrapolated: bool
    """Whether the target FAR is below what those trials can measure."""
    expected_frr: float
    """The share of the user's own attempts that this threshold is expected to reject."""
    photos: int
    distinct_photos: float
    """Near copies of one frame count as one photo."""
    engine: str
    model_id: str
    advice: tuple[Advice, ...]
    impostor_curve: list[CurvePoint]
    """The share of impostors who reach each score."""


class UserSummary(Schema):
    user_id: str
    name: str | None
    metadata: dict[str, Any] | None
    """Null only for a key that may not read it: one with just the unlock scope."""
    photos: int
    target_far: float
    own_target_far: float | None
    """The user's own target FAR. Null if they follow the service's."""
    created_at: datetime
    enrolled_at: datetime
    """When photos were last stored."""
    matched_at: datetime | None
    failures: int
    """Mismatches since the last match or unlock."""
    status: Status
    wait_until: datetime | None
    """When a waiting user may try again."""
    suspended: bool
    expires_at: datetime | None
    """From then on, the user matches nowhere."""


class AuditEntry(Schema):
    id: int
    at: datetime
    user_id: str | None
    """Null for an entry that is about nobody, such as a search that found no one."""
    action: str
    """verify, identify, compare, create, add, replace, delete_photo, set_far, update, suspend, resume, set_expiry,
    unlock, export or clear_throttles."""
    outcome: str
    """match, mismatch, ambiguous; done, forced; or an error code. Entries from before 0.4.0 may have lenient."""
    key_name: str
    source: str | None
    """As the request named it."""
    request_id: str | None
    engine: str
    model_id: str
    score: float | None
    """Listed, like `threshold`, only to an admin key."""
    threshold: float | None
    target_far: float | None
    own_target_far: float | None
    """The rate that set_far or an enrollment chose. Null on set_far returns the user to the service's."""
    quality: Quality | None
    liveness: Literal["active", "passive"] | None
    """The liveness check that the attempt passed, if any."""


class Page[Cursor](Schema):
    next: Cursor | None
    """Send this as `cursor` for the next page. Null on the last."""


class UserPage(Page[str]):
    users: list[UserSummary]
    total: int
    """How many users fit the request, on all pages."""
    names_skipped: Annotated[bool | None, OMIT_IF_NONE] = None
    """True if `search` matched ids only, because the tenant has more than 200,000 users."""


class AuditPage(Page[str]):
    entries: list[AuditEntry]
    """Newest first."""


class UserAuditPage(Page[int]):
    entries: list[AuditEntry]
    """Newest first."""


class AuditKeys(Schema):
    key_names: list[str]
    """Sorted. The tenant's keys, and any others in its recent entries."""


class AttendanceDay(Schema):
    """One user's matches on one local day."""

    user_id: str
    name: str | None
    date: date
    first_at: datetime
    last_at: datetime
    match_count: int


class AttendancePage(Page[str]):
    days: list[AttendanceDay]
    """Newest date first, then by user id."""


class Erasure(Schema):
    """It holds only a keyed hash of the user's id."""

    id: int
    at: datetime
    key_name: str


class ErasurePage(Page[int]):
    erasures: list[Erasure]
    """Newest first."""


class StoredPhoto(Schema):
    id: int
    """Stable, and never reused, even after the user is deleted and enrolled again."""
    crop: str
    """The aligned face, as a PNG data URI."""
    added_at: datetime | None
    """Null for a photo that release 0.1.0 stored."""


class StoredPhotos(Schema):
    photos: list[StoredPhoto]
    """Oldest first."""


class ExportedTemplate(Schema):
    engine: str
    model_id: str
    data: str
    """Base64."""


class UserExport(Schema):
    """Everything stored about a user."""

    user: UserSummary
    crops: list[str]
    """The aligned faces, as PNG data URIs."""
    templates: list[ExportedTemplate]
    audit: list[AuditEntry]


class SlowedCaller(Schema):
    key_name: str
    source: str | None
    """Null for the key as a whole. For the sessions of one user, "user" and a number."""
    kind: Literal["attempts", "challenges"]
    """`challenges` counts liveness sessions."""
    until: datetime
    """When the current wait ends. If that is past, the next failure brings another."""


class SlowedCallers(Schema):
    throttles: list[SlowedCaller]
