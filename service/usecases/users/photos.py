"""List a user's stored photos, and erase one."""

from service.errors import ErrorCode, RequestError
from service.store import faces, users
from service.store.database import retry_on_conflict
from service.store.faces import Photo
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.images import encode_data_uri
from service.usecases.schemas.users import StoredPhoto, StoredPhotos
from service.usecases.templates import rebuild_template


def load_photos(context: Context, user_id: str) -> tuple[User, list[Photo]]:
    """Return the user with `user_id` and their decrypted photos. Raises `UnknownUserError`."""

    def try_load() -> tuple[User, list[Photo]]:
        user = context.get_user(user_id)
        return user, faces.read_photos(context.database, context.cipher, user)

    return retry_on_conflict(try_load)


def list_photos(context: Context, user_id: str) -> StoredPhotos:
    _, photos = load_photos(context, user_id)
    rows = (photo._asdict() | {"crop": encode_data_uri(photo.crop)} for photo in photos)
    return StoredPhotos(photos=list(map(StoredPhoto.model_validate, rows)))


def erase_photo(context: Context, caller: Caller, user_id: str, photo_id: int) -> None:
    """Erase `photo_id` and every template built from it, and rebuild the current one. Raises `RequestError`."""

    def try_erase() -> None:
        user, photos = load_photos(context, user_id)
        kept = [photo.crop for photo in photos if photo.id != photo_id]
        if len(kept) == len(photos):
            detail = "This user has no photo with this id. It may be erased already."
            raise RequestError(ErrorCode.UNKNOWN_PHOTO, detail)
        if not kept:
            detail = "This is the user's only photo. Add another first, or delete the user."
            raise RequestError(ErrorCode.LAST_PHOTO, detail)
        template = rebuild_template(context.engine, kept, context.checkpoint)
        with context.database.erasure_transaction() as session:
            encrypt = context.cipher.create_encryptor(session)
            user = users.update_user(session, user, photos=len(kept))
            faces.remove_crop(session, user, photo_id)
            faces.remove_templates(session, user)
            faces.add_template(session, encrypt, user, template)
            context.record_audit(session, caller, user, "delete_photo", "done")

    retry_on_conflict(try_erase)
