"""The audit log. An entry references its user's row and contains neither their id nor an image."""

import math
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Double, Integer, Text, bindparam, delete, exists, insert, select, tuple_

from service.store.database import Reader, Rows, Session, build_insert, list_insert_columns
from service.store.tables import audit, users, webhooks
from service.store.users import BY_REF, User

MAX_ID = 2**63 - 1
EXPIRY_BATCH_SIZE = 1000
KEY_NAME_SAMPLE_SIZE = 50_000
"""An index on `key_name` would slow every attempt, so only this many recent entries are read for key names."""
ATTEMPT_ACTIONS = ("verify", "identify")
"""The actions whose match admits a person."""

Entry = dict[str, Any]
"""Values by column name, plus `user_id`."""


class AuditFilter(NamedTuple):
    """A field that is None or "" matches every entry."""

    since: float | None
    until: float | None
    action: str
    outcome: str
    key_name: str
    source: str


_FIELDS = [name for name in list_insert_columns(audit) if name != "user_ref"]
_DEFAULTS = dict.fromkeys(_FIELDS)
_BEFORE_ID = bindparam("before", type_=BigInteger)

# Selected from the user's row, so that nothing is inserted for a user who was deleted concurrently.
_VALUES = select(users.c.ref, *(bindparam(name, type_=audit.c[name].type) for name in _FIELDS)).where(BY_REF)
_HAS_WEBHOOKS = exists().where(webhooks.c.tenant == bindparam("of_tenant"))
_RECORD = (
    insert(audit)
    .from_select(["user_ref", *_FIELDS], _VALUES.with_for_update(read=True, key_share=True))
    .returning(_HAS_WEBHOOKS)
)
_RECORD_WITHOUT_USER = build_insert(audit).returning(_HAS_WEBHOOKS)

_ENTRIES = select(audit, users.c.user_id).outerjoin_from(audit, users).limit(bindparam("limit", type_=Integer))
_NAMES = _ENTRIES.selected_columns.keys()
_PAGE = _ENTRIES.where(audit.c.user_ref == bindparam("user_ref"), audit.c.id < _BEFORE_ID).order_by(audit.c.id.desc())
_SEARCH = _ENTRIES.where(
    audit.c.tenant == bindparam("tenant"),
    audit.c.at >= bindparam("since"),
    tuple_(audit.c.at, audit.c.id) < tuple_(bindparam("until", type_=Double), _BEFORE_ID),
    *(
        (bindparam(name, type_=Text) == "") | (audit.c[name] == bindparam(name, type_=Text))
        for name in ("action", "outcome", "key_name", "source")
    ),
).order_by(audit.c.at.desc(), audit.c.id.desc())

_RECENT = select(audit.c.key_name).where(audit.c.tenant == bindparam("tenant")).order_by(audit.c.at.desc())
_KEY_NAMES = select(_RECENT.limit(KEY_NAME_SAMPLE_SIZE).subquery()).distinct()

_EXPIRED = select(audit.c.id).where(audit.c.at < bindparam("before")).limit(EXPIRY_BATCH_SIZE)
_EXPIRE = delete(audit).where(audit.c.id.in_(_EXPIRED)).returning(audit.c.id)


def record_entry(session: Session, user: User | None, **entry: Any) -> bool:
    """Insert `entry`, given by column name, for `user` or for no user. Return True if its tenant has a webhook.

    The insert itself returns that, so that attempts need no query for webhooks and never act on a stale answer.
    """
    statement = _RECORD if user else _RECORD_WITHOUT_USER
    rows = session.execute(statement, user_ref=user and user.ref, of_tenant=entry["tenant"], **(_DEFAULTS | entry))
    return bool(rows and rows[0][0])


def list_key_names(reader: Reader, tenant: str) -> set[str]:
    """Return the key names in `tenant`'s last `KEY_NAME_SAMPLE_SIZE` entries."""
    return {name for (name,) in reader.execute(_KEY_NAMES, tenant=tenant)}


def list_user_entries(reader: Reader, user: User, *, before: int, limit: int) -> list[Entry]:
    """Return up to `limit` of `user`'s entries with an id below `before`, newest first."""
    return _parse_rows(reader.execute(_PAGE, user_ref=user.ref, before=before, limit=limit))


def search_entries(
    reader: Reader, tenant: str, filters: AuditFilter, *, before: tuple[float, int], limit: int
) -> list[Entry]:
    """Return up to `limit` entries that match `filters`, newest first. `before` is a (time, id) cursor."""
    until, before_id = before if filters.until is None else min(before, (filters.until, 0))
    values = filters._replace(since=filters.since or -math.inf, until=until)._asdict()
    return _parse_rows(reader.execute(_SEARCH, tenant=tenant, before=before_id, limit=limit, **values))


def delete_expired(session: Session, *, before: float) -> int:
    """Delete one batch of entries older than `before`, and return the row count."""
    return len(session.execute(_EXPIRE, before=before))


def _parse_rows(rows: Rows) -> list[Entry]:
    return [dict(zip(_NAMES, row, strict=True)) for row in rows]
