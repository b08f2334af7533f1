"""The tables, as the newest migration leaves them. Times named `_at` are Unix seconds."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

REVISION = "0001"
VERSION_TABLE = "antiphon_version"
POSTGRESQL_SCHEMA = "antiphon"  # in `public`, names such as "sessions" would clash with an application's own
ERASED = 1e15  # as a session's `opened_at`, which every later write then loses to


class Words(TypeDecorator[str]):
    """Text from anywhere. PostgreSQL refuses NUL, and both databases refuse half of a surrogate pair."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


metadata = MetaData()

sessions = Table(
    "sessions",
    metadata,
    Column("id", Words, primary_key=True),
    _required("principal", Words),
    _required("channel", Words),
    _required("agent", Words),
    _required("provider", Words),
    _required("started_at", Double),
    _required("opened_at", Double),  # last, by whichever worker has the call now; an earlier one's writes lose
    Column("ended_at", Double),
    Column("end_reason", Words),
    Column("checkpoint", Text),  # JSON
    Column("release", Words),  # of Antiphon, at the last opening: the one that can replay its journal exactly
    Index("sessions_by_start", "started_at"),
    Index("sessions_by_opening", "opened_at"),
    Index("sessions_by_principal", "principal", "started_at"),
)

entries = Table(
    "entries",
    metadata,
    Column("session_id", Words, primary_key=True),
    Column("id", Words, primary_key=True),
    _required("serial", BigInteger),  # orders entries that start together
    _required("started_ms", BigInteger),
    _required("ended_ms", BigInteger),
    _required("role", Words),  # "user", "assistant", "system" or "tool"
    _required("text", Words),  # what was said, or the tool's output
    Column("call_id", Words),
    Column("tool", Words),
    Column("arguments", Words),
    _required("interrupted", Boolean),
    _required("estimated", Boolean),
)

journal = Table(
    "journal",
    metadata,
    Column("session_id", Words, primary_key=True),
    Column("serial", BigInteger, primary_key=True),
    _required("batch", LargeBinary),  # see `store.journal`
)

events = Table(
    "events",
    metadata,
    Column("session_id", Words, primary_key=True),
    Column("serial", BigInteger, primary_key=True),
    _required("batch", Text),  # a JSON list of [at_ms, kind, payload]
)

recordings = Table(
    "recordings",
    metadata,
    Column("session_id", Words, primary_key=True),
    Column("serial", BigInteger, primary_key=True),
    _required("at_ms", BigInteger),
    _required("rate", Integer),
    _required("pcm", LargeBinary),  # 16-bit frames: the user's sample, then the agent's
)

operations = Table(
    "operations",
    metadata,
    Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("id", Words),
    _required("session_id", Words),
    _required("call_id", Words),
    _required("principal", Words),
    _required("verified", Boolean),
    _required("agent", Words),
    _required("tool", Words),
    _required("arguments", Words),
    _required("withheld", JSON),
    Column("read_back", Words),
    Column("approval", Words),
    _required("state", Words),
    Column("output", Words),
    Column("approved_by", Words),
    Column("settled_by", Words),
    _required("owner", Words),  # the process that last held it
    _required("fence", Integer),
    Column("due_at", Double),  # when it can be claimed: the end of a lease or of a rest. Null once settled
    _required("created_at", Double),
    Column("started_at", Double),
    _required("updated_at", Double),
    Index("operations_by_id", "id", unique=True),
    Index("operations_by_session", "session_id"),
    Index("operations_by_state", "state", "principal"),
    Index("operations_by_principal", "principal", "state"),
    Index("operations_by_due", "due_at"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("kind", Words),
    _required("claims", JSON),
    _required("single_use", Boolean),
    _required("expires_at", Double),
    Index("tokens_by_expiry", "expires_at"),
)

notifications = Table(
    "notifications",
    metadata,
    Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("principal", Words),
    _required("key", Words),
    _required("keyed", Boolean),  # the key is its poster's, who may renew it
    Column("session_id", Words),  # of the task that it comes from
    _required("text", Words),
    _required("severity", Integer),
    _required("heard_severity", Integer),  # 0 until it has been heard
    _required("private", Boolean),
    Column("task", JSON(none_as_null=True)),
    Column("holder", Words),
    _required("held_until", Double),
    _required("expires_at", Double),
    Index("notifications_by_key", "principal", "key", unique=True),
    Index("notifications_by_session", "session_id"),
    Index("notifications_by_expiry", "expires_at"),
)

memories = Table(
    "memories",
    metadata,
    Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("principal", Words),
    _required("session_id", Words),  # in which it was saved
    _required("text", Words),
    Column("expires_at", Double),  # of one that is good for its session alone
    Index("memories_by_principal", "principal"),
    Index("memories_by_session", "session_id"),
    Index("memories_by_expiry", "expires_at"),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Words, primary_key=True),
    _required("principal", Words),
    _required("session_id", Words),  # in which it was asked for
    _required("verified", Boolean),
    _required("name", Words),
    _required("arguments", Words),  # JSON
    _required("language", Words),
    _required("state", Words),
    Column("output", Words),  # its result, why it failed, or the question that it waits on
    Column("waits_on", Integer),  # the step that the user's answer completes
    Column("runner", Words),  # the one run that may change it
    _required("crashes", Integer),
    Column("due_at", Double),  # when any worker may take it up. Null once its end has been delivered
    _required("created_at", Double),
    _required("updated_at", Double),
    Index("tasks_by_principal", "principal", "created_at"),
    Index("tasks_by_session", "session_id"),
    Index("tasks_by_due", "due_at", "updated_at"),
)

task_steps = Table(
    "task_steps",
    metadata,
    Column("task_id", Words, primary_key=True),
    Column("step", Integer, primary_key=True),
    _required("principal", Words),
    _required("session_id", Words),
    _required("outcome", Words),  # JSON
    Index("task_steps_by_principal", "principal"),
    Index("task_steps_by_session", "session_id"),
)

BACKGROUND = (notifications, memories, tasks, task_steps)
