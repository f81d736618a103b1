"""The transactional outbox: one message for each event and webhook, until it is delivered or dropped.

A message references its user's row, and so is erased with them. Only `user.deleted` holds an id, encrypted.
"""

import json
import secrets
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Double, Text, bindparam, delete, func, insert, select, tuple_, update

from service.store.cipher import Encryptor, RecordCipher, TenantOwner
from service.store.database import Database, Reader, Session
from service.store.profiles import decrypt_name
from service.store.tables import outbox, users, webhooks
from service.store.users import BY_REF, COLUMNS, User
from service.store.webhooks import COLUMNS as WEBHOOK_COLUMNS
from service.store.webhooks import EventType, Webhook


class Queue(NamedTuple):
    """The messages of one type for one webhook. Queues are served independently, so no backlog delays a match."""

    webhook_id: str
    event_type: str


class Message(NamedTuple):
    message_id: str
    event_type: str
    created_at: float
    attempt_count: int
    """Including the attempt for which the message was claimed."""
    data: str
    sealed: bytes | None
    webhook: Webhook
    user: User | None

    def decrypt_data(self, cipher: RecordCipher) -> dict[str, Any]:
        """Return the payload's `data`, with the user's id and name. Raises `DamagedRecordError`."""
        tenant, user_id, name = self.webhook.tenant, None, None
        if self.user:
            user_id, name = self.user.user_id, decrypt_name(cipher, self.user, self.user.sealed_name)
        elif self.sealed:
            user_id = cipher.decrypt(outbox, TenantOwner(tenant), self.sealed).decode()
        return {"tenant": tenant, "user_id": user_id, "name": name, **json.loads(self.data)}


# Selected from the referenced rows, so that a concurrent deletion of either cannot fail the transaction.
_NEW_VALUES = {column.name: bindparam(column.name, type_=column.type) for column in outbox.columns} | {
    "webhook_id": webhooks.c.id,
    "user_ref": select(users.c.ref).where(BY_REF).with_for_update(read=True, key_share=True).scalar_subquery(),
}
_ADD = insert(outbox).from_select(
    list(_NEW_VALUES),
    select(*_NEW_VALUES.values())
    .where(webhooks.c.tenant == _NEW_VALUES["tenant"], webhooks.c.event_types.contains(_NEW_VALUES["event_type"]))
    .with_for_update(read=True, key_share=True),
)

_IS_DUE = outbox.c.due_at <= bindparam("now", type_=Double)
_OF_WEBHOOK = outbox.c.webhook_id == bindparam("of_webhook", type_=Text)
_BY_ID = _OF_WEBHOOK & (outbox.c.message_id == bindparam("of_message", type_=Text))
_DUE_QUEUES = select(outbox.c.webhook_id, outbox.c.event_type).where(_IS_DUE).distinct()
_NEXT_DUE = (
    select(*outbox.primary_key)
    .where(_OF_WEBHOOK, outbox.c.event_type == bindparam("of_type"), _IS_DUE)
    .order_by(outbox.c.due_at)
    .limit(1)
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_CLAIM = (
    update(outbox)
    .where(tuple_(*outbox.primary_key) == _NEXT_DUE.scalar_subquery())
    .values(due_at=bindparam("due_at"), attempt_count=outbox.c.attempt_count + 1)
    .returning(outbox.c.user_ref, *(outbox.c[name] for name in Message._fields[:-2]))
)
_WEBHOOK = select(*WEBHOOK_COLUMNS).where(webhooks.c.id == bindparam("of_webhook"))
_USER = select(*COLUMNS).where(BY_REF)
_RESCHEDULE = update(outbox).where(_BY_ID).values(due_at=bindparam("due_at"))
_DELETE = delete(outbox).where(_BY_ID)
_COUNT = select(outbox.c.webhook_id, func.count()).group_by(outbox.c.webhook_id)


def generate_message_id() -> str:
    return f"msg_{secrets.token_hex(16)}"


def encrypt_user_id(encrypt: Encryptor, user: User) -> bytes:
    return encrypt(outbox, user.user_id.encode(), TenantOwner(user.tenant))


def add_event(
    session: Session,
    tenant: str,
    event_type: EventType,
    data: Mapping[str, object],
    *,
    user_ref: int | None = None,
    sealed_user_id: bytes | None = None,
) -> None:
    """Add a message with `data` for each of `tenant`'s webhooks that subscribes to `event_type`."""
    now = time.time()
    session.execute(
        _ADD,
        message_id=generate_message_id(),
        tenant=tenant,
        user_ref=user_ref,
        event_type=event_type.value,
        created_at=now,
        due_at=now,
        attempt_count=0,
        data=json.dumps(data),
        sealed=sealed_user_id,
    )


def list_due_queues(reader: Reader) -> list[Queue]:
    return list(map(Queue._make, reader.execute(_DUE_QUEUES, now=time.time())))


def claim_message(database: Database, queue: Queue, lease_seconds: float) -> Message | None:
    """Return the next due message of `queue`, if any. No other worker can claim it for `lease_seconds`."""
    now, values = time.time(), {"of_webhook": queue.webhook_id, "of_type": queue.event_type}
    with database.transaction(durable=False) as session:
        for user_ref, *columns in session.execute(_CLAIM, now=now, due_at=now + lease_seconds, **values):
            [webhook] = map(Webhook._make, session.execute(_WEBHOOK, **values))
            user = next(map(User._make, session.execute(_USER, user_ref=user_ref)), None)
            return Message._make([*columns, webhook, user])
    return None


def finish_attempt(database: Database, message: Message, *, retry_at: float | None) -> None:
    """Make `message` due again at `retry_at` or, for None, delete it."""
    statement = _DELETE if retry_at is None else _RESCHEDULE
    with database.transaction(durable=False) as session:
        session.execute(statement, of_webhook=message.webhook.id, of_message=message.message_id, due_at=retry_at)


def count_messages(reader: Reader) -> Counter[str]:
    """Return the number of undelivered messages for each webhook id."""
    return Counter(dict(reader.execute(_COUNT)))
