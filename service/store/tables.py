"""The schema as the newest migration leaves it. Times are seconds since 1970, UTC."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

SCHEMA_REVISION = "0005"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


# Byte order, as in SQLite, so that both databases list users alike.
_ORDERED_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
_INT64 = BigInteger().with_variant(Integer, "sqlite")

RESTRICTED_SQL = "wait_until > 0 OR suspended = 1 OR expires_at IS NOT NULL"
"""The users whose status may be other than active."""
TENANT_OWNED = {"owner": "tenant"}
"""The `info` of a table whose `sealed` records are encrypted for a tenant instead of a user."""


def _build_user_ref_column(*, nullable: bool = False, **options: Any) -> Column[int]:
    """Return a foreign key to `users` that cascades, so that deleting a user deletes all their rows."""
    return Column("user_ref", BigInteger, ForeignKey("users.ref", ondelete="CASCADE"), nullable=nullable, **options)


installation = Table(
    "installation",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # Always 1.
    Column("key_id", Text, nullable=False),  # Names the encryption key of new records.
    Column("retiring_key_id", Text),  # Names the previous one until a rotation ends.
)

# Maintenance state. Separate from `installation`, whose row is locked during encryption.
upkeep = Table(
    "upkeep",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # Always 1.
    Column("probed_at", Double),
    Column("clock_at", Double),  # The last trusted clock reading.
    Column("leapt_at", Double),  # When a forward clock jump was first seen.
    Column("engine", Text),  # With `model_id`, the model that last served.
    Column("model_id", Text),
    Column("backed_up_at", Double),  # Set in a backup file, to the time of its snapshot.
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("scopes", Text, nullable=False),
    Column("require_challenge", Integer, nullable=False),  # 0 or 1.
    Column("created_at", Double, nullable=False),
    Column("require_liveness", Text),  # "passive" or null.
)

users = Table(
    "users",
    metadata,
    Column("ref", BigInteger, primary_key=True, autoincrement=False),
    Column("tenant", Text, nullable=False),
    Column("user_id", _ORDERED_TEXT, nullable=False),
    Column("folded_id", _ORDERED_TEXT, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("stamp", BigInteger, nullable=False),  # The gallery version of this user's last change.
    Column("photos", Integer, nullable=False),
    Column("next_photo_id", _INT64, nullable=False),  # A lower bound. It only increases.
    Column("target_far", Double),
    Column("created_at", Double, nullable=False),
    Column("enrolled_at", Double, nullable=False),
    Column("matched_at", Double),
    Column("failures", Integer, nullable=False),
    Column("withheld", Integer, nullable=False),
    Column("wait_until", Double, nullable=False),
    Column("failed_at", Double),
    Column("suspended", Integer, nullable=False, server_default="0"),  # 0 or 1.
    Column("expires_at", Double),
    Column("sealed_name", LargeBinary),
    UniqueConstraint("tenant", "user_id"),
    Index(None, "tenant", "folded_id", "user_id"),
    Index("ix_users_stamp", "tenant", "stamp", "ref"),
    Index(
        "ix_users_restricted",
        "tenant",
        "folded_id",
        "user_id",
        sqlite_where=text(RESTRICTED_SQL),
        postgresql_where=text(RESTRICTED_SQL),
    ),
)

user_metadata = Table(
    "user_metadata",
    metadata,
    _build_user_ref_column(primary_key=True, autoincrement=False),
    Column("sealed", LargeBinary, nullable=False),
)

templates = Table(
    "templates",
    metadata,
    _build_user_ref_column(primary_key=True),
    Column("model_id", Text, primary_key=True),
    Column("engine", Text, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Index(None, "engine", "model_id"),
)

# Each template's vector for the 1:N index, so that loading a gallery reads no templates.
search_codes = Table(
    "search_codes",
    metadata,
    Column("user_ref", BigInteger, primary_key=True),
    Column("model_id", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    ForeignKeyConstraint(["user_ref", "model_id"], ["templates.user_ref", "templates.model_id"], ondelete="CASCADE"),
)

crops = Table(
    "crops",
    metadata,
    _build_user_ref_column(primary_key=True),
    Column("position", _INT64, primary_key=True),  # The photo's id.
    Column("added_at", Double),
    Column("sealed", LargeBinary, nullable=False),
)

# Idempotency records.
receipts = Table(
    "receipts",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    _build_user_ref_column(index=True),
    Column("at", Double, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", _INT64, primary_key=True),
    Column("tenant", Text, nullable=False),
    _build_user_ref_column(nullable=True),  # Null for an entry about no user.
    Column("at", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("key_name", Text, nullable=False),
    Column("request_id", Text),
    Column("engine", Text, nullable=False),
    Column("model_id", Text, nullable=False),
    Column("score", Double),
    Column("threshold", Double),
    Column("target_far", Double),
    Column("quality", Text),  # JSON
    Column("source", Text),
    Column("own_target_far", Double),
    Column("liveness", Text),  # The check that the attempt passed: "active", "passive" or null.
    Index(None, "user_ref", "id"),
    Index(None, "tenant", "at"),
    Index(None, "at"),
)

galleries = Table(
    "galleries",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("stamp", BigInteger, nullable=False),  # The gallery version.
    Column("user_count", BigInteger, nullable=False, server_default="0"),
)

erasure_keys = Table(
    "erasure_keys",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    info=TENANT_OWNED,
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", _INT64, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False, index=True),  # An HMAC of the user id.
    Column("at", Double, nullable=False),
    Column("key_name", Text, nullable=False),
    Column("ref", BigInteger, nullable=False),  # The deleted row's random key, by which galleries remove the user.
    Column("stamp", BigInteger, nullable=False, index=True),  # The gallery version of the erasure.
    Index(None, "tenant", "id"),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("event_types", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),  # The URL and the signing secret.
    info=TENANT_OWNED,
)

outbox = Table(
    "outbox",
    metadata,
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
    Column("message_id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    _build_user_ref_column(nullable=True, index=True),
    Column("event_type", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False, index=True),  # The next attempt, or the end of a lease.
    Column("attempt_count", Integer, nullable=False),
    Column("data", Text, nullable=False),  # JSON
    Column("sealed", LargeBinary),  # The id of a deleted user.
    Index(None, "webhook_id", "event_type", "due_at"),
    info=TENANT_OWNED,
)

# Rate-limit buckets.
throttles = Table(
    "throttles",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("key_name", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("paid_at", Double, nullable=False),  # When the bucket will be empty.
    Column("streak", Integer, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    _build_user_ref_column(nullable=True, index=True),
    Column("key_name", Text, nullable=False),
    Column("token_digest", LargeBinary, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),  # The request, and the result once there is one.
    info={"owner": "tenant"},
)

# A running session's state, and the frames that it will score.
session_records = Table(
    "session_records",
    metadata,
    Column("session_id", Text, ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    info={"owner": "tenant"},
)
