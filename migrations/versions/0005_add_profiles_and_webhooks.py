"""Add names, metadata, suspension and expiry, erasure records, search codes, webhooks and their outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_RESTRICTED = sa.text("wait_until > 0 OR suspended = 1 OR expires_at IS NOT NULL")


def upgrade() -> None:
    _add_profiles()
    _add_erasures()
    _add_search_codes()
    _add_webhooks()
    op.add_column("audit", sa.Column("source", sa.Text))
    op.add_column("audit", sa.Column("own_target_far", sa.Double))


def _add_profiles() -> None:
    op.add_column("users", sa.Column("suspended", sa.Integer, nullable=False, server_default="0"))
    op.add_column("users", sa.Column("expires_at", sa.Double))
    op.add_column("users", sa.Column("sealed_name", sa.LargeBinary))
    op.create_index(
        "ix_users_restricted",
        "users",
        ["tenant", "folded_id", "user_id"],
        sqlite_where=_RESTRICTED,
        postgresql_where=_RESTRICTED,
    )
    op.create_table(
        "user_metadata",
        sa.Column("user_ref", sa.BigInteger, autoincrement=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("user_ref", name="pk_user_metadata"),
        sa.ForeignKeyConstraint(["user_ref"], ["users.ref"], name="fk_user_metadata_user_ref", ondelete="CASCADE"),
    )
    op.add_column("galleries", sa.Column("user_count", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE galleries SET user_count = (SELECT count(*) FROM users WHERE users.tenant = galleries.tenant)")


def _add_erasures() -> None:
    op.create_table(
        "erasure_keys",
        sa.Column("tenant", sa.Text),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("tenant", name="pk_erasure_keys"),
    )
    op.create_table(
        "erasures",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("key_name", sa.Text, nullable=False),
        sa.Column("ref", sa.BigInteger, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_erasures"),
    )
    op.create_index("ix_erasures_tenant", "erasures", ["tenant", "id"])
    op.create_index("ix_erasures_digest", "erasures", ["digest"])
    op.create_index("ix_erasures_stamp", "erasures", ["stamp"])


def _add_search_codes() -> None:
    op.create_table(
        "search_codes",
        sa.Column("user_ref", sa.BigInteger),
        sa.Column("model_id", sa.Text),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("user_ref", "model_id", name="pk_search_codes"),
        sa.ForeignKeyConstraint(
            ["user_ref", "model_id"],
            ["templates.user_ref", "templates.model_id"],
            name="fk_search_codes_user_ref",
            ondelete="CASCADE",
        ),
    )


def _add_webhooks() -> None:
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("event_types", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhooks"),
    )
    op.create_table(
        "outbox",
        sa.Column("webhook_id", sa.Text),
        sa.Column("message_id", sa.Text),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("user_ref", sa.BigInteger),
        sa.Column("event_type", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("sealed", sa.LargeBinary),
        sa.PrimaryKeyConstraint("webhook_id", "message_id", name="pk_outbox"),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], name="fk_outbox_webhook_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_ref"], ["users.ref"], name="fk_outbox_user_ref", ondelete="CASCADE"),
    )
    op.create_index("ix_outbox_user_ref", "outbox", ["user_ref"])
    op.create_index("ix_outbox_due_at", "outbox", ["due_at"])
    op.create_index("ix_outbox_webhook_id", "outbox", ["webhook_id", "event_type", "due_at"])
