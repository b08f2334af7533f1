"""Removes what is past its time, and finishes the erasures that had to wait for a call or an operation."""

import asyncio
import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from sqlalchemy import ColumnElement, Table, delete, exists, or_, select, update

from antiphon.errors import StoreError
from antiphon.store import schema
from antiphon.store.database import Database, Steps
from antiphon.store.erasure import SETTLED, delete_recordings, empty_sessions, is_over, session_batches, until_none_left
from antiphon.store.sql_store import SqlStore

logger = logging.getLogger(__name__)

SWEEP_S = 60
OPERATIONS_PER_TRANSACTION = 500
_SESSIONS, _OPERATIONS = schema.sessions.c, schema.operations.c
_TRANSCRIPT = (schema.entries, schema.journal, schema.events)


@dataclass(frozen=True, slots=True)
class Retention:
    """In days from a session's start, or from an operation's last change. None keeps it until it is erased."""

    audio_days: float | None = None  # None: as long as the transcript, whose words it holds unredacted
    transcript_days: float | None = None
    operation_days: float | None = None


async def keep_sweeping(store: SqlStore, retention: Retention) -> None:
    while True:
        try:
            await sweep(store, retention)
        except StoreError as error:
            logger.warning("Retention will be applied later. %s", error)
        await asyncio.sleep(SWEEP_S)


async def sweep(store: SqlStore, retention: Retention) -> None:
    await store.database.in_steps(_sweep(store.database, retention))


def _sweep(database: Database, retention: Retention) -> Steps:
    audio_days = retention.transcript_days if retention.audio_days is None else retention.audio_days
    with database.transaction() as connection:
        connection.execute(delete(schema.tokens).where(schema.tokens.c.expires_at < database.now))
    changed = False
    for _ in chain(
        _finish_erasures(database),
        () if audio_days is None else _expire_audio(database, audio_days),
        () if retention.operation_days is None else _expire_operations(database, retention.operation_days),
        () if retention.transcript_days is None else _expire_transcripts(database, retention.transcript_days),
    ):
        changed = True
        yield
    if changed:
        database.scrub()


def _finish_erasures(database: Database) -> Steps:
    with database.connect() as connection:
        erased = list(connection.scalars(select(_SESSIONS.id).where(_SESSIONS.opened_at == schema.ERASED)))
    for session_id in erased:
        yield from empty_sessions(database, [session_id])


def _expire_audio(database: Database, days: float) -> Steps:
    for ids in session_batches(database, (_SESSIONS.started_at < _ago(days)) & _has(schema.recordings)):
        yield from delete_recordings(database, ids)


def _expire_operations(database: Database, days: float) -> Steps:
    due = select(_OPERATIONS.serial).where(SETTLED, _OPERATIONS.updated_at < _ago(days))
    statement = delete(schema.operations).where(_OPERATIONS.serial.in_(due.limit(OPERATIONS_PER_TRANSACTION)))
    yield from until_none_left(database, statement)


def _expire_transcripts(database: Database, days: float) -> Steps:
    """A session's own row is what erasure finds the rest by, so it stays while anything else of it does or may come."""
    old = (_SESSIONS.started_at < _ago(days)) & (_SESSIONS.opened_at != schema.ERASED)
    has_words = or_(_SESSIONS.checkpoint.is_not(None), *map(_has, _TRANSCRIPT))
    needless = is_over() & ~_has(schema.recordings) & ~_has(schema.operations)
    for ids in session_batches(database, old & (has_words | needless)):
        with database.transaction() as connection:
            for table in _TRANSCRIPT:
                connection.execute(delete(table).where(table.c.session_id.in_(ids)))
            connection.execute(update(schema.sessions).where(_SESSIONS.id.in_(ids)), {"checkpoint": None})
            connection.execute(delete(schema.sessions).where(_SESSIONS.id.in_(ids), needless))
        yield


def _ago(days: float) -> float:
    return time.time() - days * timedelta(days=1).total_seconds()


def _has(table: Table) -> ColumnElement[bool]:
    return exists().where(table.c.session_id == _SESSIONS.id)
