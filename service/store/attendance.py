"""Attendance: the audit log's matches, aggregated by user over a span of time."""

from typing import NamedTuple

from sqlalchemy import Double, Integer, bindparam, func, select

from service.store.audit import ATTEMPT_ACTIONS
from service.store.database import Reader
from service.store.tables import audit, users


class Span(NamedTuple):
    """The matches of `tenant`, or only of its user `user_ref`, from `since` to just before `until`."""

    tenant: str
    user_ref: int | None
    since: float
    until: float


class Presence(NamedTuple):
    tenant: str
    user_id: str
    sealed_name: bytes | None
    first_at: float
    last_at: float
    match_count: int


_MATCHES = (
    (audit.c.outcome == "match")
    & audit.c.action.in_([bindparam(action, action) for action in ATTEMPT_ACTIONS])
    & (audit.c.at >= bindparam("since", type_=Double))
    & (audit.c.at < bindparam("until", type_=Double))
)
_FILTERS = {
    False: _MATCHES & (audit.c.tenant == bindparam("tenant")),
    True: _MATCHES & (audit.c.user_ref == bindparam("user_ref")),
}
"""By whether the span names a user."""
_LAST = {key: select(audit.c.at).where(where).order_by(audit.c.at.desc()).limit(1) for key, where in _FILTERS.items()}
_TOTALS = {
    key: select(audit.c.user_ref, func.min(audit.c.at), func.max(audit.c.at), func.count())
    .where(where)
    .group_by(audit.c.user_ref)
    .subquery()
    for key, where in _FILTERS.items()
}
_PAGES = {
    key: select(users.c.tenant, users.c.user_id, users.c.sealed_name, *list(totals.c)[1:])
    .join_from(totals, users, totals.c.user_ref == users.c.ref)
    .where(users.c.user_id > bindparam("after"))
    .order_by(users.c.user_id)
    .limit(bindparam("limit", type_=Integer))
    for key, totals in _TOTALS.items()
}


def find_last_match(reader: Reader, span: Span) -> float | None:
    """Return the time of the last match in `span`, or None."""
    return next((at for (at,) in reader.execute(_LAST[span.user_ref is not None], **span._asdict())), None)


def list_presences(reader: Reader, span: Span, *, after: str, limit: int) -> list[Presence]:
    """Return up to `limit` users who matched in `span`, in order of their ids from past `after`."""
    rows = reader.execute(_PAGES[span.user_ref is not None], after=after, limit=limit, **span._asdict())
    return list(map(Presence._make, rows))
