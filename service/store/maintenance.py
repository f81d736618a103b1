"""Readiness checks, expiry of old rows, and the record of which model last served."""

import logging
import time
from typing import NamedTuple

from sqlalchemy import bindparam, select, update

from service.logs import log_event
from service.store import audit, idempotency, rate_limits, sessions
from service.store.cipher import RecordCipher
from service.store.database import Database, Reader, Session
from service.store.tables import upkeep

DAY_SECONDS = 86_400
IDEMPOTENCY_TTL_SECONDS = DAY_SECONDS
MAX_CLOCK_JUMP_SECONDS = 7 * DAY_SECONDS
"""A clock that advanced further than this since the last expiry is not trusted."""
CLOCK_CONFIRMATION_SECONDS = DAY_SECONDS
"""It is trusted again after running for this long."""


class ServedModel(NamedTuple):
    engine: str
    model_id: str


_PROBE = update(upkeep).values(probed_at=bindparam("now"))
_CLOCK = select(upkeep.c.clock_at, upkeep.c.leapt_at)
_SET_CLOCK = update(upkeep).values(clock_at=bindparam("clock_at"), leapt_at=bindparam("leapt_at"))
_SERVED = select(upkeep.c.engine, upkeep.c.model_id).where(upkeep.c.engine.is_not(None))
_SET_SERVED = update(upkeep).values(engine=bindparam("engine"), model_id=bindparam("model_id"))


def check_readiness(database: Database, cipher: RecordCipher) -> None:
    """Raise `SetupError` unless the database accepts writes and `cipher` has every required key.

    The check writes, because a full disk or a read-only standby still serves reads.
    """
    database.check_free_space()
    cipher.check_keys()
    with database.transaction(durable=False) as session:
        session.execute(_PROBE, now=time.time())


def delete_expired(database: Database, *, audit_days: int) -> bool:
    """Delete one small batch of expired rows, keeping `audit_days` of audit log. Return True if more remain."""
    with database.transaction(durable=False) as session:
        now = _get_trusted_time(session)
        sessions.delete_expired(session, now=now)
        rate_limits.delete_expired(session, now=now)
        idempotency.delete_expired(session, before=now - IDEMPOTENCY_TTL_SECONDS)
        return audit.delete_expired(session, before=now - audit_days * DAY_SECONDS) == audit.EXPIRY_BATCH_SIZE


def get_served_model(reader: Reader) -> ServedModel | None:
    """Return the model of the worker that started last, or None."""
    return next(map(ServedModel._make, reader.execute(_SERVED)), None)


def set_served_model(database: Database, served: ServedModel) -> None:
    with database.transaction(durable=False) as session:
        session.execute(_SET_SERVED, **served._asdict())


def _get_trusted_time(session: Session) -> float:
    now = time.time()
    [(clock_at, leapt_at)] = session.execute(_CLOCK)
    if clock_at is not None and now > clock_at + MAX_CLOCK_JUMP_SECONDS:
        leapt_at = min(now, leapt_at or now)
        if now < leapt_at + CLOCK_CONFIRMATION_SECONDS:
            log_event(logging.WARNING, "clock_doubted", days_ahead=round((now - clock_at) / DAY_SECONDS))
            session.execute(_SET_CLOCK, clock_at=clock_at, leapt_at=leapt_at)
            return float(clock_at)
    session.execute(_SET_CLOCK, clock_at=now, leapt_at=None)
    return now
