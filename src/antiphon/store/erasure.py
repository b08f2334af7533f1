"""Removes what is stored, on request. An operation that is still unsettled is never touched."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Delete, Table, delete, exists, func, or_, select, tuple_, update

from antiphon.ports.ledger import UNSETTLED
from antiphon.store import schema
from antiphon.store.archive import UnknownSessionError
from antiphon.store.database import Database, Steps
from antiphon.store.sql_store import SqlStore

# On SQLite the ledger waits for each transaction. A piece of audio is up to 400 kB, all of which is overwritten.
SESSIONS_PER_TRANSACTION = 20
PIECES_PER_TRANSACTION = 16
SESSIONS_PER_SEARCH = 20_000  # each search passes over all those that stay
LONGEST_CALL = timedelta(days=7)  # after which one that recorded no end is taken to have died with its process
_SESSIONS, _OPERATIONS = schema.sessions.c, schema.operations.c
SETTLED = _OPERATIONS.state.not_in(UNSETTLED)
_BLANK: dict[str, object] = {
    "principal": "",
    "arguments": "{}",
    "withheld": [],
    "read_back": None,
    "approval": None,
    "output": None,
}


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

    def erase_the_rest() -> Steps:
        with store.database.transaction() as connection:
            connection.execute(update(schema.operations).where(_OPERATIONS.principal == principal, SETTLED), _BLANK)
            for table in _tables_with("principal"):
                connection.execute(delete(table).where(table.c.principal == principal))
            connection.execute(
                delete(schema.tokens).where(schema.tokens.c.claims[("call", "principal")].as_string() == principal)
            )
        yield

    await store.writer.flush_all()
    await store.database.in_steps(erase_the_rest())
    return await _erase(store.database, _SESSIONS.principal == principal)


async def _erase(database: Database, chosen: ColumnElement[bool]) -> Erased:
    chosen &= _SESSIONS.opened_at != schema.ERASED
    theirs = select(_SESSIONS.id).where(chosen)
    counts = select(
        select(func.count()).where(chosen).scalar_subquery(),
        select(func.count()).where(_OPERATIONS.session_id.in_(theirs), ~SETTLED).scalar_subquery(),
    )

    def work() -> Steps:
        for ids in session_batches(database, chosen):
            yield from empty_sessions(database, ids)
        database.scrub()

    erased = Erased(*await database.browse(lambda connection: connection.execute(counts).one()))
    await database.in_steps(work())
    return erased


def empty_sessions(database: Database, ids: Sequence[str]) -> Steps:
    """One that may still be running, or has an open operation, leaves a blank row by which a sweep finds it."""
    yield from delete_recordings(database, ids)
    open_operation = exists().where(_OPERATIONS.session_id == _SESSIONS.id, ~SETTLED)
    blank = {"principal": "", "checkpoint": None, "opened_at": schema.ERASED}
    with database.transaction() as connection:
        for table in _tables_with("session_id"):
            connection.execute(delete(table).where(table.c.session_id.in_(ids)))
        connection.execute(update(schema.operations).where(_OPERATIONS.session_id.in_(ids), SETTLED), _BLANK)
        connection.execute(delete(schema.sessions).where(_SESSIONS.id.in_(ids), is_over(), ~open_operation))
        connection.execute(update(schema.sessions).where(_SESSIONS.id.in_(ids)), blank)
    yield


def delete_recordings(database: Database, ids: Sequence[str]) -> Steps:
    key = schema.recordings.c.session_id, schema.recordings.c.serial
    some = select(*key).where(schema.recordings.c.session_id.in_(ids)).limit(PIECES_PER_TRANSACTION).correlate(None)
    return until_none_left(database, delete(schema.recordings).where(tuple_(*key).in_(some)))


def until_none_left(database: Database, statement: Delete) -> Steps:
    while True:
        with database.transaction() as connection:
            if not connection.execute(statement).rowcount:
                return
        yield


def is_over() -> ColumnElement[bool]:
    return or_(_SESSIONS.ended_at.is_not(None), _SESSIONS.started_at < time.time() - LONGEST_CALL.total_seconds())


def session_batches(database: Database, chosen: ColumnElement[bool]) -> Iterator[list[str]]:
    """A transaction's worth at a time, until the work done on them leaves none to choose."""
    while True:
        with database.connect() as connection:
            ids = list(connection.scalars(select(_SESSIONS.id).where(chosen).limit(SESSIONS_PER_SEARCH)))
        for at in range(0, len(ids), SESSIONS_PER_TRANSACTION):
            yield ids[at : at + SESSIONS_PER_TRANSACTION]
        if len(ids) < SESSIONS_PER_SEARCH:
            return


def _tables_with(column: str) -> list[Table]:
    """Found by name, so that a new table cannot be forgotten."""
    others = (table for table in schema.metadata.tables.values() if table not in (schema.sessions, schema.operations))
    return [table for table in others if column in table.c]
