"""Search a tenant's users by status and by a substring of their id or name, ignoring case and accents."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Integer, Text, bindparam, func, literal_column, select, true, tuple_

from service.store import galleries
from service.store.attempts import EXPIRED, LOCKED_OUT, SUSPENDED, WAITING
from service.store.cipher import RecordCipher
from service.store.database import Reader
from service.store.profiles import decrypt_name
from service.store.tables import RESTRICTED_SQL, users
from service.store.users import COLUMNS, IN_TENANT, User
from service.user_id import fold_text

Status = Literal["active", "waiting", "locked", "suspended", "expired"]

NAME_SCAN_PAGE_SIZE = 2000
MAX_NAME_SEARCH_USERS = 200_000
"""Names are encrypted, so a search decrypts them all. In a larger tenant it would time out, and matches ids only."""


class SearchResult(NamedTuple):
    total: int
    users: list[User]
    skipped_names: bool


# Spelled exactly as in the partial index, so that the planner uses it.
_RESTRICTED: ColumnElement[bool] = literal_column(f"({RESTRICTED_SQL})")
_ENABLED = ~SUSPENDED & ~EXPIRED
_ACTIVE = _ENABLED & ~LOCKED_OUT & ~WAITING
_HAS_STATUS: dict[Status | None, ColumnElement[bool]] = {
    None: true(),
    "active": _ACTIVE,
    "waiting": WAITING & _ENABLED & _RESTRICTED,
    "locked": LOCKED_OUT & _ENABLED & _RESTRICTED,
    "suspended": SUSPENDED & _RESTRICTED,
    "expired": EXPIRED & ~SUSPENDED & _RESTRICTED,
}
_ID_MATCHES = func.replace(users.c.folded_id, "_", " ", type_=Text).contains(bindparam("text"), escape="/")
_ORDER = users.c.folded_id, users.c.user_id
_PAGE = (
    select(*COLUMNS)
    .where(IN_TENANT, tuple_(*_ORDER) > tuple_(bindparam("after_folded"), bindparam("after")))
    .order_by(*_ORDER)
    .limit(bindparam("limit", type_=Integer))
)
_COUNT = select(func.count()).where(IN_TENANT)
_COUNT_INACTIVE = _COUNT.where(_RESTRICTED, ~_ACTIVE)
_ID_PAGES = {status: _PAGE.where(condition, _ID_MATCHES) for status, condition in _HAS_STATUS.items()}
_ID_COUNTS = {status: _COUNT.where(condition, _ID_MATCHES) for status, condition in _HAS_STATUS.items()}
_NAMED_PAGES = {
    status: _PAGE.where(condition, users.c.sealed_name.is_not(None), ~_ID_MATCHES)
    for status, condition in _HAS_STATUS.items()
}


def search_users(
    reader: Reader, cipher: RecordCipher, tenant: str, containing: str, status: Status | None, *, after: str, limit: int
) -> SearchResult:
    """Return how many users have `status` and an id or name with `containing`, and up to `limit` past `after`."""
    text = _fold_words(containing)
    values = {"tenant": tenant, "text": text.replace("/", "//").replace("%", "/%"), "now": time.time()}
    cursor = _get_sort_key(after)
    id_rows = reader.execute(_ID_PAGES[status], after_folded=cursor[0], after=after, limit=limit, **values)
    total, named = _count_id_matches(reader, status, values), list[User]()
    skips_names = bool(text) and galleries.get_state(reader, tenant).user_count > MAX_NAME_SEARCH_USERS
    for user in _scan_named_users(reader, status, values) if text and not skips_names else ():
        if text in _fold_words(decrypt_name(cipher, user, user.sealed_name) or ""):
            total += 1
            if len(named) < limit and _get_sort_key(user.user_id) > cursor:
                named.append(user)
    page = sorted(chain(map(User._make, id_rows), named), key=lambda user: _get_sort_key(user.user_id))[:limit]
    return SearchResult(total, page, skips_names)


def _count_id_matches(reader: Reader, status: Status | None, values: dict[str, Any]) -> int:
    if values["text"] or status not in (None, "active"):
        return int(reader.execute(_ID_COUNTS[status], **values)[0][0])
    inactive_count = int(reader.execute(_COUNT_INACTIVE, **values)[0][0]) if status else 0
    return galleries.get_state(reader, values["tenant"]).user_count - inactive_count


def _scan_named_users(reader: Reader, status: Status | None, values: dict[str, Any]) -> Iterator[User]:
    """Yield, in order, the users who have a name and whose id does not match."""
    folded, after = "", ""
    statement = _NAMED_PAGES[status]
    while rows := reader.execute(statement, after_folded=folded, after=after, limit=NAME_SCAN_PAGE_SIZE, **values):
        yield from map(User._make, rows)
        folded, after = _get_sort_key(User._make(rows[-1]).user_id)


def _get_sort_key(user_id: str) -> tuple[str, str]:
    return fold_text(user_id), user_id


def _fold_words(text: str) -> str:
    return fold_text(text).replace("_", " ")
