"""Widen photo ids to 64 bits, and record when a backup was taken."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":  # SQLite's INTEGER has 64 bits already.
        op.alter_column("users", "next_photo_id", type_=sa.BigInteger)
        op.alter_column("crops", "position", type_=sa.BigInteger)
    op.add_column("upkeep", sa.Column("backed_up_at", sa.Double))
