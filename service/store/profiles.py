"""Users' names and metadata, which are encrypted, and their suspension and expiry.

The name is in the user's row, so that greeting them needs no further query.
"""

import json
import logging
from collections.abc import Sequence

from sqlalchemy import Table, bindparam, delete, select, update

from service.errors import DamagedRecordError
from service.logs import log_event
from service.profiles import Metadata, ProfileChanges, serialize_metadata
from service.store.cipher import Encryptor, Owner, RecordCipher
from service.store.database import Reader, Session, build_insert, execute_for_refs
from service.store.tables import user_metadata, users
from service.store.users import BY_REF, User

_UPDATE = (
    update(users).where(BY_REF).values({name: bindparam(name) for name in ("suspended", "expires_at", "sealed_name")})
)
_METADATA = select(user_metadata.c.user_ref, user_metadata.c.sealed)
_INSERT_METADATA = build_insert(user_metadata)
_DELETE_METADATA = delete(user_metadata).where(user_metadata.c.user_ref == bindparam("user_ref"))


def update_profile(session: Session, encrypt: Encryptor, user: User, changes: ProfileChanges) -> User:
    """Apply `changes` to `user`, whose row must be locked and current, and return the result."""
    user = user._replace(
        suspended=int(changes.get("suspended", user.suspended)), expires_at=changes.get("expires_at", user.expires_at)
    )
    if "name" in changes:
        user = user._replace(sealed_name=encrypt(users, changes["name"].encode(), user) if changes["name"] else None)
    session.execute(_UPDATE, user_ref=user.ref, **user._asdict())
    if "metadata" in changes:
        session.execute(_DELETE_METADATA, user_ref=user.ref)
        if changes["metadata"]:
            record = encrypt(user_metadata, serialize_metadata(changes["metadata"]), user)
            session.execute(_INSERT_METADATA, user_ref=user.ref, sealed=record)
    return user


def decrypt_name(cipher: RecordCipher, user: Owner, record: bytes | None) -> str | None:
    """Return the name in `user`'s `record`, or None if there is none or it is damaged."""
    return _decrypt_or_log(cipher, users, user, record).decode() or None


def read_metadata(reader: Reader, cipher: RecordCipher, selected: Sequence[User]) -> list[Metadata]:
    """Return the metadata of each `selected` user: empty if there is none or it is damaged."""
    rows = execute_for_refs(reader, _METADATA, user_metadata.c.user_ref, [user.ref for user in selected])
    records: dict[int, bytes] = dict(rows)
    return [
        json.loads(_decrypt_or_log(cipher, user_metadata, user, records.get(user.ref)) or "{}") for user in selected
    ]


def _decrypt_or_log(cipher: RecordCipher, table: Table, user: Owner, record: bytes | None) -> bytes:
    """A damaged profile must neither refuse a genuine user nor fail a listing."""
    try:
        return cipher.decrypt(table, user, record) if record else b""
    except DamagedRecordError:
        log_event(logging.ERROR, "damaged_record", tenant=user.tenant, table=table.name)
        return b""
