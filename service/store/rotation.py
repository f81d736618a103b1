"""Re-encrypt every record under a new key while the service runs."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import batched

from sqlalchemy import Column, Table, bindparam, select, update

from service.errors import DamagedRecordError
from service.store import tables, users
from service.store.cipher import Encryptor, Owner, RecordCipher, TenantOwner, get_required_key_ids, set_key_ids
from service.store.database import Database, Session
from service.store.users import User

TENANT_BATCH_SIZE = 100


class _EncryptedColumn:
    """The statements that read and replace the records in `column`, whose rows are looked up by `key`."""

    def __init__(self, column: Column[bytes], key: list[Column[int]]) -> None:
        self._table: Table = column.table
        by_key = [part == bindparam(f"key{index}") for index, part in enumerate(key)]
        self._read = select(column).where(*by_key, column.is_not(None))
        self._replace = (
            update(self._table).where(*by_key, column == bindparam("old")).values({column: bindparam("new")})
        )

    def reencrypt(self, session: Session, cipher: RecordCipher, encrypt: Encryptor, owner: Owner, *key: object) -> None:
        values = {f"key{index}": part for index, part in enumerate(key)}
        for (old,) in session.execute(self._read, **values):
            with suppress(DamagedRecordError):  # No key decrypts it, so it is left unchanged.
                new = encrypt(self._table, cipher.decrypt(self._table, owner, old), owner)
                session.execute(self._replace, old=old, new=new, **values)


_TABLES = [table for table in tables.metadata.sorted_tables if "sealed" in table.columns]
_USER_COLUMNS = [
    _EncryptedColumn(tables.users.c.sealed_name, [tables.users.c.ref]),
    *(_EncryptedColumn(table.c.sealed, [table.c.user_ref]) for table in _TABLES if table.info != tables.TENANT_OWNED),
]
_TENANT_COLUMNS = {
    _EncryptedColumn(table.c.sealed, list(table.primary_key)): select(
        table.c.tenant.label("owner"), *table.primary_key
    ).where(table.c.sealed.is_not(None))
    for table in _TABLES
    if table.info == tables.TENANT_OWNED
}
"""With the query for each record's tenant and primary key."""


def rotate_key(database: Database, cipher: RecordCipher) -> Iterator[User]:
    """Yield each user once their records are re-encrypted. Resumes an interrupted rotation."""
    key_id, *retiring = get_required_key_ids(database)
    if not retiring:
        newest = cipher.keyring.newest_id
        previous, key_id = key_id, newest if newest and newest != key_id else cipher.keyring.generate_key()
        set_key_ids(database, key_id, retiring=previous)
    for user in users.scan_users(database):
        _reencrypt_user(database, cipher, user)
        yield user
    _reencrypt_tenant_records(database, cipher)
    set_key_ids(database, key_id, retiring=None)
    database.overwrite_deleted_data()


def _reencrypt_user(database: Database, cipher: RecordCipher, user: User) -> None:
    with database.transaction() as session:  # Durable, or a crash could leave records under the retired key.
        encrypt = cipher.create_encryptor(session)
        users.lock_if_unchanged(session, user)
        for column in _USER_COLUMNS:
            column.reencrypt(session, cipher, encrypt, user, user.ref)


def _reencrypt_tenant_records(database: Database, cipher: RecordCipher) -> None:
    for column, list_keys in _TENANT_COLUMNS.items():
        for batch in batched(database.execute(list_keys), TENANT_BATCH_SIZE, strict=False):
            with database.transaction() as session:
                encrypt = cipher.create_encryptor(session)
                for tenant, *key in batch:
                    column.reencrypt(session, cipher, encrypt, TenantOwner(tenant), *key)
