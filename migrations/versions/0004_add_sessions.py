"""Replace challenges with liveness sessions, and record liveness checks on keys and audit entries."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_table("challenges")
    op.add_column("api_keys", sa.Column("require_liveness", sa.Text))
    op.add_column("audit", sa.Column("liveness", sa.Text))
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("user_ref", sa.BigInteger),
        sa.Column("key_name", sa.Text, nullable=False),
        sa.Column("token_digest", sa.LargeBinary, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
        sa.ForeignKeyConstraint(["user_ref"], ["users.ref"], name="fk_sessions_user_ref", ondelete="CASCADE"),
    )
    op.create_index("ix_sessions_user_ref", "sessions", ["user_ref"])
    op.create_index("ix_sessions_expires_at", "sessions", ["expires_at"])
    op.create_table(
        "session_records",
        sa.Column("session_id", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("session_id", "position", name="pk_session_records"),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name="fk_session_records_session_id", ondelete="CASCADE"
        ),
    )
