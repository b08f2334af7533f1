"""The store's parts, put together."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

import orjson
from sqlalchemy import Connection, Table, select

from antiphon.ports.store import SessionRecord, StoredSession
from antiphon.store import schema, versioning
from antiphon.store.database import Database
from antiphon.store.entries import entry_from
from antiphon.store.ledger import SqlLedger
from antiphon.store.location import locate
from antiphon.store.tokens import SqlTokens
from antiphon.store.writer import LogWriter

if TYPE_CHECKING:
    from antiphon.store.session_log import SqlSessionLog


class SqlStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.ledger = SqlLedger(database)
        self.tokens = SqlTokens(database)
        self.writer = LogWriter(database)

    def log(self, record: SessionRecord) -> "SqlSessionLog":
        return self.writer.open(record)

    async def load(self, session_id: str, principal: str) -> StoredSession | None:
        await self.writer.flush(session_id)
        return await self.database.read(lambda connection: _load(connection, session_id, principal))

    async def read_journal(self, session_id: str) -> list[tuple[int, object]]:
        """The core's policy, inputs and commands, in order, each with its time. It does not check whose they are."""
        from antiphon.store import journal

        return await self._unpack(schema.journal, session_id, journal.decode)

    async def read_events(self, session_id: str) -> list[tuple[int, str, Mapping[str, Any]]]:
        """Each event's time, kind and payload, in order. It does not check whose they are."""
        return await self._unpack(schema.events, session_id, lambda batch: map(tuple, orjson.loads(batch)))

    async def _unpack(self, table: Table, session_id: str, decode: Callable[[Any], Iterable[Any]]) -> list[Any]:
        await self.writer.flush(session_id)
        query = select(table.c.batch).where(table.c.session_id == session_id).order_by(table.c.serial)
        return await self.database.browse(
            lambda connection: [record for batch in connection.scalars(query).all() for record in decode(batch)]
        )


def _load(connection: Connection, session_id: str, principal: str) -> StoredSession | None:
    sessions, entries = schema.sessions.c, schema.entries.c
    row = connection.execute(
        select(*sessions).where(sessions.id == session_id, sessions.principal == principal)
    ).first()
    if row is None:
        return None
    lines = select(*entries).where(entries.session_id == session_id).order_by(entries.started_ms, entries.serial)
    return StoredSession(
        SessionRecord(row.id, row.principal, row.channel, row.agent, row.provider, row.started_at),
        [entry_from(line) for line in connection.execute(lines)],
        orjson.loads(row.checkpoint or "{}"),
        row.end_reason,
    )


@asynccontextmanager
async def open_store(url: str | None, *, checked: bool = True) -> AsyncIterator[SqlStore]:
    """Open the store, creating or migrating it if need be. On the way out, all that is queued is written.

    Unless it is `checked`, nothing is done to find damage or a lock in advance, which suits one who only reads.
    """
    database = Database(locate(url))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(asyncio.to_thread, database.close)
        await asyncio.to_thread(versioning.prepare, database, checked=checked)
        store = SqlStore(database)
        stack.push_async_callback(store.writer.close)
        stack.push_async_callback(store.ledger.close)
        chores = [asyncio.create_task(store.writer.run()), asyncio.create_task(store.ledger.keep_leases())]
        try:
            yield store
        finally:
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)
