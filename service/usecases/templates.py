"""Load a user's template for the running engine, rebuilding it from their crops if other models made the stored one."""

from collections.abc import Iterable
from contextlib import suppress

from service.engine import Embeddings, Engine, Gallery, Template, unpack_crop
from service.errors import ConflictError, DamagedRecordError, UnknownUserError
from service.store import faces, users
from service.store.database import retry_on_conflict
from service.store.faces import StoredTemplate
from service.store.users import User
from service.usecases.context import Context
from service.usecases.images import Checkpoint, embed_in_steps, skip_checkpoint


def load_template(context: Context, user_id: str) -> tuple[User, Template]:
    """Return the user with `user_id` and their template. Raises `UnknownUserError` or `DamagedRecordError`."""

    def try_load() -> tuple[User, Template]:
        row = faces.find_with_template(context.database, user_id, context.tenant, context.engine.model_id)
        if row is None:
            raise UnknownUserError
        return row[0], decrypt_or_rebuild(context, *row)

    return retry_on_conflict(try_load)


def decrypt_or_rebuild(context: Context, user: User, ciphertext: bytes | None) -> Template:
    """Return the template in `ciphertext` or, for None, rebuild it. Raises `ConflictError` if `user` is stale."""
    if ciphertext is None:
        crops = faces.read_crops(context.database, context.cipher, user)
        rebuilt = rebuild_template(context.engine, crops, context.checkpoint)
        with suppress(ConflictError):  # Another worker rebuilt it first.
            store_templates(context, [(user, rebuilt)])
        return Template.from_bytes(rebuilt.data)
    template = Template.from_bytes(faces.decrypt_template(context.cipher, user, ciphertext))
    if template.model_id != context.engine.model_id:
        raise DamagedRecordError
    return template


def embed_stored_crops(engine: Engine, crops: Iterable[bytes], checkpoint: Checkpoint) -> list[Embeddings]:
    return embed_in_steps(engine, map(unpack_crop, crops), checkpoint)


def rebuild_template(engine: Engine, crops: list[bytes], checkpoint: Checkpoint = skip_checkpoint) -> StoredTemplate:
    """Return the serialized template that `engine` builds from the PNG `crops`."""
    return serialize_template(engine, engine.build_template(embed_stored_crops(engine, crops, checkpoint)))


def serialize_template(engine: Engine, template: Template) -> StoredTemplate:
    return StoredTemplate(engine.name, template.model_id, template.to_bytes(), Gallery.build_code(template))


def store_templates(context: Context, rebuilt: list[tuple[User, StoredTemplate]]) -> int:
    """Store the `rebuilt` templates of users who have not changed since being read, and return their count.

    Raises `ConflictError`, storing none, if one of them exists already.
    """
    with context.database.transaction(durable=False) as session:
        encrypt = context.cipher.create_encryptor(session)
        unchanged = [(user, template) for user, template in rebuilt if users.lock_if_unchanged(session, user)]
        for user, template in unchanged:
            faces.add_template(session, encrypt, user, template)
    return len(unchanged)
