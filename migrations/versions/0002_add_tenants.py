"""Put keys, users and audit entries in tenants, starting with the default one, and add what identification needs."""

import sqlalchemy as sa
from alembic import op

from service.user_id import fold_text

revision = "0002"
down_revision = "0001"

_ORDERED_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("api_keys", "users", "audit"):
        op.add_column(table, sa.Column("tenant", sa.Text, nullable=False, server_default="default"))
    op.add_column("crops", sa.Column("added_at", sa.Double))
    _alter_keys()
    _alter_users()
    _alter_audit()
    _create_upkeep_table()
    _create_galleries()
    _create_throttles()
    _create_challenges()


def _alter_keys() -> None:
    op.add_column("api_keys", sa.Column("require_challenge", sa.Integer, nullable=False, server_default="0"))
    with op.batch_alter_table("api_keys") as keys:
        keys.alter_column("tenant", server_default=None)
        keys.alter_column("require_challenge", server_default=None)
        keys.drop_column("wait_until")
        keys.drop_constraint("pk_api_keys", type_="primary")
        keys.create_primary_key("pk_api_keys", ["tenant", "name"])


def _alter_users() -> None:
    counters = {"next_photo_id": sa.Integer, "withheld": sa.Integer, "stamp": sa.BigInteger}
    for name, column_type in counters.items():
        op.add_column("users", sa.Column(name, column_type, nullable=False, server_default="0"))
    op.execute("UPDATE users SET next_photo_id = photos")
    connection = op.get_bind()
    for ref, user_id, folded in connection.execute(sa.text("SELECT ref, user_id, folded_id FROM users")).all():
        if (refolded := fold_text(user_id)) != folded:
            connection.execute(
                sa.text("UPDATE users SET folded_id = :id WHERE ref = :ref"), {"id": refolded, "ref": ref}
            )
    op.drop_index("ix_users_failed_by", "users")
    with op.batch_alter_table("users") as users:
        users.drop_column("failed_by")
        for column in ("tenant", *counters):
            users.alter_column(column, server_default=None)
        users.alter_column("folded_id", type_=_ORDERED_TEXT)
        users.drop_constraint("uq_users_user_id", type_="unique")
        users.create_unique_constraint("uq_users_tenant", ["tenant", "user_id"])
    op.create_index("ix_users_tenant", "users", ["tenant", "folded_id", "user_id"])
    op.create_index("ix_users_stamp", "users", ["tenant", "stamp", "ref"])


def _alter_audit() -> None:
    with op.batch_alter_table("audit") as audit:
        audit.alter_column("tenant", server_default=None)
        audit.alter_column("user_ref", nullable=True)
    op.create_index("ix_audit_tenant", "audit", ["tenant", "at"])
    op.create_index("ix_audit_at", "audit", ["at"])


def _create_upkeep_table() -> None:
    op.drop_column("installation", "probed_at")
    op.create_table(
        "upkeep",
        sa.Column("id", sa.Integer, autoincrement=False),
        sa.Column("probed_at", sa.Double),
        sa.Column("clock_at", sa.Double),
        sa.Column("leapt_at", sa.Double),
        sa.Column("engine", sa.Text),
        sa.Column("model_id", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_upkeep"),
    )
    op.execute("INSERT INTO upkeep (id, clock_at) SELECT 1, max(at) FROM audit")


def _create_galleries() -> None:
    op.create_table(
        "galleries",
        sa.Column("tenant", sa.Text),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("tenant", name="pk_galleries"),
    )
    op.execute("INSERT INTO galleries (tenant, stamp) SELECT DISTINCT tenant, stamp FROM users")


def _create_throttles() -> None:
    key = ("tenant", "key_name", "kind", "source")
    op.create_table(
        "throttles",
        *(sa.Column(name, sa.Text) for name in key),
        sa.Column("paid_at", sa.Double, nullable=False),
        sa.Column("streak", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint(*key, name="pk_throttles"),
    )


def _create_challenges() -> None:
    owner = sa.ForeignKey("users.ref", ondelete="CASCADE", name="fk_challenges_user_ref")
    op.create_table(
        "challenges",
        sa.Column("token", sa.Text),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("user_ref", sa.BigInteger, owner),
        sa.Column("key_name", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("steps", sa.Text, nullable=False),
        sa.Column("mirrored", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("token", name="pk_challenges"),
    )
