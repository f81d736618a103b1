"""Users' templates and face crops, encrypted on write and decrypted on read."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, func, select, update

from service.errors import ConflictError, DamagedRecordError
from service.store.cipher import Encryptor, Owner, RecordCipher
from service.store.database import Reader, Session, build_clock_increment, build_insert
from service.store.tables import crops, search_codes, templates, users
from service.store.users import BY_ID, BY_REF, COLUMNS, PAGE, User

MAX_PHOTO_ID = 2**53 - 1
"""The largest integer that JavaScript represents exactly."""


class StoredTemplate(NamedTuple):
    engine: str
    model_id: str
    data: bytes
    search_code: bytes


class Photo(NamedTuple):
    id: int
    added_at: float | None
    crop: bytes


TEMPLATE_MATCHES_MODEL = (templates.c.user_ref == users.c.ref) & (templates.c.model_id == bindparam("model_id"))
_BY_USER = templates.c.user_ref == bindparam("user_ref")

MISSING_TEMPLATE_PAGE = PAGE.where(~exists().where(TEMPLATE_MATCHES_MODEL))
_WITH_TEMPLATE = (
    select(*COLUMNS, templates.c.sealed).outerjoin_from(users, templates, TEMPLATE_MATCHES_MODEL).where(BY_ID)
)
_TEMPLATES = select(templates.c.engine, templates.c.model_id, templates.c.sealed).where(_BY_USER)
_COUNT_TEMPLATES = select(templates.c.engine, templates.c.model_id, func.count()).group_by("engine", "model_id")
_CROPS = (
    select(crops.c.position, crops.c.added_at, crops.c.sealed)
    .outerjoin_from(users, crops)
    .where(BY_REF, users.c.revision == bindparam("revision"))
    .order_by(crops.c.position)
)
_INSERT_TEMPLATE = build_insert(templates)
_INSERT_SEARCH_CODE = build_insert(search_codes)
_DELETE_SEARCH_CODE = delete(search_codes).where(
    *(column == bindparam(column.name) for column in search_codes.primary_key)
)
_INSERT_CROP = build_insert(crops)
_ALLOCATE_PHOTO_ID = (
    update(users)
    .where(BY_REF)
    .values(next_photo_id=build_clock_increment(users.c.next_photo_id))
    .returning(users.c.next_photo_id - 1)
)
_DELETE_TEMPLATES = delete(templates).where(_BY_USER)
_HAS_TEMPLATE = select(templates.c.model_id).where(_BY_USER, templates.c.model_id == bindparam("model_id"))
_DELETE_OTHER_TEMPLATES = _DELETE_TEMPLATES.where(templates.c.model_id != bindparam("model_id"))
_DELETE_CROPS = delete(crops).where(crops.c.user_ref == bindparam("user_ref"))
_DELETE_CROP = _DELETE_CROPS.where(crops.c.position == bindparam("photo_id"))


def find_with_template(reader: Reader, user_id: str, tenant: str, model_id: str) -> tuple[User, bytes | None] | None:
    """Return the user and their encrypted template for `model_id` (None if missing), or None for an unknown id."""
    for *columns, ciphertext in reader.execute(_WITH_TEMPLATE, tenant=tenant, user_id=user_id, model_id=model_id):
        return User._make(columns), ciphertext
    return None


def decrypt_template(cipher: RecordCipher, user: User, ciphertext: bytes) -> bytes:
    return cipher.decrypt(templates, user, ciphertext)


def decrypt_search_code(cipher: RecordCipher, user: Owner, ciphertext: bytes) -> bytes:
    return cipher.decrypt(search_codes, user, ciphertext)


def read_templates(reader: Reader, cipher: RecordCipher, user: User) -> list[tuple[str, str, bytes]]:
    """Return the engine, model id and plaintext of each of `user`'s templates."""
    rows = reader.execute(_TEMPLATES, user_ref=user.ref)
    return [(engine, model_id, decrypt_template(cipher, user, ciphertext)) for engine, model_id, ciphertext in rows]


def read_crops(reader: Reader, cipher: RecordCipher, user: User) -> list[bytes]:
    return [photo.crop for photo in read_photos(reader, cipher, user)]


def read_photos(reader: Reader, cipher: RecordCipher, user: User) -> list[Photo]:
    """Return `user`'s decrypted photos, oldest first.

    Raises `ConflictError` if `user` is stale, and `DamagedRecordError` if a crop is missing or fails authentication.
    """
    rows = reader.execute(_CROPS, user_ref=user.ref, revision=user.revision)
    if not rows:
        raise ConflictError
    photos = [
        Photo(position, at, cipher.decrypt(crops, user, ciphertext))
        for position, at, ciphertext in rows
        if ciphertext is not None
    ]
    if len(photos) != user.photos:
        raise DamagedRecordError
    return photos


def count_templates(reader: Reader) -> dict[tuple[str, str], int]:
    """Return the number of templates for each (engine, model id)."""
    return {(engine, model_id): count for engine, model_id, count in reader.execute(_COUNT_TEMPLATES)}


def add_template(session: Session, encrypt: Encryptor, user: User, template: StoredTemplate) -> None:
    key = {"user_ref": user.ref, "model_id": template.model_id}
    session.execute(_INSERT_TEMPLATE, engine=template.engine, sealed=encrypt(templates, template.data, user), **key)
    session.execute(_DELETE_SEARCH_CODE, **key)  # Left behind if the template was deleted with foreign keys off.
    session.execute(_INSERT_SEARCH_CODE, sealed=encrypt(search_codes, template.search_code, user), **key)


def add_crops(session: Session, encrypt: Encryptor, user: User, new_crops: Sequence[bytes]) -> None:
    """Store `new_crops` as `user`'s photos.

    Their ids follow the clock in microseconds, so none repeats after a re-enrollment or a restore.
    """
    for crop in new_crops:
        [(position,)] = session.execute(_ALLOCATE_PHOTO_ID, user_ref=user.ref, clock=time.time_ns() // 1000)
        session.execute(
            _INSERT_CROP,
            user_ref=user.ref,
            position=position,
            added_at=user.enrolled_at,
            sealed=encrypt(crops, crop, user),
        )


def remove_templates(session: Session, user: User) -> None:
    session.execute(_DELETE_TEMPLATES, user_ref=user.ref)


def remove_other_templates(session: Session, user: User, *, keep: str) -> None:
    """Delete `user`'s templates of other models, provided that one with the model id `keep` exists."""
    if session.execute(_HAS_TEMPLATE, user_ref=user.ref, model_id=keep):
        session.execute(_DELETE_OTHER_TEMPLATES, user_ref=user.ref, model_id=keep)


def remove_crop(session: Session, user: User, photo_id: int) -> None:
    session.execute(_DELETE_CROP, user_ref=user.ref, photo_id=photo_id)


def remove_crops(session: Session, user: User) -> None:
    session.execute(_DELETE_CROPS, user_ref=user.ref)
