"""Sessions and their records, the operations ledger, tokens, and background work."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _sessions()
    _operations()
    _background()
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("claims", sa.JSON, nullable=False),
        sa.Column("single_use", sa.Boolean, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Index("tokens_by_expiry", "expires_at"),
    )


def _sessions() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("principal", "channel", "agent", "provider")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("started_at", "opened_at")),
        sa.Column("ended_at", sa.Double),
        *(sa.Column(name, sa.Text) for name in ("end_reason", "checkpoint", "release")),
        sa.Index("sessions_by_start", "started_at"),
        sa.Index("sessions_by_opening", "opened_at"),
        sa.Index("sessions_by_principal", "principal", "started_at"),
    )
    op.create_table(
        "entries",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("session_id", "id")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("serial", "started_ms", "ended_ms")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("role", "text")),
        *(sa.Column(name, sa.Text) for name in ("call_id", "tool", "arguments")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("interrupted", "estimated")),
    )
    op.create_table(
        "recordings",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("serial", sa.BigInteger, primary_key=True),
        sa.Column("at_ms", sa.BigInteger, nullable=False),
        sa.Column("rate", sa.Integer, nullable=False),
        sa.Column("pcm", sa.LargeBinary, nullable=False),
    )
    for table, kind in (("journal", sa.LargeBinary), ("events", sa.Text)):
        op.create_table(
            table,
            sa.Column("session_id", sa.Text, primary_key=True),
            sa.Column("serial", sa.BigInteger, primary_key=True),
            sa.Column("batch", kind, nullable=False),
        )


def _operations() -> None:
    required = ("id", "session_id", "call_id", "principal", "agent", "tool", "arguments", "state", "owner")
    op.create_table(
        "operations",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in required),
        *(sa.Column(name, sa.Text) for name in ("read_back", "approval", "output", "approved_by", "settled_by")),
        sa.Column("verified", sa.Boolean, nullable=False),
        sa.Column("withheld", sa.JSON, nullable=False),
        sa.Column("fence", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("created_at", "updated_at")),
        *(sa.Column(name, sa.Double) for name in ("started_at", "due_at")),
        sa.Index("operations_by_id", "id", unique=True),
        sa.Index("operations_by_session", "session_id"),
        sa.Index("operations_by_state", "state", "principal"),
        sa.Index("operations_by_principal", "principal", "state"),
        sa.Index("operations_by_due", "due_at"),
    )


def _background() -> None:
    def serial() -> sa.Column[int]:
        return sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)

    op.create_table(
        "notifications",
        serial(),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("principal", "key", "text")),
        *(sa.Column(name, sa.Text) for name in ("session_id", "holder")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("keyed", "private")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("severity", "heard_severity")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("held_until", "expires_at")),
        sa.Column("task", sa.JSON),
        sa.Index("notifications_by_key", "principal", "key", unique=True),
        sa.Index("notifications_by_session", "session_id"),
        sa.Index("notifications_by_expiry", "expires_at"),
    )
    op.create_table(
        "memories",
        serial(),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("principal", "session_id", "text")),
        sa.Column("expires_at", sa.Double),
        sa.Index("memories_by_principal", "principal"),
        sa.Index("memories_by_session", "session_id"),
        sa.Index("memories_by_expiry", "expires_at"),
    )
    required = ("principal", "session_id", "name", "arguments", "language", "state")
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in required),
        *(sa.Column(name, sa.Text) for name in ("output", "runner")),
        sa.Column("verified", sa.Boolean, nullable=False),
        sa.Column("waits_on", sa.Integer),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("created_at", "updated_at")),
        sa.Index("tasks_by_principal", "principal", "created_at"),
        sa.Index("tasks_by_session", "session_id"),
        sa.Index("tasks_by_due", "due_at", "updated_at"),
    )
    op.create_table(
        "task_steps",
        sa.Column("task_id", sa.Text, primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("principal", "session_id", "outcome")),
        sa.Index("task_steps_by_principal", "principal"),
        sa.Index("task_steps_by_session", "session_id"),
    )
