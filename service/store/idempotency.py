"""Idempotency records: responses to enrollments that carried an `Idempotency-Key`, stored for retries."""

from sqlalchemy import bindparam, delete, select

from service.store.cipher import Encryptor, RecordCipher
from service.store.database import Reader, Session, build_insert
from service.store.tables import receipts, users
from service.store.users import COLUMNS, IN_TENANT, User

_FIND = (
    select(*COLUMNS, receipts.c.sealed)
    .join_from(receipts, users)
    .where(IN_TENANT, receipts.c.digest == bindparam("digest"))
)
_INSERT = build_insert(receipts)
_EXPIRE = delete(receipts).where(receipts.c.at < bindparam("before"))


def find_record(reader: Reader, cipher: RecordCipher, tenant: str, digest: bytes) -> bytes | None:
    """Return the decrypted response stored under `digest`, or None."""
    for *columns, ciphertext in reader.execute(_FIND, tenant=tenant, digest=digest):
        return cipher.decrypt(receipts, User._make(columns), ciphertext)
    return None


def add_record(session: Session, encrypt: Encryptor, user: User, digest: bytes, response: bytes) -> None:
    session.execute(
        _INSERT, digest=digest, user_ref=user.ref, at=user.enrolled_at, sealed=encrypt(receipts, response, user)
    )


def delete_expired(session: Session, *, before: float) -> None:
    session.execute(_EXPIRE, before=before)
