"""The change feed for workers' 1:N galleries. Each change to a tenant's users increases its version (`stamp`)."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Integer, bindparam, select, tuple_

from service.store.database import Reader, execute_for_refs
from service.store.faces import TEMPLATE_MATCHES_MODEL
from service.store.tables import erasures, galleries, search_codes, templates, users
from service.store.users import COLUMNS, IN_TENANT, User


class GalleryState(NamedTuple):
    version: int = 0
    user_count: int = 0


class Change(NamedTuple):
    """A user's latest change."""

    version: int
    ref: int
    revision: int
    tenant: str
    user_id: str
    ciphertext: bytes | None
    """The encrypted search code for the requested model id, if the user has one."""


_STATE = select(galleries.c.stamp, galleries.c.user_count).where(galleries.c.tenant == bindparam("tenant"))
# A subquery, not a join: with stale statistics, PostgreSQL would hash the whole table for each page.
_CODE = select(search_codes.c.sealed).where(
    search_codes.c.user_ref == users.c.ref, search_codes.c.model_id == bindparam("model_id")
)
_ORDER = users.c.stamp, users.c.ref
_CHANGES = (
    select(*_ORDER, users.c.revision, users.c.tenant, users.c.user_id, _CODE.scalar_subquery())
    .where(IN_TENANT, tuple_(*_ORDER) > tuple_(*(bindparam(name, type_=BigInteger) for name in ("stamp", "ref"))))
    .order_by(*_ORDER)
    .limit(bindparam("limit", type_=Integer))
)
_ERASED = select(erasures.c.ref).where(erasures.c.stamp > bindparam("stamp"), erasures.c.tenant == bindparam("tenant"))
_WITH_TEMPLATES = select(*COLUMNS, templates.c.sealed).outerjoin_from(users, templates, TEMPLATE_MATCHES_MODEL)


def get_state(reader: Reader, tenant: str) -> GalleryState:
    """Return the version of the last change to `tenant`'s users, and their count as of that version."""
    return next(map(GalleryState._make, reader.execute(_STATE, tenant=tenant)), GalleryState())


def list_changes(reader: Reader, tenant: str, model_id: str, *, after: tuple[int, int], limit: int) -> list[Change]:
    """Return up to `limit` users in order of their last change. `after` is a (version, ref) cursor."""
    rows = reader.execute(_CHANGES, tenant=tenant, model_id=model_id, stamp=after[0], ref=after[1], limit=limit)
    return list(map(Change._make, rows))


def list_erased_refs(reader: Reader, tenant: str, *, after_version: int) -> list[int]:
    return [ref for (ref,) in reader.execute(_ERASED, tenant=tenant, stamp=after_version)]


def find_templates(reader: Reader, refs: Sequence[int], model_id: str) -> dict[User, bytes | None]:
    """Return the users among `refs` that still exist, with their encrypted templates for `model_id`, if any."""
    rows = execute_for_refs(reader, _WITH_TEMPLATES, users.c.ref, refs, model_id=model_id)
    return {User._make(columns): ciphertext for *columns, ciphertext in rows}
