"""Recognize a retried enrollment by its `Idempotency-Key`."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

from service.errors import ErrorCode, RequestError
from service.store import idempotency
from service.store.cipher import Encryptor
from service.store.database import Session
from service.store.tenants import qualify_name
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.images import Upload
from service.usecases.schemas.faces import Enrollment


class IdempotencyRecord(NamedTuple):
    digest: bytes
    """Of the idempotency key and the API key's tenant and name, so that callers cannot read each other's responses."""
    fingerprint: bytes
    """Of the request, to detect a reused key."""

    @classmethod
    def from_request(cls, caller: Caller, key: str, fields: Sequence[object], images: Sequence[Upload]) -> Self:
        request = "/".join(map(str, [*fields, *(zlib.crc32(image.data) for image in images)]))
        return cls(_hash_text(f"{qualify_name(caller.key.tenant, caller.key.name)}/{key}"), _hash_text(request))

    def find_response(self, context: Context) -> Enrollment | None:
        """Return the stored response, if any. Raises `RequestError` if it was to a different request."""
        if (record := idempotency.find_record(context.database, context.cipher, context.tenant, self.digest)) is None:
            return None
        if not record.startswith(self.fingerprint):
            detail = "This Idempotency-Key was used for a different request. Send a new one with each enrollment."
            raise RequestError(ErrorCode.IDEMPOTENCY_KEY_REUSED, detail)
        return Enrollment.model_validate_json(record.removeprefix(self.fingerprint))

    def store_response(self, session: Session, encrypt: Encryptor, user: User, response: Enrollment) -> None:
        record = self.fingerprint + response.model_dump_json().encode()
        idempotency.add_record(session, encrypt, user, self.digest, record)


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
