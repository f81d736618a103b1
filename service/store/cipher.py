"""Encrypt records with AES-256-GCM, with the tenant, user id and table as associated data.

A record is a format byte, the key id (8 bytes), a nonce (12 bytes), then the ciphertext and its tag. The database
stores the id of the active key, so that all workers and replicas use the same one.
"""

import secrets
from collections.abc import Callable
from typing import NamedTuple, Protocol

from cryptography.exceptions import InvalidTag
from sqlalchemy import Table, bindparam, insert, select, update

from service.errors import DamagedRecordError
from service.store.database import Database, Reader, Session
from service.store.keyring import KEY_ID_BYTES, Keyring, MissingKeyError
from service.store.tables import installation
from service.store.tenants import qualify_name

FORMAT = b"\x01"
NONCE_BYTES = 12
_HEADER_BYTES = len(FORMAT) + KEY_ID_BYTES
_BODY_START = _HEADER_BYTES + NONCE_BYTES


class Owner(Protocol):
    """The user to whom a record is bound."""

    @property
    def tenant(self) -> str: ...
    @property
    def user_id(self) -> str: ...


class TenantOwner(NamedTuple):
    """The `Owner` of a record that belongs to a whole tenant. No user has an empty id."""

    tenant: str
    user_id: str = ""


Encryptor = Callable[[Table, bytes, Owner], bytes]

KEY_IDS = select(installation.c.key_id, installation.c.retiring_key_id)
_LOCK_KEY_ID = select(installation.c.key_id).with_for_update(read=True)
_SET_KEY_IDS = update(installation).values(key_id=bindparam("key_id"), retiring_key_id=bindparam("retiring_key_id"))


class RecordCipher:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self.keyring = keyring

    def check_keys(self) -> None:
        """Raise `MissingKeyError` unless the keyring has every key that the data requires."""
        for key_id in get_required_key_ids(self._database):
            self.keyring.get_cipher(key_id)

    def create_encryptor(self, session: Session) -> Encryptor:
        """Return a function that encrypts with the active key. Blocks key rotation until `session` ends."""
        [(key_id,)] = session.execute(_LOCK_KEY_ID)
        aead, header = self.keyring.get_cipher(key_id), FORMAT + bytes.fromhex(key_id)

        def encrypt(table: Table, plaintext: bytes, user: Owner) -> bytes:
            nonce = secrets.token_bytes(NONCE_BYTES)
            return header + nonce + aead.encrypt(nonce, plaintext, _build_associated_data(header, table, user))

        return encrypt

    def decrypt(self, table: Table, user: Owner, record: bytes) -> bytes:
        """Return the plaintext of `user`'s `record` in `table`. Raises `DamagedRecordError` if authentication fails."""
        header, nonce, body = record[:_HEADER_BYTES], record[_HEADER_BYTES:_BODY_START], record[_BODY_START:]
        try:
            aead = self.keyring.get_cipher(header[len(FORMAT) :].hex())
            return aead.decrypt(nonce, body, _build_associated_data(header, table, user))
        except InvalidTag, MissingKeyError, ValueError:
            self.check_keys()  # A replica that missed a rotation must not report intact records as damaged.
            raise DamagedRecordError from None


def open_cipher(database: Database, keyring: Keyring) -> RecordCipher:
    """Return a cipher for `database`, choosing its key if it has none. Raises `MissingKeyError`."""
    if not get_required_key_ids(database):
        with database.bulk_transaction(exclusive=True) as connection:
            if connection.execute(KEY_IDS).first() is None:
                connection.execute(
                    insert(installation).values(id=1, key_id=keyring.newest_id or keyring.generate_key())
                )
    cipher = RecordCipher(database, keyring)
    cipher.check_keys()
    return cipher


def get_required_key_ids(reader: Reader) -> list[str]:
    """Return the active key id and, during a rotation, the retiring one. Empty before the first start."""
    return [key_id for row in reader.execute(KEY_IDS) for key_id in row if key_id]


def set_key_ids(database: Database, key_id: str, *, retiring: str | None) -> None:
    with database.transaction() as session:
        session.execute(_SET_KEY_IDS, key_id=key_id, retiring_key_id=retiring)


def _build_associated_data(header: bytes, table: Table, user: Owner) -> bytes:
    return header + f"{table.name}/{qualify_name(user.tenant, user.user_id)}".encode()
