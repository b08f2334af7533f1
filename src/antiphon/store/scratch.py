"""The store's tables in memory, with no threads, for a host whose store is not a database."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection, Double, Table, create_engine, literal_column
from sqlalchemy.dialects import sqlite

from antiphon.store import schema

T = TypeVar("T")


class ScratchDatabase:
    """Answers as `Database` does. Its clock is the event loop's, so it works on virtual time."""

    def __init__(self) -> None:
        self.now = literal_column("loop_time()", Double)
        self._engine = create_engine("sqlite://", isolation_level="AUTOCOMMIT")
        self._connection = self._engine.connect()
        driver = self._connection.connection.driver_connection
        assert driver is not None
        driver.create_function("loop_time", 0, asyncio.get_running_loop().time)
        schema.metadata.create_all(self._connection, schema.BACKGROUND)

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return work(self._connection)

    write = read

    def close(self) -> None:
        self._connection.close()
        self._engine.dispose()
