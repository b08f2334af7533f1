"""Connections and the threads that use them. All that differs between SQLite and PostgreSQL in daily use is here."""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, literal_column
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from antiphon.errors import ConfigError, StoreError
from antiphon.private_files import ensure_private
from antiphon.store.location import describe
from antiphon.store.schema import POSTGRESQL_SCHEMA

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

T = TypeVar("T")
# Long work that blocks, and yields wherever it may be stopped.
Steps = Iterator[None]

# A caller is waiting, so a database that takes longer than this counts as down.
DEADLINE_S = 3.0
BROWSING_DEADLINE_S = 60.0
LOCK_WAIT_MS = 2000

DAMAGED = "is damaged, or is not a database. It has been left as it is: restore a backup, or move it aside"
_SQLITE_FAULTS = {
    "BUSY": "is locked by another program. Close that program, then try again",
    "FULL": "cannot grow, because the disk is full. Free some space",
    "CORRUPT": DAMAGED,
    "NOTADB": DAMAGED,
    "READONLY": "is read-only. Make it and its folder writable, or change [store] url",
    "CANTOPEN": "cannot be opened. Check the path and its permissions, or change [store] url",
    "IOERR": "cannot be read or written. Check the disk and its free space",
}


class Database:
    def __init__(self, url: URL) -> None:
        self.name = describe(url)
        self.file = Path(self.name) if url.drivername == "sqlite" else None
        engine = _sqlite_engine if self.file else _postgresql_engine
        # One statement is one durable commit, so a process that freezes holds no lock on an operation.
        self._durable = engine(url, durable=True)
        self._grouped = engine(url, durable=False)
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="antiphon-store")
        self._browsing = ThreadPoolExecutor(2, thread_name_prefix="antiphon-archive")
        self._turnstile = threading.Lock()
        self._writer = threading.Lock()
        # The database's own clock, so that machines whose clocks differ agree on leases.
        clock = "(julianday('now') - 2440587.5) * 86400.0" if self.file else "date_part('epoch', clock_timestamp())"
        self.now = literal_column(f"({clock})", Double)

    def insert(self, table: Table) -> "sqlite.Insert | postgresql.Insert":
        """An insert that can say what happens on conflict."""
        if self.file:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    async def read(self, work: Callable[[Connection], T], thread: ThreadPoolExecutor | None = None) -> T:
        return await self.within_deadline(lambda: self._run(work, writes=False), thread)

    async def write(self, work: Callable[[Connection], T], thread: ThreadPoolExecutor | None = None) -> T:
        """Each statement is durable when it returns. After a `StoreError` it may or may not have taken effect."""
        return await self.within_deadline(lambda: self._run(work, writes=True), thread)

    async def browse(self, work: Callable[[Connection], T]) -> T:
        """A read for an operator, which may be long. It runs on threads that no call waits for."""
        return await self.within_deadline(lambda: self._run(work, writes=False), self._browsing, BROWSING_DEADLINE_S)

    async def in_steps(self, steps: Steps) -> None:
        """If it is cancelled, the step under way is the last."""
        while await asyncio.to_thread(next, steps, True) is None:
            pass

    async def within_deadline(
        self, work: Callable[[], T], thread: ThreadPoolExecutor | None = None, deadline_s: float | None = None
    ) -> T:
        deadline_s = deadline_s or DEADLINE_S
        try:
            async with asyncio.timeout(deadline_s):
                return await asyncio.get_running_loop().run_in_executor(thread or self._threads, work)
        except TimeoutError:
            raise StoreError(
                f"The store {self.name} did not answer in {deadline_s:g} s. Check that it is up."
            ) from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Blocks. Each statement commits by itself."""
        with self._explained(), self._durable.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Blocks. It survives the death of the process, but a power cut may take it back. Keep it short."""
        with self._explained(), self._turn(), self._grouped.begin() as connection:
            yield connection

    def fold_log(self) -> None:
        """Blocks. Moves SQLite's write-ahead log into the file, which otherwise some unlucky commit would do."""
        if self.file:
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> None:
        """Blocks. SQLite zeroes what is deleted, but old copies of its pages stay in the log until it is emptied."""
        give_up_at = time.monotonic() + LOCK_WAIT_MS / 1000
        while self.file and not self._empty_log():
            if time.monotonic() > give_up_at:
                raise StoreError(
                    f"The rows are deleted, but {self.name} is being read, so its log keeps old copies. Try again."
                )
            time.sleep(0.05)

    def create_file(self) -> None:
        """Readable by its owner alone. SQLite gives its side files the same mode."""
        if self.file:
            try:
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                ensure_private(self.file)
            except OSError as error:
                raise StoreError(
                    f"The store {self.name} cannot be created ({error.strerror}). Change [store] url."
                ) from None

    def close(self) -> None:
        """Blocks."""
        self._threads.shutdown(cancel_futures=True)
        self._browsing.shutdown(cancel_futures=True)
        self._durable.dispose()
        self._grouped.dispose()

    def _empty_log(self) -> bool:
        """It never waits for a reader, because the ledger would wait behind it."""
        self.fold_log()  # most of the work, and it holds up no writer
        with self._turn(), self.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}")

    def _run(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        with self._turn() if writes else nullcontext(), self.connect() as connection:
            return work(connection)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite has one writer, and makes the others sleep and poll. Here the next in line cannot be overtaken."""
        if self.file is None:
            yield
            return
        with self._turnstile:
            self._writer.acquire()
        try:
            yield
        finally:
            self._writer.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError as error:  # orjson's is one too
            raise StoreError(f"The store {self.name} {DAMAGED}.") from error
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlite_errorname", "_").split("_")[1]
            detail = str(cause).partition("\n")[0].rstrip(".")
            fault = _SQLITE_FAULTS.get(code, f"failed ({detail}). Check that it is up, and that [store] url is right")
            raise StoreError(f"The store {self.name} {fault}.") from error


def _sqlite_engine(url: URL, *, durable: bool) -> Engine:
    engine = create_engine(url, hide_parameters=True, **_isolation(durable))
    _on_connect(
        engine,
        f"PRAGMA busy_timeout = {LOCK_WAIT_MS}",
        f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}",
        "PRAGMA fullfsync = ON",  # a plain fsync on macOS stops at the drive's cache
        "PRAGMA wal_autocheckpoint = 0",
        "PRAGMA secure_delete = ON",
    )
    return engine


def _postgresql_engine(url: URL, *, durable: bool) -> Engine:
    patience = {"connect_timeout": 2, "tcp_user_timeout": 5000, "keepalives_idle": 2, "keepalives_interval": 1}
    arguments = {name: value for name, value in patience.items() if name not in url.query}
    try:
        engine = create_engine(
            url, hide_parameters=True, pool_pre_ping=True, connect_args=arguments, **_isolation(durable)
        )
    except ImportError:
        from antiphon.extras import missing_extra

        raise ConfigError(missing_extra("postgres", "PostgreSQL")) from None
    _on_connect(
        engine,
        f"SET search_path = {POSTGRESQL_SCHEMA}",
        f"SET lock_timeout = {LOCK_WAIT_MS}",
        "SET idle_in_transaction_session_timeout = 5000",
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
    )
    return engine


def _isolation(durable: bool) -> dict[str, Any]:
    return {"isolation_level": "AUTOCOMMIT"} if durable else {}


def _on_connect(engine: Engine, *statements: str) -> None:
    @event.listens_for(engine, "connect", insert=True)  # before SQLAlchemy asks which schema is the default
    def prepare(connection: Any, _: Any) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
