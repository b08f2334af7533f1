"""Writes the logs of all calls from one thread, in groups, and keeps them while the database is down."""

from __future__ import annotations

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Executable, bindparam, delete, func, update
from sqlalchemy.exc import DataError, IntegrityError

from antiphon.errors import StoreError
from antiphon.ports.store import SessionRecord
from antiphon.store.database import Database
from antiphon.store.schema import ERASED, entries, events, journal, recordings, sessions

if TYPE_CHECKING:
    from antiphon.store.session_log import Change, Row, SqlSessionLog

logger = logging.getLogger(__name__)

TICK_S = 0.25  # a crash loses at most about this much of a transcript
FOLD_S = 5.0
# On SQLite a ledger write waits for the transaction in progress, so each is kept to about a millisecond.
ROWS_PER_TRANSACTION = 16
# While the database is down. Past half of it journals, events and audio are dropped, to leave room for transcripts.
MAX_BACKLOG_BYTES = 128 * 2**20


class LogWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="antiphon-log")
        self._logs: list[SqlSessionLog] = []
        # Only the thread touches these.
        self._backlog: deque[Row] = deque()
        self._backlog_bytes = 0
        self._dropped = 0
        self._failing = False
        self._folded_at = time.monotonic()

    def open(self, record: SessionRecord) -> SqlSessionLog:
        from antiphon.store.session_log import SqlSessionLog  # with redaction, which a reader never needs

        log = SqlSessionLog(record, lambda closed: self._flush([closed]))
        self._logs.append(log)
        return log

    async def flush(self, session_id: str) -> None:
        """Write what this process has queued for a session, if the database allows."""
        await self._flush([log for log in self._logs if log.record.session_id == session_id])

    async def flush_all(self) -> None:
        await self._flush(tuple(self._logs))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            self._logs = [log for log in self._logs if not log.finished]
            await asyncio.get_running_loop().run_in_executor(self._thread, self._tick, tuple(self._logs))

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._write, self._logs, True)
        if lost := len(self._backlog) + self._dropped:
            logger.error("%d rows of session records could not be written, and are lost.", lost)
        await asyncio.to_thread(self._thread.shutdown)

    @cached_property
    def _statements(self) -> Mapping[Change, Executable]:
        return _statements(self._database)

    async def _flush(self, logs: Sequence[SqlSessionLog]) -> None:
        with suppress(StoreError):  # a later tick writes them
            await self._database.within_deadline(lambda: self._write(logs, True), self._thread)

    def _tick(self, logs: Sequence[SqlSessionLog]) -> None:
        self._write(logs, False)
        if time.monotonic() - self._folded_at > FOLD_S:
            self._folded_at = time.monotonic()
            with suppress(StoreError):  # the next write reports it
                self._database.fold_log()

    def _write(self, logs: Sequence[SqlSessionLog], everything: bool) -> None:
        for log in logs:
            try:
                for row in () if log.finished else log.drain(everything=everything):
                    self._queue(row)
            except Exception as error:  # one call's odd record must not stop the others'; its text may be private
                logger.error("Records of session %s were lost to a %s.", log.record.session_id, type(error).__name__)
        try:
            self._write_backlog()
        except StoreError as error:
            if not self._failing:
                logger.error("%s Transcripts are kept in memory meanwhile.", error)
            self._failing = True
            return
        if self._failing:
            logger.warning("The store is back and has caught up; %d rows were dropped.", self._dropped)
            self._failing, self._dropped = False, 0

    def _queue(self, row: Row) -> None:
        room = MAX_BACKLOG_BYTES // 2 if row.change in ("journal", "events", "audio") else MAX_BACKLOG_BYTES
        if self._backlog_bytes + row.size > room:
            self._dropped += 1
            return
        self._backlog.append(row)
        self._backlog_bytes += row.size

    def _write_backlog(self) -> None:
        while self._backlog:
            rows = list(itertools.islice(self._backlog, ROWS_PER_TRANSACTION))
            if not self._commit(rows):
                for row in rows:
                    if not self._commit([row]):
                        logger.error("The store refused a row of kind '%s', which is dropped.", row.change)
            for _ in rows:
                self._backlog_bytes -= self._backlog.popleft().size

    def _commit(self, rows: Sequence[Row]) -> bool:
        """False if the fault is in the rows. Each can be written twice, so an unanswered commit is simply repeated."""
        try:
            with self._database.transaction() as connection:
                for change, run in itertools.groupby(sorted(rows, key=_table_order), key=lambda row: row.change):
                    connection.execute(self._statements[change], [row.values for row in run])
        except StoreError as error:
            if isinstance(error.__cause__, DataError | IntegrityError):
                return False
            raise
        except OverflowError:
            return False
        return True


def _table_order(row: Row) -> int:
    """Brings each table's rows together, for fewer statements, and keeps their order."""
    return {"session": 0, "principal": 1, "entry": 2, "deletion": 2, "journal": 3, "events": 4, "audio": 5}[row.change]


def _statements(database: Database) -> Mapping[Change, Executable]:
    session, entry = database.insert(sessions), database.insert(entries)
    state = {name: session.excluded[name] for name in ("opened_at", "ended_at", "end_reason", "release")}
    kept = ("session_id", "id", "serial")
    return {
        "session": session.on_conflict_do_update(
            index_elements=["id"],
            set_=state | {"checkpoint": func.coalesce(session.excluded.checkpoint, sessions.c.checkpoint)},
            where=sessions.c.opened_at <= session.excluded.opened_at,
        ),
        "principal": update(sessions)
        .where(sessions.c.id == bindparam("session"), sessions.c.opened_at != ERASED)
        .values(principal=bindparam("new")),
        "entry": entry.on_conflict_do_update(
            index_elements=["session_id", "id"],
            set_={each.name: each for each in entry.excluded if each.name not in kept},
        ),
        "deletion": delete(entries).where(
            entries.c.session_id == bindparam("session"), entries.c.id == bindparam("entry")
        ),
        "journal": database.insert(journal).on_conflict_do_nothing(),
        "audio": database.insert(recordings).on_conflict_do_nothing(),
        "events": database.insert(events).on_conflict_do_nothing(),
    }
