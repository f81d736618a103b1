"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_installation()
    _create_users()
    _create_sealed_records()
    _create_audit()


def _create_installation() -> None:
    op.create_table(
        "installation",
        sa.Column("id", sa.Integer, autoincrement=False),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("retiring_key_id", sa.Text),
        sa.Column("probed_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_installation"),
    )
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("wait_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_api_keys"),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )


def _create_users() -> None:
    op.create_table(
        "users",
        sa.Column("ref", sa.BigInteger, autoincrement=False),
        sa.Column("user_id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("folded_id", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("photos", sa.Integer, nullable=False),
        sa.Column("target_far", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("enrolled_at", sa.Double, nullable=False),
        sa.Column("matched_at", sa.Double),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("wait_until", sa.Double, nullable=False),
        sa.Column("failed_at", sa.Double),
        sa.Column("failed_by", sa.Text),
        sa.PrimaryKeyConstraint("ref", name="pk_users"),
        sa.UniqueConstraint("user_id", name="uq_users_user_id"),
    )
    failing = sa.text("failed_by IS NOT NULL")
    op.create_index(
        "ix_users_failed_by", "users", ["failed_by", "failed_at"], sqlite_where=failing, postgresql_where=failing
    )


def _create_sealed_records() -> None:
    op.create_table(
        "templates",
        _owner("templates"),
        sa.Column("model_id", sa.Text),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("user_ref", "model_id", name="pk_templates"),
    )
    op.create_index("ix_templates_engine", "templates", ["engine", "model_id"])
    op.create_table(
        "crops",
        _owner("crops"),
        sa.Column("position", sa.Integer),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("user_ref", "position", name="pk_crops"),
    )
    op.create_table(
        "receipts",
        sa.Column("digest", sa.LargeBinary),
        _owner("receipts"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_receipts"),
    )
    op.create_index("ix_receipts_user_ref", "receipts", ["user_ref"])
    op.create_index("ix_receipts_at", "receipts", ["at"])


def _create_audit() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        _owner("audit"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("key_name", sa.Text, nullable=False),
        sa.Column("request_id", sa.Text),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("threshold", sa.Double),
        sa.Column("target_far", sa.Double),
        sa.Column("quality", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_user_ref", "audit", ["user_ref", "id"])


def _owner(table: str) -> sa.Column[int]:
    owner = sa.ForeignKey("users.ref", ondelete="CASCADE", name=f"fk_{table}_user_ref")
    return sa.Column("user_ref", sa.BigInteger, owner, nullable=False)
