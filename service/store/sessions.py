"""Liveness sessions. Their records hold face data, and last only while the session is running."""

from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, update

from service.errors import ConflictError
from service.store.database import Reader, Session, build_insert
from service.store.tables import session_records, sessions

RETENTION_SECONDS = 3600
"""How long after its expiry a session's result can be read."""
STATE_POSITION = -1
"""The record that changes with every frame. The others are the probe's frames, from 0."""


class SessionRow(NamedTuple):
    id: str
    tenant: str
    user_ref: int | None
    """Deleting this user deletes the session."""
    key_name: str
    token_digest: bytes
    expires_at: float
    sealed: bytes


_BY_ID = sessions.c.id == bindparam("session_id")
_BY_SESSION = session_records.c.session_id == bindparam("session_id")
_BY_POSITION = _BY_SESSION & (session_records.c.position == bindparam("position"))

_INSERT = build_insert(sessions)
_FIND = select(*(sessions.c[name] for name in SessionRow._fields)).where(_BY_ID)
_UPDATE = update(sessions).where(_BY_ID).values(user_ref=bindparam("user_ref"), sealed=bindparam("sealed"))
_DELETE_BY_KEY = delete(sessions).where(
    sessions.c.tenant == bindparam("tenant"), sessions.c.key_name == bindparam("key_name")
)
_EXPIRED = select(sessions.c.id).where(sessions.c.expires_at < bindparam("before"))
_EXPIRE = delete(sessions).where(sessions.c.expires_at < bindparam("before"))

_INSERT_RECORD = build_insert(session_records)
_FIND_RECORD = select(session_records.c.revision, session_records.c.sealed).where(_BY_POSITION)
_UPDATE_RECORD = (
    update(session_records)
    .where(_BY_POSITION, session_records.c.revision == bindparam("expected"))
    .values(revision=session_records.c.revision + 1, sealed=bindparam("sealed"))
    .returning(session_records.c.revision)
)
_FROM_POSITION = _BY_SESSION & (session_records.c.position >= bindparam("position"))
_LIST_RECORDS = select(session_records.c.sealed).where(_FROM_POSITION).order_by(session_records.c.position)
_DELETE_RECORDS = delete(session_records).where(_FROM_POSITION).returning(session_records.c.position)
_EXPIRE_RECORDS = delete(session_records).where(session_records.c.session_id.in_(_EXPIRED))


def add_session(session: Session, row: SessionRow, state: bytes) -> None:
    session.execute(_INSERT, **row._asdict())
    _add_record(session, row, STATE_POSITION, state)


def find_session(reader: Reader, session_id: str) -> SessionRow | None:
    return next(map(SessionRow._make, reader.execute(_FIND, session_id=session_id)), None)


def find_state(reader: Reader, row: SessionRow) -> tuple[int, bytes] | None:
    """Return the revision and the ciphertext of the state of `row`, or None if the session has ended."""
    return next(iter(reader.execute(_FIND_RECORD, session_id=row.id, position=STATE_POSITION)), None)


def update_state(session: Session, row: SessionRow, revision: int, state: bytes) -> None:
    """Store the next revision. Raises `ConflictError` if the stored one is no longer `revision`."""
    if not session.execute(_UPDATE_RECORD, session_id=row.id, position=STATE_POSITION, expected=revision, sealed=state):
        raise ConflictError


def put_frame(session: Session, row: SessionRow, index: int, frame: bytes) -> None:
    """Store `frame` in place of the probe's frames from `index` on."""
    session.execute(_DELETE_RECORDS, session_id=row.id, position=index)
    _add_record(session, row, index, frame)


def list_frames(reader: Reader, row: SessionRow) -> list[bytes]:
    return [frame for (frame,) in reader.execute(_LIST_RECORDS, session_id=row.id, position=0)]


def finish_session(session: Session, row: SessionRow) -> None:
    """Store `row` and delete its records. Raises `ConflictError` if the session has ended already."""
    if not session.execute(_DELETE_RECORDS, session_id=row.id, position=STATE_POSITION):
        raise ConflictError
    session.execute(_UPDATE, session_id=row.id, user_ref=row.user_ref, sealed=row.sealed)


def delete_key_sessions(session: Session, tenant: str, key_name: str) -> None:
    session.execute(_DELETE_BY_KEY, tenant=tenant, key_name=key_name)


def delete_expired(session: Session, *, now: float) -> None:
    session.execute(_EXPIRE_RECORDS, before=now)
    session.execute(_EXPIRE, before=now - RETENTION_SECONDS)


def _add_record(session: Session, row: SessionRow, position: int, sealed: bytes) -> None:
    session.execute(_INSERT_RECORD, session_id=row.id, position=position, tenant=row.tenant, revision=0, sealed=sealed)
