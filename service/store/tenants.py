"""Tenants. A tenant exists as long as any row references it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from sqlalchemy import Table, bindparam, delete, func, select

from service.store.database import Reader, Session
from service.store.tables import metadata

DEFAULT_TENANT = "default"
TABLES = [table for table in metadata.sorted_tables if "tenant" in table.columns]
"""Rows of the other tables belong to a user or to the installation."""

_COUNT_ROWS = {table: select(table.c.tenant, func.count()).group_by(table.c.tenant) for table in TABLES}
_DELETE = {table: delete(table).where(table.c.tenant == bindparam("tenant")) for table in TABLES}


def qualify_name(tenant: str, name: str) -> str:
    """Return a key name or user id that is unique across tenants. Neither `name` nor `tenant` can contain "/".

    Names in the default tenant are unchanged, because records of schema 0001 are bound to them.
    """
    return name if tenant == DEFAULT_TENANT else f"/{tenant}/{name}"


def count_rows(reader: Reader) -> dict[str, Counter[Table]]:
    """Return each tenant's row count in each table."""
    row_counts: defaultdict[str, Counter[Table]] = defaultdict(Counter)
    for table, statement in _COUNT_ROWS.items():
        for tenant, row_count in reader.execute(statement):
            row_counts[tenant][table] = row_count
    return dict(row_counts)


def remove_rows(session: Session, tenant: str, tables: Iterable[Table]) -> None:
    for table in tables:
        session.execute(_DELETE[table], tenant=tenant)
