"""Reads past sessions. Where a principal is given, nobody else's can be seen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, select

from antiphon.core.context import Entry
from antiphon.errors import AntiphonError
from antiphon.store import schema
from antiphon.store.sql_store import SqlStore

_SESSIONS = schema.sessions.c


class UnknownSessionError(AntiphonError):
    def __init__(self, session_id: str) -> None:
        super().__init__(f"There is no session {session_id[:80]!r}. `antiphon sessions list` shows the ids.")


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    principal: str
    channel: str
    agent: str
    provider: str
    started_at: float
    ended_at: float | None
    end_reason: str | None
    recorded: bool
    release: str | None


@dataclass(frozen=True, slots=True)
class Memory:
    principal: str
    session_id: str
    text: str


async def find_sessions(
    store: SqlStore,
    *,
    session_id: str | None = None,
    principal: str | None = None,
    containing: str | None = None,
    before: float | None = None,
    limit: int | None = 50,
) -> list[Summary]:
    """Newest first. `before` is a start time, for the next page."""
    recorded = exists().where(schema.recordings.c.session_id == _SESSIONS.id).label("recorded")
    columns = (recorded if name == "recorded" else _SESSIONS[name] for name in Summary.__slots__)
    query = select(*columns).where(_SESSIONS.opened_at != schema.ERASED)
    if session_id is not None:
        query = query.where(_SESSIONS.id == session_id)
    if principal is not None:
        query = query.where(_SESSIONS.principal == principal)
    if before is not None:
        query = query.where(_SESSIONS.started_at < before)
    if containing:
        entries = schema.entries.c
        said = exists().where(entries.session_id == _SESSIONS.id, _holds(entries.text, containing))
        query = query.where(said | (_SESSIONS.id == containing) | (_SESSIONS.principal == containing))
    query = query.order_by(_SESSIONS.started_at.desc()).limit(limit)
    return await store.database.browse(lambda connection: [Summary(*row) for row in connection.execute(query)])


async def get_session(store: SqlStore, session_id: str, principal: str | None = None) -> Summary:
    await store.writer.flush(session_id)
    found = await find_sessions(store, session_id=session_id, principal=principal, limit=1)
    if not found:
        raise UnknownSessionError(session_id)
    return found[0]


async def read_transcript(store: SqlStore, session: Summary) -> Sequence[Entry]:
    stored = await store.load(session.id, session.principal)
    return stored.entries if stored else ()


async def read_memories(store: SqlStore, principal: str) -> list[Memory]:
    row = schema.memories.c
    query = select(row.principal, row.session_id, row.text).where(row.principal == principal).order_by(row.serial)
    return await store.database.browse(lambda connection: [Memory(*each) for each in connection.execute(query)])


def _holds(text: ColumnElement[str], words: str) -> ColumnElement[bool]:
    """In any letter case. The quicker test knows the cases of ASCII letters alone."""
    if words.isascii():
        return text.icontains(words, autoescape=True)
    return text.regexp_match(f"(?i){re.escape(words)}")
