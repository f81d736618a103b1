"""What a session stores, and its encryption."""

import time
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Table

from service.engine import Embeddings, Face, Quality, pack_crop
from service.engine.liveness.active import ActiveCheck
from service.engine.liveness.burst import BurstCheck
from service.engine.liveness.guidance import Guidance
from service.engine.records import pack_record, unpack_record
from service.store import sessions, tables
from service.store.api_keys import ApiKey, Scope
from service.store.attempts import CLOCK_SKEW_SECONDS
from service.store.cipher import TenantOwner
from service.store.database import Session
from service.store.sessions import SessionRow
from service.usecases.context import Caller, Context
from service.usecases.enrollment.saving import EnrollRequest
from service.usecases.schemas.faces import FoundFace
from service.usecases.schemas.sessions import Action, Liveness, SessionOutcome, SessionStatus
from service.usecases.verification.compare import Reference

TTL_SECONDS = 600
ACTION_SCOPES: dict[Action, Scope] = {
    "verify": Scope.VERIFY,
    "identify": Scope.IDENTIFY,
    "enroll": Scope.ENROLL,
    "compare": Scope.VERIFY,
}


class Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    def encrypt(self, context: Context, session: Session, table: Table = tables.session_records) -> bytes:
        encrypt = context.cipher.create_encryptor(session)
        return encrypt(table, self.model_dump_json().encode(), TenantOwner(context.tenant))

    @classmethod
    def decrypt(cls, context: Context, ciphertext: bytes, table: Table = tables.session_records) -> Self:
        return cls.model_validate_json(context.cipher.decrypt(table, TenantOwner(context.tenant), ciphertext))


class SessionRequest(Record):
    """What the backend asked for and, once the session has ended, its outcome."""

    key: ApiKey
    source: str
    model_id: str
    action: Action
    liveness: Liveness
    user_id: str | None = None
    target_far: float | None = None
    enrollment: EnrollRequest | None = None
    return_url: str | None = None
    outcome: SessionOutcome | None = None

    @property
    def audit_action(self) -> str:
        return self.enrollment.mode if self.enrollment else self.action

    def build_caller(self, request_id: str | None) -> Caller:
        return Caller(self.key, request_id, self.source)


class SessionState(Record):
    """A running session. Exactly one of `active` and `burst` is set."""

    active: ActiveCheck | None = None
    burst: BurstCheck | None = None
    reference: Reference | None = None
    frame_count: int = 0
    frame_at: float = 0
    face: FoundFace | None = None
    """The last one, at which the next frame is searched first."""
    conclusion: Guidance | None = None
    """The result of the frame that ended the check."""
    lease_until: float = 0
    """Until then, one request is making the decision."""

    @property
    def check(self) -> ActiveCheck | BurstCheck:
        check = self.active or self.burst
        assert check, "active or burst must be set"
        return check


class ProbeFrame(Record):
    """A frame to score. Its pixels are kept only for an enrollment."""

    face: FoundFace
    liveness_score: float | None
    packed_embeddings: bytes
    png: bytes

    @classmethod
    def from_face(cls, face: Face, embeddings: Embeddings, *, keep_crop: bool) -> Self:
        return cls(
            face=FoundFace.from_face(face),
            liveness_score=face.liveness_score,
            packed_embeddings=pack_record(embeddings),
            png=pack_crop(face.crop) if keep_crop else b"",
        )

    def to_face(self) -> Face:
        return replace(restore_face(self.face), liveness_score=self.liveness_score)

    def to_embeddings(self) -> Embeddings:
        return unpack_record(Embeddings, self.packed_embeddings)


class StoredSession(NamedTuple):
    context: Context
    """Scoped to the session's tenant."""
    row: SessionRow
    request: SessionRequest

    @property
    def status(self) -> SessionStatus:
        if outcome := self.request.outcome:
            return "failed" if outcome.code else "succeeded"
        is_current = 0 < self.row.expires_at - time.time() <= TTL_SECONDS + CLOCK_SKEW_SECONDS
        # Another model cannot score the embeddings that the session has stored.
        return "running" if is_current and self.request.model_id == self.context.engine.model_id else "expired"


def find_session(context: Context, session_id: str) -> StoredSession | None:
    """Return the session with `session_id` in any tenant, or None."""
    if not (row := sessions.find_session(context.database, session_id)):
        return None
    context = context.for_tenant(row.tenant)
    return StoredSession(context, row, SessionRequest.decrypt(context, row.sealed, tables.sessions))


def restore_face(face: FoundFace) -> Face:
    """Return `face` as the engine's type, with an empty crop."""
    quality = Quality(**face.quality.model_dump())
    return Face(np.empty(0, np.uint8), face.box, np.array(face.landmarks, np.float32), face.turn, quality, face.advice)
