"""Removes what is stored, on request and past its retention. An operation that is still unsettled is never touched."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, or_, select, update

from antiphon.errors import StoreError
from antiphon.ports.ledger import UNSETTLED
from antiphon.store import schema
from antiphon.store.archive import UnknownSessionError
from antiphon.store.database import Database
from antiphon.store.sql_store import SqlStore

logger = logging.getLogger(__name__)

DAY_S = 86_400
SWEEP_S = 60
SESSIONS_PER_TRANSACTION = 20  # on SQLite the ledger waits for each
_SESSIONS, _OPERATIONS = schema.sessions.c, schema.operations.c
_SETTLED = _OPERATIONS.state.not_in(UNSETTLED)
_BLANK: dict[str, object] = {
    "principal": "",
    "arguments": "{}",
    "withheld": [],
    "read_back": None,
    "approval": None,
    "output": None,
}


@dataclass(frozen=True, slots=True)
class Retention:
    """In days from a session's start, or from an operation's last change. None keeps it until it is erased."""

    audio_days: float | None = None
    transcript_days: float | None = None
    operation_days: float | None = None


@dataclass(frozen=True, slots=True)
class Erased:
    sessions: int
    unsettled_operations: int  # kept for now, and blanked once they are settled


async def erase_session(store: SqlStore, session_id: str, principal: str | None = None) -> Erased:
    await store.writer.flush(session_id)
    mine = _SESSIONS.id == session_id
    erased = await _erase(store.database, mine if principal is None else mine & (_SESSIONS.principal == principal))
    if not erased.sessions:
        raise UnknownSessionError(session_id)
    return erased


async def erase_principal(store: SqlStore, principal: str) -> Erased:
    """Their sessions, and their rows in any other table."""

    def erase_the_rest() -> None:
        with store.database.transaction() as connection:
            connection.execute(update(schema.operations).where(_OPERATIONS.principal == principal, _SETTLED), _BLANK)
            for table in _tables_with("principal"):
                connection.execute(delete(table).where(table.c.principal == principal))
            connection.execute(
                delete(schema.tokens).where(schema.tokens.c.claims[("call", "principal")].as_string() == principal)
            )

    await store.writer.flush_all()
    await asyncio.to_thread(erase_the_rest)
    return await _erase(store.database, _SESSIONS.principal == principal)


async def sweep(store: SqlStore, retention: Retention) -> None:
    await asyncio.to_thread(_sweep, store.database, retention)


async def keep_sweeping(store: SqlStore, retention: Retention) -> None:
    while True:
        try:
            await sweep(store, retention)
        except StoreError as error:
            logger.warning("Retention will be applied later. %s", error)
        await asyncio.sleep(SWEEP_S)


async def _erase(database: Database, chosen: ColumnElement[bool]) -> Erased:
    def work() -> Erased:
        sessions = unsettled = 0
        while ids := _some(database, chosen & (_SESSIONS.opened_at != schema.ERASED)):
            with database.transaction() as connection:
                unsettled += _empty(connection, ids)
            sessions += len(ids)
        database.scrub()
        return Erased(sessions, unsettled)

    return await asyncio.to_thread(work)


def _empty(connection: Connection, ids: Sequence[str]) -> int:
    """A session that may still be running, or has an open operation, leaves a blank row by which `_sweep` finds it."""
    for table in _tables_with("session_id"):
        connection.execute(delete(table).where(table.c.session_id.in_(ids)))
    theirs = _OPERATIONS.session_id.in_(ids)
    connection.execute(update(schema.operations).where(theirs, _SETTLED), _BLANK)
    open_operation = exists().where(_OPERATIONS.session_id == _SESSIONS.id, ~_SETTLED)
    over = or_(_SESSIONS.ended_at.is_not(None), _SESSIONS.started_at < time.time() - 7 * DAY_S)
    connection.execute(delete(schema.sessions).where(_SESSIONS.id.in_(ids), over, ~open_operation))
    blank = {"principal": "", "checkpoint": None, "opened_at": schema.ERASED}
    connection.execute(update(schema.sessions).where(_SESSIONS.id.in_(ids)), blank)
    return connection.scalar(select(func.count()).select_from(schema.operations).where(theirs, ~_SETTLED)) or 0


def _sweep(database: Database, retention: Retention) -> None:
    def older(days: float | None) -> float:
        return 0 if days is None else time.time() - days * DAY_S

    def has(table: Table) -> ColumnElement[bool]:
        return exists().where(table.c.session_id == _SESSIONS.id)

    changed = False
    with database.connect() as connection:
        erased = list(connection.scalars(select(_SESSIONS.id).where(_SESSIONS.opened_at == schema.ERASED)))
    for session_id in erased:
        with database.transaction() as connection:
            _empty(connection, [session_id])
    old_audio = (_SESSIONS.started_at < older(retention.audio_days)) & has(schema.recordings)
    while ids := _some(database, old_audio):
        changed = True
        with database.transaction() as connection:
            connection.execute(delete(schema.recordings).where(schema.recordings.c.session_id.in_(ids)))
    old = (_SESSIONS.started_at < older(retention.transcript_days)) & (_SESSIONS.opened_at != schema.ERASED)
    while ids := _some(database, old & (~has(schema.recordings) | has(schema.entries) | has(schema.journal))):
        changed = True
        with database.transaction() as connection:
            for table in (schema.entries, schema.journal, schema.events):
                connection.execute(delete(table).where(table.c.session_id.in_(ids)))
            connection.execute(update(schema.sessions).where(_SESSIONS.id.in_(ids)), {"checkpoint": None})
            connection.execute(delete(schema.sessions).where(_SESSIONS.id.in_(ids), ~has(schema.recordings)))
    due = select(_OPERATIONS.serial).where(_SETTLED, _OPERATIONS.updated_at < older(retention.operation_days))
    while retention.operation_days is not None:
        with database.transaction() as connection:
            if not connection.execute(delete(schema.operations).where(_OPERATIONS.serial.in_(due.limit(500)))).rowcount:
                break
        changed = True
    if changed or erased:
        database.scrub()


def _some(database: Database, chosen: ColumnElement[bool]) -> list[str]:
    with database.connect() as connection:
        return list(connection.scalars(select(_SESSIONS.id).where(chosen).limit(SESSIONS_PER_TRANSACTION)))


def _tables_with(column: str) -> list[Table]:
    """Found by name, so that a new table cannot be forgotten."""
    others = (table for table in schema.metadata.tables.values() if table not in (schema.sessions, schema.operations))
    return [table for table in others if column in table.c]
