"""The dependencies of every use case."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from service.engine import Engine, Gallery, load_engine
from service.errors import UnknownUserError
from service.settings import Settings
from service.store import audit, outbox, profiles, users
from service.store.api_keys import ApiKey
from service.store.cipher import RecordCipher, open_cipher
from service.store.database import Database, Session
from service.store.keyring import Keyring
from service.store.schema import open_database
from service.store.tenants import DEFAULT_TENANT
from service.store.users import User
from service.store.webhooks import EventType
from service.usecases.images import Checkpoint, skip_checkpoint

_REFUSALS = "mismatch ambiguous not_live user_waiting user_locked user_suspended user_expired key_slowed"
ATTEMPT_EVENTS = {"match": EventType.ATTEMPT_MATCHED} | dict.fromkeys(_REFUSALS.split(), EventType.ATTEMPT_FAILED)
"""By an attempt's outcome. An unusable image is no event."""


class Caller(NamedTuple):
    key: ApiKey
    request_id: str | None = None
    source: str = ""
    """The end user or device behind a shared key, if the application names one."""
    liveness: Literal["active", "passive"] | None = None
    """The liveness check that the request has passed."""

    def describe(self) -> dict[str, str | None]:
        """Return the fields that identify this caller in an event."""
        return {
            "key_name": self.key.name,
            "source": self.source or None,
            "request_id": self.request_id,
            "liveness": self.liveness,
        }


class GalleryCache:
    """One tenant's search index in this process. `identification.gallery` synchronizes it with the database."""

    def __init__(self) -> None:
        self.clear()

    def clear(self, *, initial_version: int = -1) -> None:
        self.index = Gallery()
        self.initial_version = initial_version  # When the first load began.
        self.version = -1  # Of the last complete synchronization.
        self.cursor = (-1, -1)  # The version and ref of the last row loaded.


@dataclass(frozen=True)
class Context:
    """The service, scoped to one tenant. Use cases find users through it, and so cannot reach another tenant's.

    One thread at a time may run use cases that process images or templates. The others are thread-safe.
    """

    settings: Settings
    engine: Engine
    database: Database
    cipher: RecordCipher
    tenant: str = DEFAULT_TENANT
    checkpoint: Checkpoint = skip_checkpoint
    galleries: dict[str, GalleryCache] = field(default_factory=dict)
    notify_dispatcher: Callable[[], None] | None = None
    """Called after a commit that added to the outbox."""

    @property
    def gallery(self) -> GalleryCache:
        return self.galleries.get(self.tenant) or self.galleries.setdefault(self.tenant, GalleryCache())

    def for_tenant(self, tenant: str) -> Self:
        return self if tenant == self.tenant else replace(self, tenant=tenant)

    def find_user(self, user_id: str) -> User | None:
        return users.find_user(self.database, user_id, self.tenant)

    def get_user(self, user_id: str) -> User:
        """Return the tenant's user with `user_id`. Raises `UnknownUserError`."""
        if user := self.find_user(user_id):
            return user
        raise UnknownUserError

    def read_name(self, user: User) -> str | None:
        """Return `user`'s decrypted name, or None. It needs no query."""
        return profiles.decrypt_name(self.cipher, user, user.sealed_name)

    def resolve_far(self, target_far: float | None) -> float:
        """Return `target_far`, or the service's default if it is None."""
        return target_far or self.settings.target_far

    def record_audit(
        self, session: Session, caller: Caller, user: User | None, action: str, outcome: str, **columns: Any
    ) -> None:
        """Add an audit entry for `caller`'s `action` on `user` to the transaction of `session`, with its event."""
        has_webhooks = audit.record_entry(
            session,
            user,
            tenant=self.tenant,
            at=round(time.time(), 6),  # The precision of responses, so that a reported time works as a filter.
            action=action,
            outcome=outcome,
            key_name=caller.key.name,
            request_id=caller.request_id,
            source=caller.source or None,
            liveness=caller.liveness,
            engine=self.engine.name,
            model_id=self.engine.model_id,
            **columns,
        )
        if has_webhooks and action in audit.ATTEMPT_ACTIONS and (event_type := ATTEMPT_EVENTS.get(outcome)):
            self.emit_event(session, event_type, user and user.ref, action=action, outcome=outcome, **caller.describe())

    def emit_event(self, session: Session, event_type: str, user_ref: int | None, **data: object) -> None:
        """Add an event with `data`, about the user `user_ref` if any, to the outbox in the transaction of `session`."""
        outbox.add_event(session, self.tenant, EventType(event_type), data, user_ref=user_ref)
        session.on_commit = self.notify_dispatcher

    def commit_audit(self, caller: Caller, user: User | None, action: str, outcome: str, **columns: Any) -> None:
        """Like `record_audit`, in a transaction of its own."""
        with self.database.transaction(durable=False) as session:
            self.record_audit(session, caller, user, action, outcome, **columns)


def open_context(settings: Settings, database: Database | None = None) -> Context:
    """Load the engine, and open the database of `settings` unless `database` is given."""
    engine = load_engine(settings.build_engine_config())
    database = database or open_database(settings)
    try:
        return Context(settings, engine, database, open_cipher(database, Keyring(settings)))
    except BaseException:
        database.close()
        raise
