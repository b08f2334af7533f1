"""The end of a user's earlier conversations, to carry into the next."""

from sqlalchemy import select

from antiphon.core.context import ContextItem, Message
from antiphon.store import schema
from antiphon.store.entries import entry_from
from antiphon.store.sql_store import SqlStore

_ENTRIES_PER_TURN = 20


async def recent_context(
    store: SqlStore, principal: str, channel: str, *, turns: int, since: float
) -> list[ContextItem]:
    """The last user turns with all that followed each, oldest first. `since` is in Unix seconds."""
    sessions, entries = schema.sessions.c, schema.entries.c
    newest_first = (
        select(schema.entries)
        .join(schema.sessions, sessions.id == entries.session_id)
        .where(sessions.principal == principal, sessions.channel == channel, entries.role != "system")
        .where(sessions.started_at + entries.started_ms / 1000 >= since)
        .order_by(sessions.started_at.desc(), entries.started_ms.desc(), entries.serial.desc())
        .limit(turns * _ENTRIES_PER_TURN)
    )
    rows = await store.database.read(lambda connection: connection.execute(newest_first).all())
    items = [entry_from(row).item for row in reversed(rows)]
    starts = [index for index, item in enumerate(items) if isinstance(item, Message) and item.role == "user"]
    return items[starts[-turns:][0] :] if starts else []
